//! The specs that no user has written: that of a set, and one under the rules that were approved.

use std::sync::Arc;

use super::{approval::Rules, policies::Policy, set::SetSpec, spec::Spec};

/// Gives the rules by which a pass treats the set's configs as its objects.
impl From<SetSpec> for Spec {
    fn from(set: SetSpec) -> Self {
        Self {
            service_account_name: set.service_account_name.clone(),
            deletion_policy: set.deletion_policy.unwrap_or(Policy::Orphan),
            approval: set.approval,
            windows: set.windows.clone(),
            pause_until: set.pause_until.clone(),
            suspend: set.suspend,
            revision_history_limit: set.revision_history_limit,
            // `maxDeletions` guards against a list that has shrunk.
            allow_empty: true,
            // Each config has a deadline of its own, and a soak may take any time.
            progress_deadline: Some("0s".to_owned()),
            hooks: Some(false),
            set: Some(Arc::new(set)),
            ..Self::default()
        }
    }
}

impl Rules {
    pub fn of(spec: &Spec) -> Self {
        Self {
            ignore: spec.ignore.clone(),
            hand_edits: spec.hand_edits,
            hand_edit_managers: spec.hand_edit_managers.clone(),
            take_over: spec.take_over,
            hooks: spec.runs_hooks(),
            restart_on_change: spec.restart_on_change,
            create_namespace: if spec.create_namespace { spec.target_namespace.clone() } else { None },
            prune_policy: spec.prune_policy,
            allow_empty: spec.allow_empty,
            delete_options: spec.delete_options.clone(),
        }
    }

    /// Returns the spec with these rules in place of its own.
    pub fn over(&self, spec: &Spec) -> Spec {
        let rules = self.clone();
        Spec {
            ignore: rules.ignore,
            hand_edits: rules.hand_edits,
            hand_edit_managers: rules.hand_edit_managers,
            take_over: rules.take_over,
            hooks: Some(rules.hooks),
            restart_on_change: rules.restart_on_change,
            create_namespace: rules.create_namespace.is_some(),
            prune_policy: rules.prune_policy,
            allow_empty: rules.allow_empty,
            delete_options: rules.delete_options,
            ..spec.clone()
        }
    }
}
