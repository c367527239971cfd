//! Fetches the documents that a chart's `values.schema.json` refers to by URL, since Helm has no network.
//!
//! Each is written into the staging folder, and each `$ref` to it is pointed there.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};
use url::Url;

use super::files::Change;
use crate::{build::context::BuildContext, error::RenderError, job::run_blocking, protocol::Location, tree::Node};

const MAX_DOCUMENTS: usize = 200;
const MAX_BYTES: usize = 32 << 20;
/// Checking a schema of this size takes far less time than starting Helm.
const MAX_SIMPLE_BYTES: usize = 64 << 10;
/// Each of these keywords can make Helm load another document.
const LOADING_KEYWORDS: [&str; 4] = ["$dynamicRef", "$recursiveRef", "$ref", "$schema"];
/// The values of these keywords are data, whatever they look like.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
/// The values of these keywords have a schema under each of their keys, which may be any name.
const NAMING_KEYWORDS: [&str; 6] =
    ["$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"];

pub struct RemoteSchemas {
    folder: PathBuf,
    /// A document's position here gives the name of its file.
    urls: Vec<Url>,
    /// Helm may not need a document, as when its subchart is turned off. So a failure counts only if Helm fails too.
    failures: Vec<(String, RenderError)>,
}

impl RemoteSchemas {
    pub fn new(staging_root: &Path) -> Self {
        Self { folder: staging_root.to_owned(), urls: Vec::new(), failures: Vec::new() }
    }

    /// Points the references of a chart's own schema at the files that `fetch` will write.
    pub fn redirect(&mut self, content: &[u8]) -> Change {
        // Helm reports a schema that does not parse.
        let Ok(mut schema) = parse(content) else { return Change::Keep };
        if self.redirect_in(&mut schema, None) { Change::Replace(schema.to_string().into()) } else { Change::Keep }
    }

    /// Fetches each document that was referred to, and those that it refers to.
    pub async fn fetch(&mut self, context: &BuildContext<'_>) -> Result<(), RenderError> {
        let (mut position, mut total_bytes) = (0, 0);
        while let Some(url) = self.urls.get(position).cloned() {
            if self.urls.len() > MAX_DOCUMENTS || total_bytes > MAX_BYTES {
                let limits = format!("{MAX_DOCUMENTS} documents or {} MiB", MAX_BYTES >> 20);
                return Err(RenderError::permanent(format!("its values.schema.json refers to more than {limits}")));
            }
            let name = file_name(position);
            match download(context, &url).await {
                Ok((mut schema, bytes)) => {
                    total_bytes += bytes;
                    self.redirect_in(&mut schema, Some(&url));
                    let path = self.folder.join(name);
                    run_blocking(move || Ok(fs::write(path, schema.to_string())?)).await?;
                }
                Err(error) => self.failures.push((name, error.context("a $ref in values.schema.json"))),
            }
            position += 1;
        }
        Ok(())
    }

    /// Returns the failed download that has made Helm fail, and otherwise Helm's error with the URLs that the user knows.
    pub fn explain(&self, mut error: RenderError) -> RenderError {
        if let Some((_, failure)) = self.failures.iter().find(|(name, _)| error.message.contains(name)) {
            return failure.clone();
        }
        if let Some((_, failure)) = self.failures.first().filter(|_| error.hidden_cause.is_some()) {
            return failure.clone().context(&error.message);
        }
        for (position, url) in self.urls.iter().enumerate() {
            error.message =
                error.message.replace(&format!("file://{}", file_name(position)), &location(url).redacted_url());
        }
        error
    }

    /// Returns whether the schema has changed.
    fn redirect_in(&mut self, schema: &mut Value, own_url: Option<&Url>) -> bool {
        // A bundled schema has the documents that it refers to within it, each with its URL as `$id`.
        let mut bundled = HashSet::new();
        walk(schema, own_url, &mut |fields, base| {
            if id_of(fields).is_some() {
                bundled.extend(base.map(without_fragment));
            }
        });
        let mut has_changed = false;
        walk(schema, own_url, &mut |fields, base| {
            let Some(Value::String(reference)) = fields.get_mut("$ref") else { return };
            let Ok(target) = Url::options().base_url(base).parse(reference) else { return };
            let document = without_fragment(&target);
            let is_remote = matches!(target.scheme(), "http" | "https") && !is_built_in(&document);
            if reference.starts_with('#') || !is_remote || bundled.contains(&document) {
                return;
            }
            let known = self.urls.iter().take(MAX_DOCUMENTS + 1).position(|url| *url == document);
            let position = known.unwrap_or(self.urls.len());
            let Ok(mut local) = Url::from_file_path(self.folder.join(file_name(position))) else { return };
            if known.is_none() {
                self.urls.push(document);
            }
            local.set_fragment(target.fragment());
            *reference = local.into();
            has_changed = true;
        });
        has_changed
    }
}

/// Whether the schema is small and names no other document. Each run of the templates can then check it, so it needs no
/// run of its own.
pub fn is_simple(content: &[u8]) -> bool {
    content.len() <= MAX_SIMPLE_BYTES && parse(content).is_ok_and(|schema| !names_a_document(&schema))
}

/// Data is searched too, since a reference may point into it.
fn names_a_document(value: &Value) -> bool {
    let is_at_hand = |target: &str| target.starts_with('#') || Url::parse(target).is_ok_and(|url| is_built_in(&url));
    match value {
        Value::Array(items) => items.iter().any(names_a_document),
        Value::Object(fields) => fields.iter().any(|(keyword, value)| match value {
            Value::String(target) => LOADING_KEYWORDS.contains(&keyword.as_str()) && !is_at_hand(target),
            value => names_a_document(value),
        }),
        _ => false,
    }
}

fn file_name(position: usize) -> String {
    format!("remote-schema-{position}.json")
}

fn location(url: &Url) -> Location {
    Location::Url { url: url.to_string(), sha256: None }
}

fn parse(content: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content))
}

/// Returns the document and its size.
async fn download(context: &BuildContext<'_>, url: &Url) -> Result<(Value, usize), RenderError> {
    let (remote, fetcher) = context.fetcher.for_remote(&location(url))?;
    let revision = fetcher.resolve(&remote.location).await?;
    let checkout = fetcher.checkout(&remote.location, &revision).await?;
    let (limits, name) = (context.job.limits(), remote.location.redacted_url());
    let read = move || {
        let refused = |why: &str| RenderError::permanent(format!("{name} is {why}"));
        let tree = checkout.tree();
        let file = tree.find(&Node::root(), &checkout.default_path)?.filter(|node| !node.is_folder);
        let bytes = tree.read(&file.ok_or_else(|| refused("an archive"))?, &limits)?;
        if bytes.len() > MAX_BYTES {
            return Err(refused(&format!("larger than {} MiB", MAX_BYTES >> 20)));
        }
        Ok((parse(&bytes).map_err(|_| refused("not JSON"))?, bytes.len()))
    };
    context.job.read_files(read).await
}

/// Helm has the schemas of the drafts themselves.
fn is_built_in(document: &Url) -> bool {
    document.host_str() == Some("json-schema.org")
        && (document.path().starts_with("/draft") || document.path() == "/schema")
}

fn without_fragment(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

/// Draft 4 calls it `id`. One that is only a fragment names an anchor.
fn id_of(fields: &Map<String, Value>) -> Option<&str> {
    fields.get("$id").or(fields.get("id"))?.as_str().filter(|id| !id.starts_with('#'))
}

type Visitor<'a> = dyn FnMut(&mut Map<String, Value>, Option<&Url>) + 'a;

/// Visits the schema and each one within it, with the URL that its references are relative to.
fn walk(schema: &mut Value, base: Option<&Url>, visit: &mut Visitor<'_>) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(|item| walk(item, base, visit)),
        Value::Object(fields) => {
            let own_base = id_of(fields).and_then(|id| Url::options().base_url(base).parse(id).ok());
            let base = own_base.as_ref().or(base);
            visit(fields, base);
            for (keyword, value) in fields.iter_mut().filter(|(keyword, _)| !DATA_KEYWORDS.contains(&keyword.as_str()))
            {
                match value {
                    Value::Object(named) if NAMING_KEYWORDS.contains(&keyword.as_str()) => {
                        named.values_mut().for_each(|schema| walk(schema, base, visit));
                    }
                    value => walk(value, base, visit),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_is_simple_only_if_it_is_small_and_can_lead_nowhere() {
        for (schema, expected) in [
            (json!({"$schema": "http://json-schema.org/draft-07/schema#", "items": {"$ref": "#/$defs/a"}}), true),
            (json!({"description": "See https://example.com", "properties": {"$ref": {"type": "string"}}}), true),
            (json!({"allOf": [{"$ref": "other.json"}]}), false),
            (json!({"$ref": "#/default", "default": {"$dynamicRef": "https://example.com/a.json"}}), false),
            (json!({"$schema": "https://example.com/dialect"}), false),
            (json!({"description": "x".repeat(MAX_SIMPLE_BYTES)}), false),
        ] {
            assert_eq!(is_simple(schema.to_string().as_bytes()), expected, "{schema}");
        }
        assert!(!is_simple(b"{"));
    }

    #[test]
    fn only_references_to_other_documents_on_the_web_are_redirected() {
        let schema = |first: &str, second: &str| {
            json!({
                "$id": "https://example.com/chart/values.schema.json",
                "default": {"$ref": "https://example.com/data.json"},
                "properties": {"default": {"$ref": first}, "a": {"$ref": "#/$defs/a"}, "z": {"items": [{"$ref": second}]}},
                "allOf": [{"$ref": "bundled.json"}, {"$ref": "http://json-schema.org/draft-07/schema#"}],
                "$defs": {"a": {"$id": "bundled.json"}},
            })
        };
        let mut schemas = RemoteSchemas::new(Path::new("/staging"));
        let mut redirected = schema("../a.json#/definitions/b", "https://example.com/a.json");
        assert!(schemas.redirect_in(&mut redirected, None));
        let local = "file:///staging/remote-schema-0.json";
        assert_eq!(redirected, schema(&format!("{local}#/definitions/b"), local));
        assert_eq!(schemas.urls, ["https://example.com/a.json".parse().unwrap()]);
    }
}
