//! What a change would do to the cluster. Whatever cannot be told in advance is taken to write, or to delete.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::changes::changes;
use crate::{
    api::{Entry, HandEdits, HookEvent, Occasion, Origin, Policy, Role, Rules, SyncState},
    model::{Finding, Hold, ObjectKey, Record},
    plan::{
        desired::Desired,
        desired_object::DesiredObject,
        disposal::{is_deleted, prune_override},
        inventory::{ResolvedObject, ResolvedObjects},
        ownership::{Claim, is_taken_over},
    },
};

/// What the loaded content has that the newest revision has not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Novelty {
    None,
    /// It has the same manifests, and other [extras](crate::plan::Extras).
    Extras,
    Manifests,
}

/// What a change does to one object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// It writes at most the config's own marks.
    Nothing,
    Write,
    /// It deletes the object, and may create it again.
    Delete,
}

#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub writes: bool,
    pub deletions: usize,
    /// Describes the change in a few words.
    pub changes: String,
}

impl Effects {
    pub fn add(&mut self, effect: Effect) {
        self.writes |= effect != Effect::Nothing;
        self.deletions += usize::from(effect == Effect::Delete);
    }
}

/// A change, and what it starts from.
pub struct Change<'a> {
    pub desired: &'a Desired,
    pub rules: &'a Rules,
    pub novelty: Novelty,
    /// The content that was last let through, if it is at hand.
    pub approved: Option<&'a Desired>,
    /// These are the change's own rules if nothing was let through before.
    pub approved_rules: &'a Rules,
    pub inventory: &'a [Entry],
    pub is_first: bool,
    pub is_rolled_back: bool,
}

impl<'a> Change<'a> {
    /// Returns the effects that take no look at the cluster.
    pub fn evident_effects(&self, objects: &ResolvedObjects) -> Effects {
        let mut fields = self.rules.differences(self.approved_rules);
        fields.extend(self.has_other_static_pods().then_some("staticPods"));
        fields.extend(self.has_other_dormant_hooks().then_some("delete or rollback hooks"));
        let of_objects = if self.novelty == Novelty::None { String::new() } else { changes(self.desired, objects) };
        let changes = match (of_objects.as_str(), fields.join(", ").as_str()) {
            ("", "") => "changed hooks, or objects that have yet to be applied".to_owned(),
            ("", fields) => format!("changed {fields}"),
            (_, "") => of_objects,
            (_, fields) => format!("{of_objects}; changed {fields}"),
        };
        let writes = self.has_other_static_pods() || self.has_hooks_to_run() || self.may_roll_workloads();
        Effects { writes, deletions: 0, changes }
    }

    fn has_other_static_pods(&self) -> bool {
        let extras = &self.desired.extras;
        match self.approved.filter(|_| !self.is_rolled_back) {
            _ if self.novelty == Novelty::None => false,
            Some(approved) => approved.extras.static_pods_text() != extras.static_pods_text(),
            None => !extras.static_pods.is_empty() || self.inventory.iter().any(|it| it.role == Some(Role::StaticPod)),
        }
    }

    /// Argo CD's delete hooks count for a revision, so the digest of the other hooks does not cover them.
    fn has_other_dormant_hooks(&self) -> bool {
        fn digests(desired: &Desired) -> HashSet<(&ObjectKey, &str)> {
            let hooks = desired.objects.iter().filter(|object| object.is_dormant_hook());
            hooks.map(|hook| (&hook.key, hook.digest.as_str())).collect()
        }
        self.approved.is_some_and(|approved| {
            approved.identity.other_hooks_digest != self.desired.identity.other_hooks_digest
                || digests(approved) != digests(self.desired)
        })
    }

    fn has_hooks_to_run(&self) -> bool {
        let desired = self.desired;
        let has_hooks = |desired: &Desired| desired.objects.iter().any(|object| object.hook.is_some());
        if self.is_first {
            // A first revision that only adopts objects runs no hook, but a rollback to it would.
            let has_only_hooks = has_hooks(desired) && desired.objects.iter().all(|object| object.hook.is_some());
            let events = [HookEvent::PreRollback, HookEvent::PostRollback];
            return has_only_hooks || events.into_iter().any(|event| desired.has_hooks_for(event));
        }
        let is_run = |object: &DesiredObject| object.hook.is_some() && !object.is_dormant_hook();
        (self.novelty == Novelty::Manifests && desired.objects.iter().any(is_run))
            || self.has_other_dormant_hooks()
            || (self.rules.hooks != self.approved_rules.hooks
                && (has_hooks(desired) || self.approved.is_none_or(has_hooks)))
    }

    /// A workload is rolled for a change of its settings that it has missed, which only a pass over all objects shows.
    fn may_roll_workloads(&self) -> bool {
        let is_rolled = |object: &DesiredObject| object.restart.restarts_for().next().is_some();
        self.rules.restart_on_change != self.approved_rules.restart_on_change
            && self.desired.objects.iter().any(is_rolled)
    }

    /// Whether the change would create its target namespace, if that is missing.
    pub fn creates_namespace(&self) -> bool {
        self.is_first || self.rules.create_namespace != self.approved_rules.create_namespace
    }

    /// Returns the ordinary objects that the change may write. Each has its effect, if that takes no comparison.
    pub fn touched<'o>(&self, objects: &'o ResolvedObjects<'o>) -> Vec<(&'o ResolvedObject<'o>, Option<Effect>)> {
        let approved = self.approved_digests();
        let mut touched = Vec::new();
        for object in objects.listed.iter().filter(|object| object.desired.hook.is_none()) {
            let wanted = object.desired;
            let applied = object.record().applied;
            let is_edited = self.novelty != Novelty::None
                && !applied.is_some_and(|digest| self.desired.matches_applied_digest(wanted, &digest));
            let is_approved = approved.get(&(&wanted.key, wanted.role())) == Some(&&*wanted.digest);
            let has_ignored_fields =
                || self.desired.ignore(&object.key).is_ok_and(|it| !it.paths.is_empty() || !it.managers.is_empty());
            if is_edited && wanted.role() == Some(Role::Absent) {
                // The entry also deletes an object that is created later.
                touched.push((object, Some(Effect::Delete)));
            } else if is_edited && !is_approved && has_ignored_fields() {
                // A comparison passes over those fields, and yet they are written when the object is created again.
                touched.extend([(object, Some(Effect::Write)), (object, None)]);
            } else if is_edited || self.finds_more_drift() {
                touched.push((object, None));
            }
        }
        touched
    }

    fn approved_digests(&self) -> HashMap<(&'a ObjectKey, Option<Role>), &'a str> {
        let objects = self.approved.iter().flat_map(|approved| &approved.objects);
        objects.map(|object| ((&object.key, object.role()), object.digest.as_str())).collect()
    }

    fn finds_more_drift(&self) -> bool {
        let (new, old) = (self.rules, self.approved_rules);
        old.ignore.iter().any(|rule| !new.ignore.contains(rule))
            || new.hand_edit_managers.iter().any(|manager| !old.hand_edit_managers.contains(manager))
            || (new.hand_edits == HandEdits::Drift && old.hand_edits == HandEdits::Keep)
            || (new.take_over && !old.take_over)
    }

    /// Returns the entries that the change lets go of, without those whose removal was let through before.
    pub fn dropped<'o>(&self, objects: &ResolvedObjects<'o>) -> Vec<&'o Entry> {
        let (new, old) = (self.rules, self.approved_rules);
        let has_same_policy = new.prune_policy == old.prune_policy && new.allow_empty == old.allow_empty;
        if has_same_policy && self.novelty == Novelty::None {
            return Vec::new();
        }
        let was_pruning =
            has_same_policy && !self.is_rolled_back && self.approved.is_some_and(|it| it.problems.is_empty());
        // The inventory has no namespace for a cluster-scoped object, and a manifest's key always has one.
        let name_of = |key: &ObjectKey| ObjectKey { namespace: "".into(), ..key.clone() };
        let objects_before = self.approved.iter().flat_map(|approved| &approved.objects);
        let listed: HashSet<_> = objects_before.map(|object| name_of(&object.key)).collect();
        let is_new = |entry: &&Entry| !was_pruning || listed.contains(&name_of(&ObjectKey::of_entry(entry)));
        objects.dropped.iter().copied().filter(|entry| entry.role != Some(Role::Absent)).filter(is_new).collect()
    }

    /// Returns the effect on a dropped object that exists. One that another config lists counts as deleted, since that
    /// config may drop it before it is handed over.
    pub fn of_dropped(&self, record: &Record, live: &Value, claim: &Claim) -> Effect {
        let policy = self.rules.prune_policy;
        if record.role == Some(Role::Patch) {
            return if policy == Policy::Orphan { Effect::Nothing } else { Effect::Write };
        }
        let Some(origin) = claim.origin() else { return Effect::Nothing };
        let origin = if is_taken_over(live) { Origin::Created } else { origin };
        match is_deleted(&record.key.of, prune_override(record, live, Occasion::Prune), origin, policy) {
            false => Effect::Nothing,
            // What is left of a hook's run is replaced by every revision anyway.
            true if record.hook_run.is_some() && record.key.of.runs_to_completion() => Effect::Write,
            true => Effect::Delete,
        }
    }
}

/// Returns the effect on a listed object, from a comparison in which nothing was written.
pub fn of_compared(object: &DesiredObject, finding: &Finding) -> Effect {
    let is_refused = finding.severity.is_some() || finding.confirmation_error.is_some();
    if is_refused && object.directives.recreate {
        Effect::Delete
    } else if !is_refused && (finding.sync == SyncState::InSync || finding.hold == Some(Hold::Mode)) {
        Effect::Nothing
    } else {
        Effect::Write
    }
}
