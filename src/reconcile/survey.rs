//! The first look of a pass: which kinds the cluster serves, and so which objects the config names.

use std::{
    collections::{HashMap, hash_map},
    sync::Arc,
};

use desiredconfig_core::{
    api::{Role, Status},
    model::{Config, Error, Finding, Findings, Outcome, Owner, Record},
    plan::{
        Desired, DesiredObject, ReconcileOptions, Run,
        inventory::{ResolvedObjects, is_config, roster},
        ownership::{Claim, Peer, claim, stamped_by_other},
    },
};
use serde_json::Value;

use super::world::{Objects, Peers};
use crate::cluster::Kind;

/// How many objects of one config are dealt with at a time.
pub const WIDTH: usize = 8;
/// How often an object is read, if it keeps changing under a request.
pub(super) const ATTEMPTS: usize = 5;

/// What one pass goes by.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub config: &'a Config,
    pub desired: &'a Desired,
    /// The latest status, and in it the inventory.
    pub previous: &'a Arc<Status>,
    /// The hooks to run.
    pub due: Option<Run>,
}

pub struct Survey<'a> {
    pub roster: ResolvedObjects<'a>,
    kinds: HashMap<KindName<'a>, Result<Kind, Error>>,
}

/// The version, the kind, and whether any version will do.
type KindName<'a> = (&'a str, &'a str, bool);

fn kind_name(item: &DesiredObject) -> KindName<'_> {
    (&item.api_version, &item.key.of.kind, item.role() == Some(Role::Absent))
}

impl<'a> Survey<'a> {
    pub(super) fn kind(&self, item: &'a DesiredObject) -> Option<&Result<Kind, Error>> {
        self.kinds.get(&kind_name(item))
    }
}

/// Fails for a config of which nothing may be applied.
pub async fn survey<'a>(world: &mut (impl Objects + Peers), pass: Pass<'a>) -> Result<Survey<'a>, Error> {
    let mut kinds = HashMap::new();
    for item in &pass.desired.items {
        if let hash_map::Entry::Vacant(new) = kinds.entry(kind_name(item)) {
            let (api_version, _, any_version) = *new.key();
            new.insert(world.kind(api_version, &item.key.of, any_version).await);
        }
    }
    let is_namespaced = |item: &DesiredObject| Some(kinds.get(&kind_name(item))?.as_ref().ok()?.resource.namespaced);
    let roster = roster(pass.desired, &pass.previous.resources, is_namespaced);
    roster.lists_itself(pass.config.id()).map_or(Ok(()), Err)?;
    world.publish(roster.members.iter().filter(|member| member.item.role().is_none()).map(|member| &member.key));
    roster.too_large(pass.config).map_or(Ok(Survey { roster, kinds }), Err)
}

/// For a pass that looks at no object. The inventory stays, and claims to know nothing.
pub(super) fn unchecked(previous: &Status, problem: Option<Error>) -> Findings {
    let outcomes = previous.resources.iter().map(|entry| Outcome::new(entry.into(), Finding::pending("not checked")));
    Findings { outcomes: outcomes.collect(), problems: Vec::from_iter(problem), unchecked: true, ..Findings::default() }
}

/// Whose the object is, after a look at the config that its stamp names.
pub(super) async fn observe_claim(world: &impl Peers, us: &Owner, record: &Record, live: &Value) -> Claim {
    // The first release let a config adopt itself. It must neither prune itself nor wait for its own deletion.
    if is_config(&record.key, &us.id) {
        return Claim::Nobody;
    }
    let peer = match stamped_by_other(us, live) {
        Some(other) => world.peer(&other.id, &record.key).await,
        None => Peer::Gone,
    };
    claim(us, record, live, &peer)
}
