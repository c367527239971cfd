//! All that is known of one listed object, and what follows from it for any kind of task.

use std::time::Instant;

use serde_json::Value;

use super::decision::DriftCheck;
use crate::{
    api::{HandEdits, Mode, Origin, Readiness, names},
    compare::{CompareOptions, IgnoreRules, KindSchema, ObjectRelation, Secrecy, owners::manager_at, path::Path},
    model::{
        ObjectKey, Owner, Record,
        hash::hash,
        live::{annotation, job_result, uid},
    },
    plan::{
        desired::Desired,
        desired_object::{DesiredObject, Intent},
        options::ReconcileOptions,
        ownership::{Claim, restored_origin},
        restart::{self, DataChange, RestartInput},
        run::Run,
        waves::Gate,
    },
};

/// The input of [`decide`](super::decide()).
#[derive(Clone, Copy)]
pub struct ObjectInput<'a> {
    pub options: &'a ReconcileOptions<'a>,
    pub desired: &'a Desired,
    pub object: &'a DesiredObject,
    pub schema: &'a KindSchema,
    /// What `spec.ignore` says of this object.
    pub ignore: &'a IgnoreRules,
    /// The object's inventory record from the last pass.
    pub record: &'a Record,
    pub live: Option<&'a Value>,
    /// Which config the live object belongs to.
    pub claim: &'a Claim,
    /// The object's owner is another config of this one's set, and may drop it once the rollout has come further.
    pub awaits_rollout: bool,
    /// The other configs that have a patch on the object, and that still exist.
    pub patchers: &'a [Owner],
    pub sequencing: Sequencing<'a>,
    pub cached: CachedFacts<'a>,
}

/// What the config's other objects mean for this one.
#[derive(Clone, Copy, Default, Hash)]
pub struct Sequencing<'a> {
    /// Why a first apply or an edit has to wait, if it has to.
    pub gate: Option<Gate>,
    /// For a workload, the latest change to the ConfigMaps and Secrets that it uses.
    pub data_change: Option<DataChange<'a>>,
    /// For a hook, the run that is due.
    pub hook_run: Option<Run>,
    /// For a hook, whether the status has its record as it is. The hook's object is then no longer needed to show how
    /// the run ended.
    pub is_record_saved: bool,
}

/// What earlier passes saw. A restart loses it, which costs requests and nothing else.
#[derive(Clone, Copy, Default)]
pub struct CachedFacts<'a> {
    /// The digest of a secret manifest that is known to be applied.
    pub applied_digest: Option<&'a str>,
    /// The UID of the object that a delete removed. The watch cache may still have that object.
    pub deleted_uid: Option<&'a str>,
    /// The object as it was when it was deleted.
    pub last_seen: Option<&'a Value>,
    /// Corrections back off until this time.
    pub contested_until: Option<Instant>,
    /// An update was interrupted, perhaps between its patch and its apply.
    pub has_unfinished_update: bool,
}

impl ObjectInput<'_> {
    pub(super) fn key(&self) -> &ObjectKey {
        &self.record.key
    }

    /// Returns whether the object's values must be hidden, judging by both the manifest and the live object.
    pub fn secrecy(&self) -> Secrecy {
        self.live.map_or(self.object.secrecy, |live| self.object.secrecy_with_live(live))
    }

    /// Returns what the record's `applied` field holds once this manifest is applied.
    pub(super) fn manifest_digest(&self) -> &str {
        self.desired.applied_digest(self.object)
    }

    /// Returns whether this very manifest was applied before, so that a difference now is drift and not an edit.
    pub(super) fn is_applied(&self) -> bool {
        let Some(recorded) = &self.record.applied else { return false };
        if self.object.hook.is_some() || self.restart_due().is_some() || self.reruns_job() || self.succeeds_a_hook() {
            return false;
        }
        self.desired.matches_applied_digest(self.object, recorded)
            || (self.object.is_secret() && self.is_secret_digest_applied())
    }

    /// The record identifies a secret manifest only by the versions of its sources. This compares the content.
    fn is_secret_digest_applied(&self) -> bool {
        if let Some(digest) = self.cached.applied_digest {
            return digest == self.object.digest;
        }
        let live_digest = self.live.and_then(|live| annotation(live, names::DIGEST));
        live_digest == Some(&self.object.salted_digest(self.options.owner))
    }

    /// Returns whether the config is about to adopt the object, or to take it from another config.
    pub(super) fn is_changing_hands(&self) -> bool {
        let is_new_to_config = |live| self.claim.origin().is_none() || Owner::former_of(live).is_some();
        self.record.applied.is_none() && !self.options.is_plain && self.live.is_some_and(is_new_to_config)
    }

    /// Returns the time of the data change for which the workload must be rolled, if it must.
    pub(super) fn restart_due(&self) -> Option<&str> {
        let changed_at = self.sequencing.data_change?.restarts_for?;
        // The server would refuse the annotation in a custom resource whose pod template has no place for it.
        if !self.schema.admits(&["spec", "template", "metadata", "annotations"]) {
            return None;
        }
        let workload = RestartInput {
            record: self.record,
            live: self.live?,
            is_changing_hands: self.is_changing_hands(),
            now: self.options.now,
        };
        restart::is_restart_due(&workload, changed_at).then_some(changed_at)
    }

    /// Returns the origin that the live object has, or is about to get back.
    pub(super) fn origin(&self) -> Option<Origin> {
        self.claim.origin().or_else(|| restored_origin(self.options.owner, self.live?))
    }

    /// Returns whether a requested reconcile runs a Job again that has removed itself: one that has failed, or is named.
    pub(super) fn reruns_job(&self) -> bool {
        let is_retry = self.record.finished == Some(Readiness::Failed) && self.options.forced && self.options.writes();
        self.object.removes_itself && self.live.is_none() && (is_retry || self.requested_rerun().is_some())
    }

    /// Returns what the record is to store in `rerun_for`, if `reconcile --rerun` asks for this object.
    pub(super) fn requested_rerun(&self) -> Option<String> {
        if self.options.forced && self.options.writes() { self.options.rerun?.mark_for(self.record) } else { None }
    }

    /// Returns whether the live object is still the hook that shares its name with this ordinary manifest.
    pub(super) fn succeeds_a_hook(&self) -> bool {
        self.object.is_hook_and_ordinary && self.live.is_some_and(|live| annotation(live, names::HOOK_RUN).is_some())
    }

    /// Returns whether the mode allows a difference to be written.
    pub(super) fn may_write(&self) -> bool {
        self.options.mode == Mode::Enforce || (self.options.mode == Mode::Apply && !self.is_applied())
    }

    /// Returns whether the manifest is new or edited, and the mode allows writing it.
    pub(super) fn has_edit_to_write(&self) -> bool {
        self.may_write() && !self.is_applied()
    }

    /// Returns the record with the live object's UID and origin, and with the result of a Job that removes itself.
    pub(super) fn with_live_facts(&self, record: Record) -> Record {
        let Some(live) = self.live else { return record };
        Record {
            uid: Some(uid(live).to_owned()),
            origin: if record.role.is_none() { self.claim.origin() } else { None },
            finished: if self.object.removes_itself { job_result(live) } else { None },
            ..record
        }
    }

    /// Returns whether the config owns the live object, adopts it, patches it or only observes it.
    pub(super) fn relationship(&self) -> ObjectRelation {
        match (&self.object.intent, self.claim) {
            (Intent::Patch(_) | Intent::Absent { .. }, _) => ObjectRelation::Patching,
            (_, Claim::Ours(_)) => ObjectRelation::Owned,
            _ if self.may_write() && !self.options.is_plain => ObjectRelation::Adopting,
            _ => ObjectRelation::Unmanaged,
        }
    }

    pub(super) fn compare_options(&self) -> CompareOptions<'_> {
        let relationship = self.relationship();
        let options = CompareOptions {
            hand_edit_managers: &self.options.spec.hand_edit_managers,
            take_over: self.options.spec.take_over,
            exempt_fields: self.record.spared.as_deref().unwrap_or_default(),
            restored_empty_fields: &self.record.restored,
            respelled_fields: &self.record.lent,
            manifest_changed: self.has_edit_to_write(),
            ..CompareOptions::new(relationship, &self.options.manager, self.ignore)
        };
        if relationship == ObjectRelation::Patching {
            return options;
        }
        let is_same_object = self.live.is_some_and(|live| self.record.uid.as_deref() == Some(uid(live)));
        let is_applied_to_this_object = relationship == ObjectRelation::Owned && is_same_object && self.is_applied();
        // A requested reconcile asks the server about every possible difference, unless admission is known to change
        // the manifest.
        let rechecks_all = self.options.forced && !self.record.mutated;
        CompareOptions {
            hand_edits_are_drift: self.options.spec.hand_edits == HandEdits::Drift
                && !self.object.directives.keeps_hand_edits,
            already_applied: is_applied_to_this_object && !rechecks_all,
            apply_was_mutated: self.record.mutated,
            ..options
        }
    }

    /// Returns a hash of all that a [`DriftCheck`] depends on besides the manifest, the live object and the schema.
    pub fn comparison_rules_hash(&self) -> u64 {
        let spec = self.options.spec;
        let hand_edits = (spec.hand_edits == HandEdits::Drift, &spec.hand_edit_managers);
        hash((self.relationship(), self.ignore, hand_edits, spec.take_over, &self.record.restored, self.restart_due()))
    }

    /// Returns whether the manifest sets the number of replicas, rather than leaving it to an autoscaler.
    pub fn declares_replicas(&self) -> bool {
        let replicas = Path::from_fields(&["spec", "replicas"]);
        let has_ignored_manager = |live| {
            !self.ignore.managers.is_empty()
                && manager_at(live, self.schema, &replicas)
                    .is_some_and(|manager| self.ignore.managers.contains(&manager))
        };
        self.object.declares_replicas
            && !self.ignore.paths.iter().any(|ignored| replicas.0.starts_with(&ignored.0))
            && !self.live.is_some_and(has_ignored_manager)
    }

    /// Returns whether the check shows that there is nothing to write. If the server could not confirm that an edit
    /// changes nothing, the edit is written to be safe.
    pub(super) fn is_in_sync(&self, check: &DriftCheck) -> bool {
        check.drift.is_empty() && (check.confirmation_error.is_none() || !self.has_edit_to_write())
    }
}
