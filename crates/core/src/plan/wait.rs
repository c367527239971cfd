//! One entry of `spec.waitFor`, after validation.

use kube_core::Selector;

use crate::{api::WaitFor, manifest::prepare::ManifestIdentity, model::ObjectKey, readiness::CompiledRule};

/// The objects that a wave waits for, and when they count as ready.
pub struct WaitTarget {
    pub api_version: String,
    /// The key's name is the exact name or the prefix. It is empty if the entry has a selector.
    pub key: ObjectKey,
    pub has_exact_name: bool,
    pub selector: Selector,
    /// The entry's own readiness check, if it has one.
    pub rule: Option<CompiledRule>,
    pub wave: i32,
}

impl WaitTarget {
    pub(super) fn new(entry: &WaitFor, default_namespace: &str) -> Result<Self, String> {
        let name = match (&entry.name, &entry.name_prefix, &entry.selector) {
            (Some(name), None, None) | (None, Some(name), None) => name.as_str(),
            (None, None, Some(_)) => "",
            _ => return Err("give exactly one of name, namePrefix and selector".to_owned()),
        };
        // A prefix need not be a valid name, so a placeholder is validated in its place.
        let name_to_validate = entry.name.as_deref().unwrap_or("any");
        let identity =
            ManifestIdentity::new(&entry.api_version, &entry.kind, entry.namespace.as_deref(), name_to_validate)?;
        let namespace = identity.namespace.as_deref().unwrap_or(default_namespace);
        let selector = Selector::try_from(entry.selector.clone().unwrap_or_default());
        Ok(Self {
            key: ObjectKey::new(&entry.api_version, &entry.kind, namespace, name),
            api_version: identity.api_version,
            has_exact_name: entry.name.is_some(),
            selector: selector.map_err(|error| format!("selector: {error}"))?,
            rule: CompiledRule::from_check(&entry.check).map_err(|error| error.to_string())?,
            wave: entry.wave,
        })
    }
}
