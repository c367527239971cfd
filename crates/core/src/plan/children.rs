//! What a config needs in order to go on running when its parent is deleted. The parent leaves all of that in place.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    disposal::prune_override,
    prune::{Staying, keep_holders},
};
use crate::{
    api::{Occasion, PruneOverride},
    model::{
        Config, ConfigId, ObjectKey, Record, TargetCluster,
        inputs::{InputKind, inputs},
    },
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The objects that the released configs need.
#[derive(Default)]
pub struct ChildNeeds {
    /// The ServiceAccounts that they act as.
    accounts: HashSet<ObjectKey>,
    /// Their sources and credentials, and the roles and bindings of their accounts.
    others: HashSet<ObjectKey>,
    /// Their own objects, which must not go with a Namespace or a CRD.
    owned: Vec<Staying>,
}

/// Whether the record is of a config that its parent's deletion releases.
pub fn is_released_child(record: &Record) -> bool {
    let prune_override = prune_override(record, &Value::Null, Occasion::Deletion);
    record.role.is_none() && ConfigId::of_key(&record.key).is_some() && prune_override == Some(PruneOverride::Keep)
}

/// Whether the record is of a binding whose manifest leaves its fate to the policy.
pub fn is_undecided_binding(record: &Record) -> bool {
    is_undecided(record) && record.key.of.is_rbac() && record.key.of.kind.ends_with("Binding")
}

fn is_undecided(record: &Record) -> bool {
    record.role.is_none() && record.prune.is_none()
}

impl ChildNeeds {
    pub fn add_child(&mut self, child: &Config) {
        let namespace = &child.id().namespace;
        if let Ok(spec) = &child.spec {
            let account = spec.service_account_name.as_deref().unwrap_or("default");
            self.accounts.insert(ObjectKey::new("v1", "ServiceAccount", namespace, account));
            let of_generators = spec.set.iter().flat_map(|set| inputs(&set.repositories()));
            let objects = inputs(&spec.resources_from).into_iter().chain(of_generators).map(|input| input.object);
            let named = objects.filter(|object| object.kind != InputKind::HelmRelease);
            self.others.extend(named.map(|object| object.key(namespace)));
        }
        self.others.extend(child.cluster_secret());
        if child.target() != TargetCluster::Home {
            return;
        }
        let entries = child.status.iter().flat_map(|status| &status.resources).filter(|entry| entry.role.is_none());
        self.owned.extend(entries.map(|entry| Staying { key: ObjectKey::of_entry(entry), plural: None }));
    }

    /// Adds a binding and its role, if it grants that to one of the accounts. Call this after every [`Self::add_child`].
    pub fn add_binding(&mut self, key: &ObjectKey, binding: &Value) {
        let mut subjects = binding["subjects"].as_array().into_iter().flatten();
        if !subjects.any(|subject| self.accounts.iter().any(|account| is_subject(account, subject, &key.namespace))) {
            return;
        }
        self.others.insert(key.clone());
        if let Some((kind, name)) = binding["roleRef"]["kind"].as_str().zip(binding["roleRef"]["name"].as_str()) {
            self.others.insert(ObjectKey::new(RBAC, kind, if kind == "Role" { &key.namespace } else { "" }, name));
        }
    }

    /// Marks the records of what is needed. The marks are stored, since a child may leave the inventory first.
    pub fn keep(&self, records: &mut [Record]) {
        for record in records.iter_mut().filter(|record| is_undecided(record)) {
            if self.accounts.contains(&record.key) || self.others.contains(&record.key) {
                record.kept_on = Some(Occasion::Deletion);
            }
        }
        keep_holders(records, &self.owned);
    }
}

fn is_subject(account: &ObjectKey, subject: &Value, binding_namespace: &str) -> bool {
    let ObjectKey { namespace, name, .. } = account;
    match subject["kind"].as_str() {
        Some("ServiceAccount") => {
            let given_namespace = subject["namespace"].as_str().filter(|namespace| !namespace.is_empty());
            subject["name"] == **name && given_namespace.unwrap_or(binding_namespace) == &**namespace
        }
        Some("User") => subject["name"] == format!("system:serviceaccount:{namespace}:{name}"),
        _ => subject["name"] == format!("system:serviceaccounts:{namespace}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::names,
        plan::fixtures::{config, record, spec},
    };

    fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Record {
        Record::new(api_version.into(), ObjectKey::new(api_version, kind, namespace, name), None)
    }

    #[test]
    fn a_child_is_released_unless_it_says_delete() {
        let child = object(names::API_VERSION, names::KIND, "n", "child");
        assert!(is_released_child(&child) && !is_released_child(&record("a")));
        assert_eq!(prune_override(&child, &Value::Null, Occasion::Prune), None);
        assert!(!is_released_child(&Record { prune: Some(PruneOverride::Delete), ..child }));
    }

    #[test]
    fn a_released_child_in_another_cluster_keeps_its_kubeconfig() {
        let child_spec = spec(json!({"cluster": {"secretRef": {"name": "edge"}}}));
        let mut needs = ChildNeeds::default();
        needs.add_child(&Config { spec: Ok(child_spec.into()), ..config("child", &[]) });
        let mut records = [object("v1", "Secret", "n", "edge"), object("v1", "Secret", "n", "other")];
        needs.keep(&mut records);
        assert_eq!(records.map(|record| record.kept_on.is_some()), [true, false]);
    }

    #[test]
    fn a_released_child_keeps_its_identity_its_rights_its_sources_and_the_namespace_of_its_objects() {
        let sources = json!([{"configMap": {"name": "part"}}, {"git": {"url": "u"}, "secretRef": {"name": "login"}}]);
        let child_spec = spec(json!({"serviceAccountName": "deployer", "resourcesFrom": sources}));
        let child = Config { spec: Ok(child_spec.into()), ..config("child", &[object("v1", "Service", "shop", "a")]) };
        let deleted = |record| Record { prune: Some(PruneOverride::Delete), ..record };
        let mut records = [
            object("v1", "ServiceAccount", "n", "deployer"),
            object("v1", "ServiceAccount", "shop", "deployer"),
            record("part"),
            record("unrelated"),
            deleted(object("v1", "Secret", "n", "login")),
            object(RBAC, "RoleBinding", "shop", "ours"),
            object(RBAC, "RoleBinding", "shop", "theirs"),
            object(RBAC, "ClusterRole", "", "ours"),
            object(RBAC, "ClusterRole", "", "theirs"),
            deleted(object("v1", "Namespace", "", "shop")),
            deleted(object("v1", "Namespace", "", "other")),
        ];
        let mut needs = ChildNeeds::default();
        needs.add_child(&child);
        for (binding, namespace) in [(&records[5], "n"), (&records[6], "")] {
            let subjects = json!([{"kind": "ServiceAccount", "name": "deployer", "namespace": namespace}]);
            let role = json!({"kind": "ClusterRole", "name": &*binding.key.name});
            needs.add_binding(&binding.key, &json!({"subjects": subjects, "roleRef": role}));
        }
        needs.keep(&mut records);
        let kept =
            records.iter().filter(|record| record.kept_on.is_some() || record.prune == Some(PruneOverride::Keep));
        assert_eq!(
            kept.map(|record| record.key.to_string()).collect::<Vec<_>>().join(", "),
            "ServiceAccount n/deployer, ConfigMap n/part, RoleBinding shop/ours, ClusterRole ours, Namespace shop"
        );
    }
}
