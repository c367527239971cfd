//! What the deletion of a config takes along.

use super::{options::ReconcileOptions, prune::Removal};
use crate::model::{Config, Outcome, Stall};

/// What else is being deleted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Teardown {
    /// The DesiredConfig CRD. That deletes every config, and must not take the cluster's workloads along.
    pub definition: bool,
    /// The config's namespace, and with it perhaps its identity's rights.
    pub namespace: bool,
}

#[derive(Debug, PartialEq)]
pub enum Deletion {
    /// A question for the server. Nothing tells of a teardown, so it is asked in every pass.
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

/// Whether the finalizer may go although these objects remain. In a namespace that is going, no right comes back.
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
        let calm = Some(Teardown::default());
        let plain: fn(&mut Config) = |_| {};
        for (about, change, mode, teardown, expected) in [
            ("an ordinary one", plain, Mode::Enforce, calm, remove(false)),
            ("not asked yet", plain, Mode::Apply, None, Deletion::AskTeardown),
            ("observing or paused", plain, Mode::Observe, None, Deletion::LeaveAll),
            ("it never wrote", |config| config.finalizers.clear(), Mode::Enforce, None, Deletion::LeaveAll),
            ("as an orphan", |config| config.finalizers.push("orphan".into()), Mode::Enforce, calm, Deletion::LeaveAll),
            (
                "as an orphan, unseen",
                |config| config.has_orphan_record = Some(false),
                Mode::Enforce,
                calm,
                Deletion::LeaveAll,
            ),
            (
                "with the CRD",
                plain,
                Mode::Enforce,
                Some(Teardown { definition: true, namespace: true }),
                Deletion::LeaveAll,
            ),
            (
                "with its namespace",
                plain,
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
