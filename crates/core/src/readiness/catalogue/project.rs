//! The format of a file in `projects/`.

use std::sync::OnceLock;

use serde::Deserialize;

use crate::{
    api::{Check, ConditionCheck},
    readiness::rule::Rule,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Project {
    #[serde(rename = "project")]
    pub name: String,
    pub groups: Vec<String>,
    pub rules: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    #[serde(default)]
    pub target: Target,
    ready: Option<String>,
    failed: Option<String>,
    condition: Option<ConditionCheck>,
    /// JSON pointers to the fields that the message quotes.
    #[serde(default)]
    pub quote: Vec<String>,
    #[serde(skip)]
    pub compiled: OnceLock<Result<Rule, String>>,
}

/// What is left out matches all, within the project's groups.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    group: Option<String>,
    #[serde(default)]
    kinds: Vec<String>,
}

impl Project {
    /// The first rule that matches.
    pub fn entry(&self, group: &str, kind: &str) -> Option<&Entry> {
        let matches = |Entry { target, .. }: &&Entry| {
            target.group.as_ref().is_none_or(|pattern| is_in_group(group, pattern))
                && (target.kinds.is_empty() || target.kinds.iter().any(|one| one == kind))
        };
        self.rules.iter().find(matches).filter(|_| self.groups.iter().any(|pattern| is_in_group(group, pattern)))
    }
}

impl Entry {
    /// An entry that asks for nothing leaves its kinds to the general reading.
    pub fn rule(&self) -> &Result<Rule, String> {
        self.compiled.get_or_init(|| {
            let check =
                Check { ready: self.ready.clone(), failed: self.failed.clone(), condition: self.condition.clone() };
            Rule::from_check(&check).map(Option::unwrap_or_default).map_err(|error| error.to_string())
        })
    }
}

/// `*.example.com` stands for every group under that domain.
pub(super) fn is_in_group(group: &str, pattern: &str) -> bool {
    pattern.strip_prefix('*').map_or(group == pattern, |domain| group.ends_with(domain))
}
