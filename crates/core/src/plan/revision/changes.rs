//! What a new revision changes, in a few words.

use crate::{
    api::and_more,
    plan::{
        desired::Desired,
        inventory::{ResolvedObject, ResolvedObjects},
    },
};

const NAMED: usize = 2;
const NAME_CHARS: usize = 63;

/// By the inventory. Every manifest from a Secret that has changed counts as changed, since no digest of them is stored.
pub fn changes(desired: &Desired, roster: &ResolvedObjects) -> String {
    let resources =
        || roster.listed.iter().filter(|member| member.desired.role().is_none() && member.desired.hook.is_none());
    let applied = |member: &ResolvedObject| member.previous.and_then(|entry| entry.applied.clone());
    let is_changed = |member: &&ResolvedObject| {
        applied(member).is_some_and(|mark| !desired.matches_applied_digest(member.desired, &mark))
    };
    let name = |member: &'_ ResolvedObject| (member.key.of.kind.to_string(), member.key.name.to_string());
    let dropped =
        roster.dropped.iter().filter(|entry| entry.role.is_none()).map(|it| (it.kind.clone(), it.name.clone()));
    let groups: [(_, Vec<_>); 3] = [
        ("added", resources().filter(|member| applied(member).is_none()).map(name).collect()),
        ("changed", resources().filter(is_changed).map(name).collect()),
        ("dropped", dropped.collect()),
    ];
    let tell = |(verb, objects): &(&str, Vec<(String, String)>)| {
        let named: Vec<_> =
            objects.iter().take(NAMED).map(|(kind, name)| format!("{kind} {name:.NAME_CHARS$}")).collect();
        and_more(format!("{verb} {}", named.join(", ")), objects.len() - named.len())
    };
    groups.iter().filter(|(_, objects)| !objects.is_empty()).map(tell).collect::<Vec<_>>().join("; ")
}
