//! One entry of `waitFor`, checked.

use kube_core::Selector;

use crate::{api::WaitFor, manifest::prepare::Identity, model::ObjectKey, readiness::Rule};

pub struct Wait {
    pub api_version: String,
    /// Its name is the exact name, the prefix, or empty.
    pub key: ObjectKey,
    pub exact: bool,
    pub selector: Selector,
    pub rule: Option<Rule>,
    pub wave: i32,
}

impl Wait {
    pub(super) fn new(wait: &WaitFor, namespace: &str) -> Result<Self, String> {
        if [wait.name.is_some(), wait.name_prefix.is_some(), wait.selector.is_some()]
            .iter()
            .filter(|given| **given)
            .count()
            != 1
        {
            return Err("give exactly one of name, namePrefix and selector".to_owned());
        }
        let identity = Identity::new(
            &wait.api_version,
            &wait.kind,
            wait.namespace.as_deref(),
            wait.name.as_deref().unwrap_or("any"),
        )?;
        let name = wait.name.as_deref().or(wait.name_prefix.as_deref()).unwrap_or_default();
        let selector = Selector::try_from(wait.selector.clone().unwrap_or_default());
        Ok(Self {
            key: ObjectKey::new(
                &wait.api_version,
                &wait.kind,
                identity.namespace.as_deref().unwrap_or(namespace),
                name,
            ),
            api_version: identity.api_version,
            exact: wait.name.is_some(),
            selector: selector.map_err(|error| format!("selector: {error}"))?,
            rule: Rule::from_check(&wait.check).map_err(|error| error.to_string())?,
            wave: wait.wave,
        })
    }
}
