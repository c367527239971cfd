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
/// The inventory of a small config until it has a status. It is written with the finalizer, which saves a request.
pub const FIRST_INVENTORY: &str = "desiredconfig.dev/first-inventory";

/// On a manifest, by its author.
pub const WAVE: &str = "desiredconfig.dev/wave";
pub const PRUNE: &str = "desiredconfig.dev/prune";
pub const RECREATE: &str = "desiredconfig.dev/recreate";

/// On a managed object: `namespace/name/uid` of the config that owns it.
pub const OWNER: &str = "desiredconfig.dev/owner";
/// On an object that is being handed over: the same, of the config that owned it.
pub const FORMER_OWNER: &str = "desiredconfig.dev/former-owner";
/// On a managed object: `created` or `adopted`.
pub const ORIGIN: &str = "desiredconfig.dev/origin";
/// On an object with a secret manifest: that manifest's digest, which may be kept nowhere else.
pub const DIGEST: &str = "desiredconfig.dev/digest";
/// On a patched object, followed by the config's UID: how to take the patch off again.
pub const UNDO_PREFIX: &str = "desiredconfig.dev/undo-";
