//! The format of a file in `projects/`.

use std::sync::OnceLock;

use serde::Deserialize;

use crate::{
    api::{Check, ConditionCheck},
    readiness::rule::{CompiledRule, RuleError},
};

/// The rules for the custom resources of one project, such as cert-manager.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Project {
    #[serde(rename = "project")]
    pub name: String,
    #[serde(rename = "groups")]
    pub group_patterns: Vec<String>,
    pub rules: Vec<CatalogueRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CatalogueRule {
    #[serde(default)]
    target: RuleTarget,
    ready: Option<String>,
    failed: Option<String>,
    condition: Option<ConditionCheck>,
    /// JSON pointers to the fields that the message quotes.
    #[serde(default, rename = "quote")]
    pub quoted_fields: Vec<String>,
    #[serde(skip)]
    pub compiled: OnceLock<Result<CompiledRule, RuleError>>,
}

/// The objects that a rule is for. A field that is left out matches everything within the project's groups.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTarget {
    group: Option<String>,
    #[serde(default)]
    kinds: Vec<String>,
}

impl Project {
    /// Returns the first rule that matches.
    pub fn find_rule(&self, group: &str, kind: &str) -> Option<&CatalogueRule> {
        if !self.group_patterns.iter().any(|pattern| group_matches(group, pattern)) {
            return None;
        }
        self.rules.iter().find(|rule| rule.target.matches(group, kind))
    }
}

impl CatalogueRule {
    /// Compiles the rule on the first call. A rule that sets nothing leaves its kinds to the general reading.
    pub fn compile(&self) -> &Result<CompiledRule, RuleError> {
        self.compiled.get_or_init(|| {
            let check =
                Check { ready: self.ready.clone(), failed: self.failed.clone(), condition: self.condition.clone() };
            CompiledRule::compile_check(&check)
        })
    }
}

impl RuleTarget {
    fn matches(&self, group: &str, kind: &str) -> bool {
        self.group.as_ref().is_none_or(|pattern| group_matches(group, pattern))
            && (self.kinds.is_empty() || self.kinds.iter().any(|listed| listed == kind))
    }
}

/// A pattern is either a group's name or, like `*.example.com`, stands for every group under a domain.
pub(super) fn group_matches(group: &str, pattern: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some(domain) => group.ends_with(domain),
        None => group == pattern,
    }
}
