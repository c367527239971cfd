//! The rights that carrying out a config's plans can take, each for the objects by name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::{
    desired::Desired,
    desired_object::{DesiredObject, Intent},
    disposal::is_deleted,
    static_pods,
};
use crate::{
    api::{Entry, Mode, Origin, PruneOverride, Role, Spec, names},
    model::{
        ConfigId, GroupKind, ObjectKey,
        inputs::{Input, InputKind, inputs},
    },
};

const RBAC: &str = "rbac.authorization.k8s.io";

pub struct Served {
    pub plural: String,
    pub namespaced: bool,
}

/// By namespace, with `""` for the cluster.
#[derive(Default)]
pub struct Rights(BTreeMap<String, Scope>);

#[derive(Default)]
struct Scope {
    /// The verbs for each group, plural and name. No name stands for all.
    verbs: BTreeMap<(String, String, Option<String>), BTreeSet<&'static str>>,
    /// Nobody may write a role who does not hold its rules.
    rules_of_roles: Vec<Value>,
}

/// `inventory` has what the config owns now, and may have to remove. `kinds` has every kind that any of these names.
pub fn needed(
    id: &ConfigId,
    spec: &Spec,
    desired: &Desired,
    inventory: &[Entry],
    kinds: &HashMap<GroupKind, Served>,
) -> Rights {
    let mut rights = Rights::default();
    let writes = spec.mode != Mode::Observe;
    let may_delete = |of: &GroupKind, asked: Option<PruneOverride>| {
        [spec.prune_policy, spec.deletion_policy].iter().any(|policy| is_deleted(of, asked, Origin::Created, *policy))
    };
    for item in &desired.objects {
        let is_replaced = item.directives.recreate || (item.hook.is_some() && !item.key.of.is_protected());
        let verbs: &[_] = match item.intent {
            _ if !writes => &["get"],
            Intent::Patch(_) => &["get", "patch"],
            Intent::Absent { .. } => &["get", "delete"],
            Intent::Apply(_) if is_replaced || may_delete(&item.key.of, item.directives.prune) => {
                &["get", "create", "patch", "delete"]
            }
            Intent::Apply(_) => &["get", "create", "patch"],
        };
        rights.add_on(&item.key, kinds, true, verbs);
        if writes && is_replaced {
            // The dry run of a replacement is a request without a name.
            rights.add_on(&item.key, kinds, false, &["create"]);
            if item.key.of.is("apps", "StatefulSet") {
                rights.add(&item.key.namespace, ("", "persistentvolumeclaims", None), &["patch"]);
            }
        }
        if writes && item.key.of.is_rbac() {
            rights.add_for_rbac(item);
        }
    }
    for entry in inventory.iter().filter(|entry| writes && matches!(entry.role, None | Some(Role::Patch))) {
        let key = ObjectKey::of_entry(entry);
        let is_deletable = entry.role.is_none() && may_delete(&key.of, entry.prune);
        rights.add_on(&key, kinds, true, if is_deletable { &["get", "patch", "delete"] } else { &["get", "patch"] });
    }
    for wait in &desired.waits {
        rights.add_on(&wait.key, kinds, wait.has_exact_name, if wait.has_exact_name { &["get"] } else { &["list"] });
    }
    // Enough to observe them. Only the operator itself writes them.
    for pod in &spec.static_pods {
        rights.add("", ("", "nodes", None), &["list"]);
        rights.add(static_pods::namespace(pod), ("", "pods", None), &["get"]);
    }
    for Input { object, .. } in inputs(&spec.resources_from) {
        match object.kind {
            InputKind::ConfigMap => rights.add(&id.namespace, ("", "configmaps", Some(&object.name)), &["get"]),
            InputKind::Secret => rights.add(&id.namespace, ("", "secrets", Some(&object.name)), &["get"]),
            // Each revision of a release has a new name.
            InputKind::HelmRelease => {
                rights.add(&id.namespace, ("", "configmaps", None), &["list"]);
                rights.add(&id.namespace, ("", "secrets", None), &["list"]);
            }
        }
    }
    for other in &spec.depends_on {
        let namespace = other.namespace.as_deref().unwrap_or(&id.namespace);
        rights.add(namespace, (names::GROUP, names::PLURAL, Some(&other.name)), &["get"]);
    }
    rights
}

impl Rights {
    fn add(&mut self, namespace: &str, (group, plural, name): (&str, &str, Option<&str>), verbs: &[&'static str]) {
        let scope = self.0.entry(namespace.to_owned()).or_default();
        scope.verbs.entry((group.to_owned(), plural.to_owned(), name.map(str::to_owned))).or_default().extend(verbs);
    }

    fn add_on(&mut self, key: &ObjectKey, kinds: &HashMap<GroupKind, Served>, by_name: bool, verbs: &[&'static str]) {
        let Some(Served { plural, namespaced }) = kinds.get(&key.of) else { return };
        self.add(
            if *namespaced { &key.namespace } else { "" },
            (&key.of.group, plural, by_name.then_some(&key.name)),
            verbs,
        );
    }

    /// The server lets nobody grant more than they have. Holding a role's rules is less than `escalate`, which would
    /// let the identity write any rules into it.
    fn add_for_rbac(&mut self, item: &DesiredObject) {
        let manifest = match &item.intent {
            Intent::Apply(json) => json.parse().unwrap_or_default(),
            Intent::Patch(_) | Intent::Absent { .. } => Value::Null,
        };
        let (kind, name) = (&*item.key.of.kind, Some(&*item.key.name));
        let namespace = if kind.starts_with("Cluster") { "" } else { &item.key.namespace };
        let plural = |kind: &str| if kind.starts_with("Cluster") { "clusterroles" } else { "roles" };
        let role = &manifest["roleRef"];
        if let Some((kind, name)) = role["kind"].as_str().zip(role["name"].as_str()) {
            self.add(namespace, (RBAC, plural(kind), Some(name)), &["bind"]);
        } else if kind.ends_with("Role")
            && (manifest["aggregationRule"].is_object() || item.role() == Some(Role::Patch))
        {
            // The rules that it will have are not known.
            self.add(namespace, (RBAC, plural(kind), name), &["escalate"]);
        } else {
            let rules = manifest["rules"].as_array().into_iter().flatten().cloned();
            self.0.entry(namespace.to_owned()).or_default().rules_of_roles.extend(rules);
        }
    }

    /// A role and its binding for each namespace, and for the cluster.
    pub fn manifests(&self, id: &ConfigId, account: &str) -> Vec<Value> {
        let name = format!("desiredconfig:{}:{}", id.namespace, id.name);
        let pair = |(namespace, scope): (&String, &Scope)| {
            let (kind, metadata) = match namespace.as_str() {
                "" => ("ClusterRole", json!({"name": name})),
                _ => ("Role", json!({"name": name, "namespace": namespace})),
            };
            let api_version = format!("{RBAC}/v1");
            [
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": scope.rules()}),
                json!({
                    "apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata,
                    "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
                    "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": id.namespace}],
                }),
            ]
        };
        self.0.iter().flat_map(pair).collect()
    }
}

impl Scope {
    /// One rule for all objects of a kind that need the same verbs.
    fn rules(&self) -> Vec<Value> {
        let mut names: BTreeMap<_, Vec<&String>> = BTreeMap::new();
        for ((group, plural, name), verbs) in &self.verbs {
            names.entry((group, plural, name.is_some(), verbs)).or_default().extend(name);
        }
        let rule = |((group, plural, by_name, verbs), names)| {
            let mut rule = json!({"apiGroups": [group], "resources": [plural], "verbs": verbs});
            if by_name {
                rule["resourceNames"] = json!(names);
            }
            rule
        };
        let mut seen = BTreeSet::new();
        let of_roles = self.rules_of_roles.iter().filter(|rule| seen.insert(rule.to_string())).cloned();
        names.into_iter().map(rule).chain(of_roles).collect()
    }
}
