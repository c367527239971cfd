//! One render of one remote source, as documents.

use std::collections::{BTreeMap, HashMap};

use desiredconfig_core::{
    compare::quirks,
    manifest::{
        Compact, Document,
        generated::{self, Generated},
        prepare::resembles_a_manifest,
        read::{self, Budget},
        sources::{MAX_BYTES, MAX_OBJECTS, SourceError},
    },
};
use desiredconfig_render::{Failure, File, Order, Release, Rendered, Renderer, Revision};
use serde_json::Value;

use super::wanted::Wanted;
use crate::cluster::Capabilities;

pub struct Output {
    pub revision: Revision,
    pub documents: Vec<Compact>,
    /// By the index of the document.
    pub(super) generated: BTreeMap<usize, Varying>,
    pub(super) is_chart: bool,
}

pub(super) struct Varying {
    pub fields: Vec<Generated>,
    /// If the name is among them: how it begins.
    pub stem: Option<String>,
}

pub async fn render(
    renderer: &Renderer,
    wanted: &Wanted,
    revision: &Revision,
    cluster: &Capabilities,
) -> Result<Output, Failure> {
    let (kube_version, api_versions) = (cluster.version.clone(), cluster.api_versions.clone());
    let order = Order {
        tenant: wanted.tenant.clone(),
        remote: wanted.remote.clone(),
        revision: revision.clone(),
        path: wanted.path.clone(),
        release: Release { kube_version, api_versions, ..wanted.release.clone() },
        age_keys: wanted.age_keys.clone(),
    };
    let rendered = renderer.render(&order).await?;
    let parsed = tokio::task::spawn_blocking(move || Output::new(order.revision, rendered)).await;
    let parsed = parsed.map_err(|_| "the manifests could not be parsed".to_owned());
    let parsed = parsed.and_then(|parsed| parsed.map_err(|error| error.to_string()));
    parsed.map_err(|message| Failure { message, is_transient: false })
}

impl Output {
    fn new(revision: Revision, Rendered { files, again, is_chart }: Rendered) -> Result<Self, SourceError> {
        let mut documents = parse(files)?;
        let generated = again.map(parse).transpose()?.map(|again| compare(&mut documents, again)).unwrap_or_default();
        Ok(Self { revision, documents, generated, is_chart })
    }
}

fn parse(files: Vec<File>) -> Result<Vec<Compact>, SourceError> {
    let (mut documents, mut budget, mut bytes_left) = (Vec::new(), Budget::for_objects(MAX_OBJECTS), MAX_BYTES);
    for file in files {
        bytes_left = bytes_left.checked_sub(file.text.len()).ok_or_else(|| SourceError::TooLarge(file.name.clone()))?;
        let found = read::compact(file.text.as_bytes(), &file.name, file.is_secret, &mut budget)?;
        if !file.is_found || found.iter().any(|it| it.json.parse().is_ok_and(|value| resembles_a_manifest(&value))) {
            documents.extend(found);
        }
    }
    documents.shrink_to_fit();
    if documents.is_empty() { Err(SourceError::Empty("what it renders to".to_owned())) } else { Ok(documents) }
}

/// Two documents are a pair if they name the same object or, failing that, come in the same order within their kind.
fn compare(documents: &mut [Compact], again: Vec<Compact>) -> BTreeMap<usize, Varying> {
    let open = |compact: &Compact| {
        let mut document = Document::from(compact.clone());
        // What is wrong with it is told when it is planned.
        let _ = quirks::normalize(&mut document.value);
        document
    };
    let id = |compact: &Compact| {
        let value = open(compact).value;
        [&value["kind"], &value["metadata"]["namespace"], &value["metadata"]["name"]].map(Value::to_string)
    };
    let ids: Vec<_> = documents.iter().map(id).collect();
    let known: std::collections::HashSet<_> = ids.iter().collect();
    let (mut named, mut renamed) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for other in again.into_iter().rev() {
        let id = id(&other);
        match known.contains(&id) {
            true => named.entry(id).or_default().push(other),
            false => renamed.entry(id[0].clone()).or_default().push(other),
        }
    }
    let mut found = BTreeMap::new();
    for (index, (document, id)) in documents.iter_mut().zip(&ids).enumerate() {
        let other = named.get_mut(id).or(renamed.get_mut(&id[0])).and_then(Vec::pop);
        let Some(other) = other.filter(|other| other.json != document.json) else { continue };
        let (one, other) = (open(document), open(&other).value);
        let fields = generated::find(&one.value, &other);
        let [name, other_name] = [&one.value, &other].map(|it| it["metadata"]["name"].as_str().unwrap_or_default());
        let stem = fields.iter().any(Generated::is_name).then(|| generated::stem(name, other_name).to_owned());
        found.extend((!fields.is_empty()).then_some((index, Varying { fields, stem })));
        *document = one.into();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(text: &str, again: &str) -> Result<Output, SourceError> {
        let files = |text: &str| vec![File { name: "f".into(), text: text.into(), is_secret: false, is_found: true }];
        let rendered = Rendered { files: files(text), again: Some(files(again)), is_chart: true };
        Output::new(Revision { name: "1".into(), pin: String::new() }, rendered)
    }

    #[test]
    fn a_random_value_and_a_random_name_are_found_and_nothing_else() {
        let render = |random: &str| {
            format!(
                "kind: Job\nmetadata: {{name: fixed}}\n---\nkind: Job\nmetadata: {{name: run-{random}}}\n---\n\
                 apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {{user: u, password: {random}}}"
            )
        };
        let found = output(&render("xa"), &render("xb")).unwrap().generated;
        let told: Vec<_> = found.iter().map(|(at, it)| (*at, it.fields[0].to_string(), it.stem.as_deref())).collect();
        assert_eq!(told, [(1, ".metadata.name".into(), Some("run-")), (2, ".data.password".into(), None)]);
    }

    #[test]
    fn a_render_with_only_comments_or_other_files_is_empty() {
        for text in ["# nothing\n---\n", "replicas: 3"] {
            assert!(matches!(output(text, text), Err(SourceError::Empty(_))), "{text}");
        }
    }
}
