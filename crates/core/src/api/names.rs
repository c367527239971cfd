//! Names that end up in clusters. A release must keep reading every one of them.

pub const GROUP: &str = "desiredconfig.dev";
pub const API_VERSION: &str = "desiredconfig.dev/v1";
pub const KIND: &str = "DesiredConfig";
pub const PLURAL: &str = "desiredconfigs";
pub const CRD_NAME: &str = "desiredconfigs.desiredconfig.dev";
pub const SET_KIND: &str = "DesiredConfigSet";
pub const SET_PLURAL: &str = "desiredconfigsets";
pub const SET_CRD_NAME: &str = "desiredconfigsets.desiredconfig.dev";
/// This label of a config names the set that has made it.
pub const SET_LABEL: &str = "desiredconfig.dev/set";
/// This annotation of a config has its stage in its set, counted from 1.
pub const STAGE: &str = "desiredconfig.dev/stage";
/// This annotation of a config identifies the manifest that a set with stages has last given it.
pub const SET_CONTENT: &str = "desiredconfig.dev/set-content";
/// This annotation of a config says what it must put off until its set's rollout has come further.
pub const SET_HOLD: &str = "desiredconfig.dev/set-hold";

/// The field manager of the operator's writes to configs and to its CRD.
pub const MANAGER: &str = "desiredconfig";

/// The field manager of every config starts with this.
pub const CONFIG_MANAGER_PREFIX: &str = "desiredconfig/";

/// The finalizer of a config that may have written objects.
pub const FINALIZER: &str = "desiredconfig.dev/inventory";
pub const RECONCILE_REQUESTED_AT: &str = "desiredconfig.dev/reconcile-requested-at";
pub const REGENERATE_REQUESTED_AT: &str = "desiredconfig.dev/regenerate-requested-at";
/// While it equals [`RECONCILE_REQUESTED_AT`], that reconcile also ends the wait for other configs before a prune.
pub const PRUNE_REQUESTED_AT: &str = "desiredconfig.dev/prune-requested-at";
/// Holds a time and then objects as `KIND/NAME`, separated by spaces. While the time equals [`RECONCILE_REQUESTED_AT`],
/// that reconcile also runs those Jobs again.
pub const RERUN_REQUESTED_AT: &str = "desiredconfig.dev/rerun-requested-at";
/// This annotation of a config holds a [`RollbackRequest`](super::RollbackRequest).
pub const ROLLBACK: &str = "desiredconfig.dev/rollback";
/// In this annotation of a config the operator keeps a [`RollbackState`](super::RollbackState).
pub const ROLLBACK_STATE: &str = "desiredconfig.dev/rollback-state";
/// The id of the pending change that a person has approved.
pub const APPROVED: &str = "desiredconfig.dev/approved";
/// The name of that person. The admission policy requires it to be the requester's.
pub const APPROVED_BY: &str = "desiredconfig.dev/approved-by";
/// While it equals [`APPROVED`], that approval also overrides the windows.
pub const APPROVED_NOW: &str = "desiredconfig.dev/approved-now";
/// The inventory of a small config until it has a status. It is written with the finalizer, which saves a request.
pub const FIRST_INVENTORY: &str = "desiredconfig.dev/first-inventory";

// The author of a manifest sets these annotations.
pub const WAVE: &str = "desiredconfig.dev/wave";
pub const PRUNE: &str = "desiredconfig.dev/prune";
pub const RECREATE: &str = "desiredconfig.dev/recreate";
pub const RESTART_ON_CHANGE: &str = "desiredconfig.dev/restart-on-change";

/// The loader puts this on a manifest from a chart's `crds/`. It is never sent to the server.
pub const CHART_CRD: &str = "desiredconfig.dev/chart-crd";

/// This annotation of a config names the object of Flux or Argo CD that it stands for, as `KIND/NAMESPACE/NAME`.
pub const CONVERTED_FROM: &str = "desiredconfig.dev/converted-from";
/// This label of a ConfigMap has the kind of Flux's source that it holds.
pub const CONVERTED_SOURCE: &str = "desiredconfig.dev/converted-source";
/// The loader puts this, with the cause, on the config of an object that cannot be converted. That is never written.
pub const UNCONVERTED: &str = "desiredconfig.dev/unconverted";
/// This is the same as [`UNCONVERTED`], for an object whose source another config may yet bring.
pub const AWAITS_SOURCE: &str = "desiredconfig.dev/awaits-source";

/// Names the config that owns a managed object, as `namespace/name/uid`.
pub const OWNER: &str = "desiredconfig.dev/owner";
/// Names the config that is handing an object over, in the same form as [`OWNER`].
pub const FORMER_OWNER: &str = "desiredconfig.dev/former-owner";
/// Names the config that handed an object over. Unlike [`FORMER_OWNER`], it stays after the handover.
pub const INHERITED_FROM: &str = "desiredconfig.dev/inherited-from";
/// Says whether a managed object was `created` or `adopted`.
pub const ORIGIN: &str = "desiredconfig.dev/origin";
/// Marks an object that `takeOver` adopted from Helm, Flux or Argo CD.
pub const TAKEN_OVER: &str = "desiredconfig.dev/taken-over";
/// Holds the digest of a secret manifest. That digest may be stored only on the object itself.
pub const DIGEST: &str = "desiredconfig.dev/digest";
/// Says which fields of that manifest are secret, if not all are.
pub const SECRET_FIELDS: &str = "desiredconfig.dev/secret-fields";
/// Holds a salted digest of the declared data of a ConfigMap or Secret that a workload of the same config uses.
pub const DATA_DIGEST: &str = "desiredconfig.dev/data-digest";
/// Says when that data last changed. On a pod template, it names the change that the pods were last restarted for.
pub const DATA_CHANGED_AT: &str = "desiredconfig.dev/data-changed-at";
/// Names the revision, the event and the revision's id that a hook ran for, such as `3/pre-upgrade/5f0c…`.
pub const HOOK_RUN: &str = "desiredconfig.dev/hook-run";
/// All annotations that a config puts on an object that it owns.
pub const STAMPS: [&str; 10] = [
    OWNER,
    FORMER_OWNER,
    INHERITED_FROM,
    ORIGIN,
    TAKEN_OVER,
    DIGEST,
    SECRET_FIELDS,
    DATA_DIGEST,
    DATA_CHANGED_AT,
    HOOK_RUN,
];
/// This label of a snapshot holds the revision's number, `fetched` or `approved`. It is also the type of a snapshot
/// that is a Secret.
pub const REVISION: &str = "desiredconfig.dev/revision";
/// With the config's UID appended, this names the annotation that says how to take its patch off an object.
pub const UNDO_PREFIX: &str = "desiredconfig.dev/undo-";
/// The type of the Secret that holds what a patch has replaced in another Secret.
pub const UNDO_SECRET_TYPE: &str = "desiredconfig.dev/undo";

/// The ConfigMap through which the operator and the nodes' agents talk. Its place is fixed, so that neither has to be
/// told where the other runs.
pub const BOARD_NAMESPACE: &str = "kube-system";
pub const BOARD_NAME: &str = "desiredconfig-static-pods";

/// The annotation in which a client-side `kubectl apply` records its manifest.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// On one of Flux's or Argo CD's objects that `import --move` has stopped. It holds the earlier values.
pub const MOVING: &str = "desiredconfig.dev/moving";
/// What Argo CD calls the cluster that it runs in.
pub const ARGO_LOCAL_NAME: &str = "in-cluster";
pub const ARGO_LOCAL_SERVER: &str = "https://kubernetes.default.svc";
/// The label that says what one of Argo CD's Secrets is for.
pub const ARGO_SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
/// With `name`, `server` or `project`, the annotation as which a set sees that entry of a cluster Secret of Argo CD.
pub const ARGO_CLUSTER_PREFIX: &str = "desiredconfig.dev/argocd-";
