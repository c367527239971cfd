//! Names that end up in clusters. A release must keep reading every one of them.

pub const GROUP: &str = "desiredconfig.dev";
pub const API_VERSION: &str = "desiredconfig.dev/v1";
pub const KIND: &str = "DesiredConfig";
pub const PLURAL: &str = "desiredconfigs";
pub const CRD_NAME: &str = "desiredconfigs.desiredconfig.dev";

/// The field manager of the operator's writes to configs and to its CRD.
pub const MANAGER: &str = "desiredconfig";

/// Starts the field manager of every config.
pub const CONFIG_MANAGER_PREFIX: &str = "desiredconfig/";

/// On a config.
pub const FINALIZER: &str = "desiredconfig.dev/inventory";
pub const RECONCILE_REQUESTED_AT: &str = "desiredconfig.dev/reconcile-requested-at";
pub const REGENERATE_REQUESTED_AT: &str = "desiredconfig.dev/regenerate-requested-at";
/// While it equals [`RECONCILE_REQUESTED_AT`], that reconcile also ends the wait for other configs before a prune.
pub const PRUNE_REQUESTED_AT: &str = "desiredconfig.dev/prune-requested-at";
/// A [`RollbackRequest`](super::RollbackRequest).
pub const ROLLBACK: &str = "desiredconfig.dev/rollback";
/// The inventory of a small config until it has a status. It is written with the finalizer, which saves a request.
pub const FIRST_INVENTORY: &str = "desiredconfig.dev/first-inventory";

/// On a manifest, by its author.
pub const WAVE: &str = "desiredconfig.dev/wave";
pub const PRUNE: &str = "desiredconfig.dev/prune";
pub const RECREATE: &str = "desiredconfig.dev/recreate";
pub const RESTART_ON_CHANGE: &str = "desiredconfig.dev/restart-on-change";

/// On a managed object: `namespace/name/uid` of the config that owns it.
pub const OWNER: &str = "desiredconfig.dev/owner";
/// On an object that is being handed over: the same, of the config that owned it.
pub const FORMER_OWNER: &str = "desiredconfig.dev/former-owner";
/// On an object that was handed over: the same, of the config that it came from. Unlike [`FORMER_OWNER`], it stays.
pub const INHERITED_FROM: &str = "desiredconfig.dev/inherited-from";
/// On a managed object: `created` or `adopted`.
pub const ORIGIN: &str = "desiredconfig.dev/origin";
/// On an object with a secret manifest: that manifest's digest, which may be kept nowhere else.
pub const DIGEST: &str = "desiredconfig.dev/digest";
/// On a ConfigMap or Secret that a workload of its config uses: a salted digest of its manifest's data.
pub const DATA_DIGEST: &str = "desiredconfig.dev/data-digest";
/// On the same: when that last changed. On a pod template: the change that it was last rolled for.
pub const DATA_CHANGED_AT: &str = "desiredconfig.dev/data-changed-at";
/// On a hook: the revision, the event and the revision's id that it ran for, such as `3/pre-upgrade/5f0c…`.
pub const HOOK_RUN: &str = "desiredconfig.dev/hook-run";
/// All that a config stamps on an object of its own.
pub const STAMPS: [&str; 8] =
    [OWNER, FORMER_OWNER, INHERITED_FROM, ORIGIN, DIGEST, DATA_DIGEST, DATA_CHANGED_AT, HOOK_RUN];
/// On the copy of a revision: a label with its number, or `fetched`. Also the type of a Secret that is such a copy.
pub const REVISION: &str = "desiredconfig.dev/revision";
/// On a patched object, followed by the config's UID: how to take the patch off again.
pub const UNDO_PREFIX: &str = "desiredconfig.dev/undo-";

/// The ConfigMap through which the operator and the nodes' agents talk. Its place is fixed, so that neither has to be
/// told where the other runs.
pub const BOARD_NAMESPACE: &str = "kube-system";
pub const BOARD_NAME: &str = "desiredconfig-static-pods";
