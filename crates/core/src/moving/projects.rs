//! An AppProject limits what its Applications may do. Their configs are limited only by the identity of their root.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    forest::{Forest, Member},
    json::{items, text},
};
use crate::api::and_more;

pub const PROJECT_KIND: (&str, &str) = ("argoproj.io/v1alpha1", "AppProject");

pub struct LiftedLimits {
    pub message: String,
    /// The project was made for some of the Applications, and so is probably all that holds a team back.
    pub is_of_a_team: bool,
}

/// Returns an entry for each project that limits some of these members.
pub fn lifted_limits<'a>(forest: &Forest, members: impl Iterator<Item = &'a Member<'a>>) -> Vec<LiftedLimits> {
    let mut by_project: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for member in members.filter(|member| member.name.kind == "Application") {
        by_project.entry(text(&member.object["spec"]["project"])).or_default().push(member.name);
    }
    let mut lifted = Vec::new();
    for (name, project) in &forest.projects {
        let limits = limits(&project["spec"]);
        if let (Some([first, others @ ..]), false) = (by_project.get(&*name.name).map(Vec::as_slice), limits.is_empty())
        {
            let message = format!(
                "{name} limits {} by {}. A config has all the rights of its root's ServiceAccount instead",
                and_more(first.to_string(), others.len()),
                limits.join(", ")
            );
            lifted.push(LiftedLimits { message, is_of_a_team: name.name != "default" });
        }
    }
    lifted
}

/// Returns the fields by which the project forbids anything.
fn limits(spec: &Value) -> Vec<&'static str> {
    let is_everywhere = |it: &Value| it["namespace"] == "*" && (it["server"] == "*" || it["name"] == "*");
    let is_denial = |it: &Value| ["namespace", "server", "name"].iter().any(|field| text(&it[*field]).starts_with('!'));
    let allows_all_kinds = |field: &str| items(&spec[field]).any(|it| it["group"] == "*" && it["kind"] == "*");
    let is_set = |field: &str| items(&spec[field]).next().is_some() || spec[field].is_object();
    let destinations = || items(&spec["destinations"]);
    let mut limits = Vec::new();
    limits.extend((!destinations().any(is_everywhere) || destinations().any(is_denial)).then_some("destinations"));
    limits.extend(Some("clusterResourceWhitelist").filter(|field| !allows_all_kinds(field)));
    limits.extend(Some("namespaceResourceWhitelist").filter(|field| is_set(field) && !allows_all_kinds(field)));
    let others = "clusterResourceBlacklist namespaceResourceBlacklist destinationServiceAccounts syncWindows \
                  signatureKeys sourceIntegrity";
    limits.extend(others.split(' ').filter(|field| is_set(field)));
    limits
}
