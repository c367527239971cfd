//! Turns documents into the objects that they declare. It opens lists, and drops the Helm hooks that never run here.

use serde_json::Value;

use super::{
    document::Document,
    hook::{Hook, name_unnamed_hook},
};

/// Says that a hook is not treated as its tool would treat it. `object` is its kind and name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum HookWarning {
    /// The hook is for an event that never comes here, and was dropped.
    #[error("{object} is skipped: it is {description}")]
    Skipped { object: String, description: &'static str },
    #[error("{object} is a hook, but is applied as an ordinary object because the config has spec.hooks: false")]
    MadeOrdinary { object: String },
    #[error("{object} is skipped: it is a hook, and the config has spec.hooks: false")]
    TurnedOff { object: String },
}

impl HookWarning {
    /// Returns the warning about this manifest in a config with `spec.hooks: false`.
    pub fn with_hooks_off(manifest: &Value) -> Option<Self> {
        let hook = Hook::from_manifest(manifest).filter(|hook| !hook.events.is_empty())?;
        let object = describe(manifest);
        Some(if hook.is_of_a_release() { Self::MadeOrdinary { object } } else { Self::TurnedOff { object } })
    }
}

/// One document for each object, and the warnings about hooks.
#[derive(Default)]
pub struct FlattenedDocuments {
    pub documents: Vec<Document>,
    pub warnings: Vec<HookWarning>,
}

/// Flattens the documents and keeps their order. An invalid manifest passes through, for the caller to refuse.
pub fn flatten_documents(documents: impl IntoIterator<Item = Document>) -> FlattenedDocuments {
    let mut flattened = FlattenedDocuments::default();
    for document in documents {
        flattened.add(document);
    }
    flattened
}

impl FlattenedDocuments {
    fn add(&mut self, document: Document) {
        if is_list(&document.value) {
            self.add_items(document);
            return;
        }
        match describe_skipped_hook(&document.value) {
            Some(description) => {
                self.warnings.push(HookWarning::Skipped { object: describe(&document.value), description });
            }
            None => self.documents.push(document),
        }
    }

    /// Names the hooks that have only a `generateName`, as a config with these documents would.
    pub fn name_unnamed_hooks(&mut self) {
        for position in 0..self.documents.len() {
            if let Some((earlier, [document, ..])) = self.documents.split_at_mut_checked(position) {
                let kind = text_at(&document.value, "/kind").to_owned();
                name_unnamed_hook(&mut document.value, |name| {
                    let mut earlier = earlier.iter().map(|other| &other.value);
                    earlier.any(|other| other["kind"] == kind && other["metadata"]["name"] == name)
                });
            }
        }
    }

    fn add_items(&mut self, mut list: Document) {
        let Some(Value::Array(items)) = list.value.get_mut("items").map(Value::take) else { return };
        for (index, item) in items.into_iter().enumerate() {
            self.add(item_document(&list, index, item));
        }
    }
}

fn describe(manifest: &Value) -> String {
    format!("{} {}", text_at(manifest, "/kind"), text_at(manifest, "/metadata/name"))
}

/// Describes the manifest if it is a Helm hook for no event that comes here.
fn describe_skipped_hook(manifest: &Value) -> Option<&'static str> {
    let hook = Hook::from_manifest(manifest)?;
    if hook.counts_for_revision || !hook.events.is_empty() {
        None
    } else if !hook.is_helm_hook {
        Some("an Argo CD hook that no sync runs")
    } else if text_at(manifest, "/metadata/annotations/helm.sh~1hook").to_ascii_lowercase().contains("test") {
        Some("a Helm test hook")
    } else {
        Some("an unknown Helm hook")
    }
}

/// Makes a document of one item of a list.
pub(super) fn item_document(list: &Document, index: usize, mut item: Value) -> Document {
    let item_kind = text_at(&list.value, "/kind").strip_suffix("List").unwrap_or_default();
    // The API server leaves these out of the items of a typed list.
    if !item_kind.is_empty()
        && let Some(item) = item.as_object_mut()
    {
        item.entry("kind").or_insert_with(|| item_kind.into());
        item.entry("apiVersion").or_insert_with(|| text_at(&list.value, "/apiVersion").into());
    }
    let secret_fields = list.secret_fields.as_ref().map(|fields| fields.field("items").of_item(&item));
    Document {
        origin: format!("{} items[{index}]", list.origin),
        value: item,
        from_secret: list.from_secret,
        secret_fields,
    }
}

/// Whether the value is a list of objects. A custom kind may be called `AllowList`, and even have `items`. But then it
/// has a name, and its items are not objects.
pub(super) fn is_list(value: &Value) -> bool {
    let kind = text_at(value, "/kind");
    if !kind.ends_with("List") {
        return false;
    }
    let may_be_custom_resource = kind != "List" && !text_at(value, "/metadata/name").is_empty();
    match value.get("items") {
        Some(Value::Array(items)) if may_be_custom_resource => {
            !items.is_empty() && items.iter().all(|item| item.get("metadata").is_some())
        }
        Some(Value::Array(_) | Value::Null) => !may_be_custom_resource,
        _ => false,
    }
}

fn text_at<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn flatten_values(values: impl IntoIterator<Item = Value>) -> FlattenedDocuments {
        flatten_documents(values.into_iter().map(|value| Document {
            origin: "f:1".into(),
            value,
            from_secret: true,
            secret_fields: None,
        }))
    }

    #[test]
    fn nested_and_typed_lists_are_opened_in_order() {
        let typed = json!({"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "b"}}]});
        let list = json!({"kind": "List", "items": [{"kind": "Pod"}, typed, {"kind": "RoleList", "items": null}]});
        let documents = flatten_values([list]).documents;
        let values: Vec<_> = documents.iter().map(|document| document.value.clone()).collect();
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "b"}});
        assert_eq!(values, [json!({"kind": "Pod"}), secret]);
        assert_eq!(documents[1].origin, "f:1 items[1] items[0]");
        assert!(documents[1].from_secret);
    }

    #[test]
    fn a_kind_that_only_ends_in_list_stays() {
        for value in [
            json!({"kind": "AllowList", "metadata": {"name": "a"}, "spec": {}}),
            json!({"kind": "AllowList", "metadata": {"name": "a"}, "items": ["10.0.0.0/8"]}),
            json!({"kind": "AllowList", "metadata": {"name": "a"}, "items": []}),
            json!({"kind": "List", "itemz": []}),
        ] {
            assert_eq!(flatten_values([value.clone()]).documents[0].value, value);
        }
    }

    #[test]
    fn only_hooks_whose_event_never_comes_are_dropped() {
        for (hook, warning) in [
            ("pre-install", None),
            ("pre-rollback, Post-Upgrade", None),
            ("test,post-delete", None),
            ("post-rollback", None),
            ("test", Some("Job j is skipped: it is a Helm test hook")),
            ("test-success", Some("Job j is skipped: it is a Helm test hook")),
            ("someday", Some("Job j is skipped: it is an unknown Helm hook")),
        ] {
            let job = json!({"kind": "Job", "metadata": {"name": "j", "annotations": {"helm.sh/hook": hook}}});
            let FlattenedDocuments { documents, warnings } = flatten_values([json!({"kind": "List", "items": [job]})]);
            assert_eq!(documents.is_empty(), warning.is_some(), "{hook}");
            assert_eq!(warnings.first().map(HookWarning::to_string).as_deref(), warning);
        }
    }
}
