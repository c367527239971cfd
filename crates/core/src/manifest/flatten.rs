//! From documents to the objects that they declare: lists are opened, and Helm's hooks sorted out.

use serde_json::Value;

use super::{document::Document, hook::Hook};

const HOOK: &str = "/metadata/annotations/helm.sh~1hook";
/// `crd-install` is how charts for Helm 2 mark their CRDs.
const INSTALL_HOOKS: [&str; 5] = ["pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"];

/// Ends the warning about a hook that a config could run.
pub const UNLESS_HOOKS: &str = "it becomes an ordinary object unless the config has spec.hooks: true";

#[derive(Default)]
pub struct Flattened {
    pub documents: Vec<Document>,
    pub warnings: Vec<String>,
}

/// Keeps the order. What is no valid manifest passes through, for the caller to refuse.
pub fn flatten(documents: impl IntoIterator<Item = Document>) -> Flattened {
    let mut flattened = Flattened::default();
    documents.into_iter().for_each(|document| flattened.add(document));
    flattened
}

impl Flattened {
    fn add(&mut self, document: Document) {
        if is_list(&document.value) {
            return self.add_items(document);
        }
        let hooks = text(&document.value, HOOK).trim().to_ascii_lowercase();
        let object = || format!("{} {}", text(&document.value, "/kind"), text(&document.value, "/metadata/name"));
        if !hooks.is_empty() && !hooks.split(',').any(|hook| INSTALL_HOOKS.contains(&hook.trim())) {
            let kind = ["test", "delete", "rollback"].into_iter().find(|kind| hooks.contains(kind));
            let kind = kind.map_or("an unknown Helm hook".to_owned(), |kind| format!("a Helm {kind} hook"));
            return self.warnings.push(format!("{} is skipped: it is {kind}", object()));
        }
        if let Some(hook) = Hook::of(&document.value) {
            let kind = if hook.is_helms { "a Helm install or upgrade hook" } else { "an Argo CD hook" };
            self.warnings.push(format!("{} is {kind}; {UNLESS_HOOKS}", object()));
        }
        self.documents.push(document);
    }

    fn add_items(&mut self, mut list: Document) {
        let Some(Value::Array(items)) = list.value.get_mut("items").map(Value::take) else { return };
        items.into_iter().enumerate().for_each(|(index, item)| self.add(member(&list, index, item)));
    }
}

pub(super) fn member(list: &Document, index: usize, mut item: Value) -> Document {
    let kind = text(&list.value, "/kind").strip_suffix("List").unwrap_or_default();
    // The API server leaves these out of the items of a typed list.
    if let Some(item) = item.as_object_mut().filter(|_| !kind.is_empty()) {
        item.entry("kind").or_insert_with(|| kind.into());
        item.entry("apiVersion").or_insert_with(|| text(&list.value, "/apiVersion").into());
    }
    Document { origin: format!("{} items[{index}]", list.origin), value: item, from_secret: list.from_secret }
}

/// A custom kind may be called `AllowList`, and even have `items`; but then it has a name, and they are no objects.
pub(super) fn is_list(value: &Value) -> bool {
    let kind = text(value, "/kind");
    let named = kind != "List" && !text(value, "/metadata/name").is_empty();
    kind.ends_with("List")
        && match value.get("items") {
            Some(Value::Array(items)) if named => {
                !items.is_empty() && items.iter().all(|item| item.get("metadata").is_some())
            }
            Some(Value::Array(_) | Value::Null) => !named,
            _ => false,
        }
}

fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn run(values: impl IntoIterator<Item = Value>) -> Flattened {
        flatten(values.into_iter().map(|value| Document { origin: "f:1".into(), value, from_secret: true }))
    }

    #[test]
    fn nested_and_typed_lists_are_opened_in_order() {
        let typed = json!({"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "b"}}]});
        let list = json!({"kind": "List", "items": [{"kind": "Pod"}, typed, {"kind": "RoleList", "items": null}]});
        let documents = run([list]).documents;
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
            assert_eq!(run([value.clone()]).documents[0].value, value);
        }
    }

    #[test]
    fn only_hooks_that_run_on_install_or_upgrade_are_kept() {
        for (hook, kept, warning) in [
            ("pre-install", 1, "ordinary object"),
            ("pre-rollback, Post-Upgrade", 1, "ordinary object"),
            ("test", 0, "test hook"),
            ("test-success", 0, "test hook"),
            ("pre-delete,post-delete", 0, "delete hook"),
            ("post-rollback", 0, "rollback hook"),
            ("someday", 0, "unknown Helm hook"),
        ] {
            let job = json!({"kind": "Job", "metadata": {"name": "j", "annotations": {"helm.sh/hook": hook}}});
            let Flattened { documents, warnings } = run([json!({"kind": "List", "items": [job]})]);
            assert_eq!(documents.len(), kept, "{hook}");
            assert!(warnings[0].starts_with("Job j ") && warnings[0].contains(warning), "{warnings:?}");
        }
    }
}
