//! The identity of the configs that `audit -o yaml` prints. An installed operator has no rights to lend them.

use desiredconfig_core::{
    api::Spec,
    model::ConfigId,
    plan::{Desired, rights::needed},
};
use serde_json::{Value, json};

use crate::{cli::rights::served_kinds, preview::Session};

/// The configs of one namespace share this ServiceAccount.
pub const ACCOUNT: &str = "desiredconfig-audit";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Returns the ServiceAccount, and its binding to `view`. That covers the usual kinds that a later upgrade of a release
/// may add, and the pods behind a rollout.
pub fn account(namespace: &str) -> [Value; 2] {
    let metadata = json!({"name": ACCOUNT, "namespace": namespace});
    [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata, "automountServiceAccountToken": false}),
        json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}],
        }),
    ]
}

/// Returns the roles and bindings with which the account can read all that one config observes.
pub async fn roles(session: &Session, id: &ConfigId, spec: &Spec, desired: &Desired) -> anyhow::Result<Vec<Value>> {
    let kinds = served_kinds(&session.actor, desired, &[]).await?;
    // No config has a colon in its name, so these never replace roles that `rights` has printed.
    let named_for = ConfigId::new(&id.namespace, &format!("audit:{}", id.name));
    let mut roles = needed(id, spec, desired, &[], &kinds).manifests(&named_for, ACCOUNT);
    if spec.follows_helm_release() {
        // An upgrade brings new names. To follow a release the account lists this namespace's Secrets anyway.
        let at_home = roles.iter_mut().filter(|role| role["metadata"]["namespace"] == *id.namespace);
        let rules = at_home.filter_map(|role| role.get_mut("rules")?.as_array_mut()).flatten();
        for rule in rules.filter_map(Value::as_object_mut) {
            rule.remove("resourceNames");
        }
    }
    Ok(roles)
}
