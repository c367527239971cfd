//! Decides what happens to a config's objects when the config is deleted.

use super::{options::ReconcileOptions, prune::Removal};
use crate::{
    api::{Policy, Status},
    model::{Config, Outcome, Stall},
};

/// What is being deleted together with the config.
#[derive(Clone, Copy, Debug, Default)]
pub struct Teardown {
    /// Whether the DesiredConfig CRD is being deleted. That deletes every config, and must not delete their workloads.
    pub definition: bool,
    /// Whether the config's namespace is being deleted, and with it perhaps the rights of its identity.
    pub namespace: bool,
}

/// The next step for a config that is being deleted.
#[derive(Debug, PartialEq)]
pub enum Deletion {
    /// Read the [`Teardown`] from the server, and decide again. No watch reports it, so it is read in every pass.
    AskTeardown,
    /// Take the finalizer off, and touch no object.
    LeaveAll,
    Remove(Removal<'static>),
}

pub fn decide(options: &ReconcileOptions, config: &Config, teardown: Option<Teardown>) -> Deletion {
    if !config.has_finalizer() || config.orphans() || !options.writes() {
        return Deletion::LeaveAll;
    }
    match teardown {
        None => Deletion::AskTeardown,
        Some(Teardown { definition: true, .. }) => Deletion::LeaveAll,
        Some(Teardown { namespace, .. }) => {
            Deletion::Remove(Removal::deletion(options.spec.deletion_policy, namespace))
        }
    }
}

/// Returns whether the removal waits while the config's cluster cannot be used. A status that names no cluster was lost,
/// so its inventory says nothing.
pub fn waits_for_cluster(removal: Removal, status: &Status) -> bool {
    let has_nothing = status.cluster.is_some() && status.resources.is_empty() && status.delete_hooks.is_empty();
    removal.policy != Some(Policy::Orphan) && !has_nothing
}

/// Returns whether the finalizer may be removed although these objects remain. In a namespace that is being deleted, a
/// lost right never comes back.
pub fn is_over(removal: Removal, remaining: &[Outcome]) -> bool {
    remaining.iter().all(|outcome| removal.skips_refused && outcome.finding.stalls(Stall::Forbidden))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::{Mode, Policy},
        model::{Error, Finding, Severity},
        plan::fixtures::{config, owner, record, spec},
    };

    #[test]
    fn a_deletion_removes_objects_only_when_nothing_says_to_leave_them() {
        let remove = |skips_refused| Deletion::Remove(Removal::deletion(Policy::Delete, skips_refused));
        let no_teardown = Some(Teardown::default());
        let unchanged: fn(&mut Config) = |_| {};
        for (about, change, mode, teardown, expected) in [
            ("an ordinary one", unchanged, Mode::Enforce, no_teardown, remove(false)),
            ("not asked yet", unchanged, Mode::Apply, None, Deletion::AskTeardown),
            ("observing or paused", unchanged, Mode::Observe, None, Deletion::LeaveAll),
            ("it never wrote", |config| config.finalizers.clear(), Mode::Enforce, None, Deletion::LeaveAll),
            (
                "as an orphan",
                |config| config.finalizers.push("orphan".into()),
                Mode::Enforce,
                no_teardown,
                Deletion::LeaveAll,
            ),
            (
                "as an orphan, unseen",
                |config| config.has_orphan_record = Some(false),
                Mode::Enforce,
                no_teardown,
                Deletion::LeaveAll,
            ),
            (
                "with the CRD",
                unchanged,
                Mode::Enforce,
                Some(Teardown { definition: true, namespace: true }),
                Deletion::LeaveAll,
            ),
            (
                "with its namespace",
                unchanged,
                Mode::Enforce,
                Some(Teardown { definition: false, namespace: true }),
                remove(true),
            ),
        ] {
            let (us, spec, mut config) = (owner("us"), spec(json!({"deletionPolicy": "Delete"})), config("us", &[]));
            change(&mut config);
            assert_eq!(decide(&ReconcileOptions::new(&us, &spec, mode), &config, teardown), expected, "{about}");
        }
    }

    #[test]
    fn it_gives_up_only_on_rights_that_went_with_the_namespace() {
        for (severity, skips_refused, over) in [
            (Severity::from(Stall::Forbidden), true, true),
            (Stall::Forbidden.into(), false, false),
            (Severity::Transient, true, false),
        ] {
            let remaining = [Outcome::new(record("a"), Finding::default().failed(Error::new(severity, "")))];
            let removal = Removal::deletion(Policy::Delete, skips_refused);
            assert_eq!(is_over(removal, &remaining), over, "{severity:?} {skips_refused}");
            assert!(is_over(removal, &[]));
        }
    }
}
