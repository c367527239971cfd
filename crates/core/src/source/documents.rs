//! The manifests of all of a config's sources, after the steps that follow reading or rendering each source.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{content::ContentError, input_values::InputValues, rendered::Render, substitute::Substitution};
use crate::{
    api::{Mode, Spec, Tool},
    convert::{Answers, Conversion, Need, convert_documents},
    manifest::{
        CompactDocument,
        hook::is_marked_as_hook,
        prepare::ManifestIdentity,
        sources::{self, SourceDocuments, SourceError},
    },
    model::{ConfigId, Error, ObjectKey, Severity, Stall, inputs::InputRef},
};

#[derive(Default)]
pub struct LoadedDocuments {
    /// Those of the sources in the cluster come first, and then those of the remotes.
    pub documents: Vec<CompactDocument>,
    /// Each warning is an Event's reason and its message.
    pub warnings: Vec<(&'static str, String)>,
    /// What `convert` has asked of the cluster. The documents count only if the answers had all of it.
    pub needs: BTreeSet<Need>,
}

/// `renders` has one for each remote source, in the order of the spec.
pub fn load_documents(
    id: &ConfigId,
    spec: &Spec,
    values: &InputValues,
    renders: &[Render],
    answers: &Answers,
) -> Result<LoadedDocuments, ContentError> {
    let stored = stored_documents(spec, values)?.into_iter().map(|source| (source, None));
    let remotes = spec.resources_from.iter().enumerate().filter(|(_, source)| source.is_remote());
    let rendered = remotes.zip(renders).map(|((index, _), Render { source, .. })| {
        (SourceDocuments { index, documents: source.documents.clone() }, Some(&**source))
    });
    let mut loaded = LoadedDocuments::default();
    let mut substitution = Substitution::default();
    let mut sources = Vec::new();
    for (SourceDocuments { index, mut documents }, render) in stored.chain(rendered) {
        let subject = format!("resourcesFrom[{index}]");
        if let Some(substitute) = &spec.resources_from[index].substitute {
            let warning = substitution.apply(substitute, values, render, &mut documents);
            let warning = warning.map_err(|cause| content_error(&subject, &cause))?;
            loaded.warnings.extend(warning.map(|why| ("NoVariables", format!("{subject}: {why}"))));
        }
        sources.push((&spec.resources_from[index], documents));
    }
    let of_argo = sources.iter_mut().filter(|(source, _)| source.is_read_as(Tool::ArgoCd));
    keep_last_of_each(
        of_argo.map(|(_, documents)| documents).collect(),
        spec.target_namespace.as_deref().unwrap_or(&id.namespace),
    );

    let converting = sources.iter_mut().filter(|(source, _)| source.convert);
    let converting: Vec<_> = converting.map(|(source, documents)| (*source, documents)).collect();
    if !converting.is_empty() && spec.cluster.is_some() {
        let message = "resourcesFrom: convert is not for a config with cluster, since its children would go there too";
        return Err(Error::new(Stall::InvalidSpec, message).into());
    }
    let Conversion { needs, warnings } = convert_documents(id, spec, answers, converting).map_err(|why| {
        Error::new(Stall::InvalidSource, format!("resourcesFrom: {why}; nothing is applied or pruned"))
    })?;
    loaded.warnings.extend(warnings);
    Ok(LoadedDocuments {
        documents: sources.into_iter().flat_map(|(_, documents)| documents).collect(),
        needs,
        ..loaded
    })
}

/// Of several manifests for one object, Argo CD takes the last. A hook may share its name with another.
fn keep_last_of_each(sources: Vec<&mut Vec<CompactDocument>>, default_namespace: &str) {
    let key_of = |document: &CompactDocument| {
        let manifest = document.json.parse().ok().filter(|manifest| !is_marked_as_hook(manifest))?;
        let ManifestIdentity { api_version, kind, namespace, name } =
            ManifestIdentity::from_manifest(&manifest).ok()?;
        Some(ObjectKey::new(&api_version, &kind, namespace.as_deref().unwrap_or(default_namespace), &name))
    };
    let mut seen = HashSet::new();
    for documents in sources.into_iter().rev() {
        documents.reverse();
        documents.retain(|document| key_of(document).is_none_or(|key| seen.insert(key)));
        documents.reverse();
    }
}

fn stored_documents(spec: &Spec, values: &InputValues) -> Result<Vec<SourceDocuments>, ContentError> {
    if spec.mode != Mode::Observe && spec.follows_helm_release() {
        let message = "resourcesFrom: helmRelease is only for mode: Observe, since Helm writes those objects. \
            To move a release here, list its manifests and set takeOver: true";
        return Err(Error::new(Stall::InvalidSpec, message).into());
    }
    let mut objects = Vec::new();
    for source in &spec.resources_from {
        let object = InputRef::of_manifests(source).map_or(Ok(Value::Null), |input| values.parse(&input));
        objects.push(object.map_err(|why| Error::new(Stall::InvalidSource, format!("resourcesFrom: {why}")))?);
    }
    sources::unpack(spec, &objects).map_err(|cause| content_error("resourcesFrom", &cause))
}

fn content_error(subject: &str, cause: &SourceError) -> ContentError {
    if matches!(cause, SourceError::Malformed(_) | SourceError::NotRemote(..) | SourceError::Invalid(..)) {
        return Error::new(Stall::InvalidSpec, cause.to_string()).into();
    }
    // Half-updated is normal for a moment during `kubectl apply`. The progress deadline covers the rest.
    let severity = if cause.is_update_in_progress() { Severity::Transient } else { Stall::InvalidSource.into() };
    ContentError {
        error: Error::new(severity, format!("{subject}: {cause}; nothing is applied or pruned")),
        is_input_missing: matches!(cause, SourceError::Missing(_)),
    }
}
