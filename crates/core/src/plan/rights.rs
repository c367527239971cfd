//! Works out the RBAC rules that a config's ServiceAccount needs. Wherever possible, a rule names its objects.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use super::{
    desired::Desired,
    desired_object::{DesiredObject, Intent},
    disposal::is_deleted,
    namespace,
    patch::undo_secret,
    static_pods, stuck_pods,
};
use crate::{
    api::{Entry, Mode, Origin, PruneOverride, Role, Spec, names},
    model::{
        ConfigId, GroupKind, ObjectKey,
        chart::Lookup,
        inputs::{Input, InputKind, inputs},
        provenance::RequiredRead,
    },
};

const RBAC: &str = "rbac.authorization.k8s.io";

/// How the API server serves a kind.
pub struct Served {
    pub plural: String,
    pub namespaced: bool,
}

/// The rights by namespace. The empty name stands for the cluster scope.
#[derive(Default)]
pub struct Rights(BTreeMap<String, Scope>);

/// The rights in one namespace, or in the cluster scope.
#[derive(Default)]
struct Scope {
    /// The verbs that are needed on each target.
    verbs: BTreeMap<RuleTarget, BTreeSet<&'static str>>,
    /// The rules of the roles among the manifests. The server lets only those write a role who hold its rules.
    rules_of_roles: Vec<Value>,
}

/// The objects that a rule is about.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RuleTarget {
    group: String,
    plural: String,
    /// Without a name, the rule is about all objects of the kind.
    name: Option<String>,
}

impl RuleTarget {
    fn all(group: &str, plural: &str) -> Self {
        Self { group: group.to_owned(), plural: plural.to_owned(), name: None }
    }

    fn named(group: &str, plural: &str, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..Self::all(group, plural) }
    }
}

/// Whether a right is for one object, or for all objects of its kind in its namespace.
#[derive(Clone, Copy)]
enum Extent {
    Object,
    Kind,
}

/// Returns the rights that the config's ServiceAccount needs. `inventory` has what it owns now and may have to remove.
/// `kinds` must have every kind in `desired` and `inventory`.
pub fn needed(
    id: &ConfigId,
    spec: &Spec,
    desired: &Desired,
    inventory: &[Entry],
    kinds: &HashMap<GroupKind, Served>,
) -> Rights {
    let mut rights = Rights::default();
    match &spec.cluster {
        Some(cluster) => {
            rights.add(&id.namespace, RuleTarget::named("", "secrets", &cluster.secret_ref.name), &["get"])
        }
        None if id.is_set() => rights.add_for_set(id, spec, desired),
        None => rights = for_objects(id, spec, desired, inventory, kinds),
    }
    rights.add_for_sources(id, spec, desired);
    rights
}

/// Returns the rights that the user of the config's kubeconfig needs in the other cluster. That user also runs the
/// watches, which at home run as the operator. `kinds` must have the kinds that a chart has looked up too.
pub fn needed_in_other_cluster(
    id: &ConfigId,
    spec: &Spec,
    desired: &Desired,
    inventory: &[Entry],
    kinds: &HashMap<GroupKind, Served>,
) -> Rights {
    const WATCH: &[&str] = &["list", "watch"];
    let mut rights = for_objects(id, spec, desired, inventory, kinds);
    rights.add("", RuleTarget::named("", "namespaces", "kube-system"), &["get", "watch"]);
    rights.add("", RuleTarget::all("apiextensions.k8s.io", "customresourcedefinitions"), WATCH);
    let listed = desired.objects.iter().map(|object| object.key.clone());
    let awaited = desired.waits.iter().map(|wait| wait.key.clone());
    let created = namespace::to_create(spec, &id.namespace);
    if created.is_some() {
        rights.add("", RuleTarget::all("", "namespaces"), WATCH);
    }
    for key in listed.chain(awaited).chain(inventory.iter().map(ObjectKey::of_entry)) {
        rights.add_on(&key, kinds, Extent::Kind, WATCH);
        let revisions = match (&*key.of.group, &*key.of.kind) {
            ("apps", "Deployment") => "replicasets",
            ("apps", "DaemonSet" | "StatefulSet") => "controllerrevisions",
            ("", "PersistentVolumeClaim") => {
                rights.add("", RuleTarget::all("storage.k8s.io", "storageclasses"), WATCH);
                continue;
            }
            _ => continue,
        };
        rights.add(&key.namespace, RuleTarget::all("", "pods"), WATCH);
        rights.add(&key.namespace, RuleTarget::all("apps", revisions), &["list"]);
    }
    for own in desired.charts.iter().flat_map(|chart| &chart.lookups) {
        let Lookup { api_version, kind, namespace, name } = &own.lookup;
        rights.add_on(&ObjectKey::new(api_version, kind, namespace, name), kinds, Extent::Kind, WATCH);
    }
    rights
}

/// Returns the rights for all that the config reads and writes in the cluster that its objects go to.
fn for_objects(
    id: &ConfigId,
    spec: &Spec,
    desired: &Desired,
    inventory: &[Entry],
    kinds: &HashMap<GroupKind, Served>,
) -> Rights {
    let mut rights = Rights::default();
    let writes = spec.mode != Mode::Observe;
    let may_delete = |of: &GroupKind, prune_override: Option<PruneOverride>| {
        [spec.prune_policy, spec.deletion_policy]
            .iter()
            .any(|policy| is_deleted(of, prune_override, Origin::Created, *policy))
    };
    for object in
        desired.objects.iter().filter(|object| object.hook.as_ref().is_none_or(|hook| !hook.events.is_empty()))
    {
        let is_replaced = object.directives.recreate || (object.hook.is_some() && !object.key.of.is_protected());
        let verbs: &[_] = match object.intent {
            _ if !writes => &["get"],
            Intent::Patch(_) => &["get", "patch"],
            Intent::Absent { .. } => &["get", "delete"],
            Intent::Apply(_) if is_replaced || may_delete(&object.key.of, object.directives.prune) => {
                &["get", "create", "patch", "delete"]
            }
            Intent::Apply(_) => &["get", "create", "patch"],
        };
        rights.add_on(&object.key, kinds, Extent::Object, verbs);
        if writes && is_replaced {
            // The dry run of a replacement is a request without a name.
            rights.add_on(&object.key, kinds, Extent::Kind, &["create"]);
            if object.key.of.is("apps", "StatefulSet") {
                rights.add(&object.key.namespace, RuleTarget::all("", "persistentvolumeclaims"), &["patch"]);
            }
        }
        if writes && object.key.of.is("apps", "StatefulSet") {
            rights.add_for_stuck_pods(object);
        }
        if object.role() == Some(Role::Patch) && writes {
            rights.add_for_undo_secret(id, &object.key);
        }
        if writes && object.key.of.is_rbac() {
            rights.add_for_rbac(object);
        }
    }
    for entry in inventory.iter().filter(|entry| writes && matches!(entry.role, None | Some(Role::Patch))) {
        let key = ObjectKey::of_entry(entry);
        if entry.role == Some(Role::Patch) {
            rights.add_for_undo_secret(id, &key);
        }
        let is_deletable = entry.role.is_none() && may_delete(&key.of, entry.prune);
        rights.add_on(
            &key,
            kinds,
            Extent::Object,
            if is_deletable { &["get", "patch", "delete"] } else { &["get", "patch"] },
        );
    }
    if let Some(key) = namespace::to_create(spec, &id.namespace).filter(|_| writes)
        && !desired.objects.iter().any(|object| {
            object.key.of == key.of && object.key.name == key.name && object.role().is_none() && object.hook.is_none()
        })
    {
        // RBAC cannot limit a create to one name. An apply could be limited, but would also allow edits to the labels.
        rights.add("", RuleTarget::all("", "namespaces"), &["create"]);
        rights.add("", RuleTarget::named("", "namespaces", &key.name), &["get"]);
    }
    for wait in &desired.waits {
        if wait.has_exact_name {
            rights.add_on(&wait.key, kinds, Extent::Object, &["get"]);
        } else {
            rights.add_on(&wait.key, kinds, Extent::Kind, &["list"]);
        }
    }
    // These rights are enough to observe static pods. Only the operator itself writes them.
    for pod in &spec.static_pods {
        rights.add("", RuleTarget::all("", "nodes"), &["list"]);
        rights.add(static_pods::namespace(pod), RuleTarget::all("", "pods"), &["get"]);
    }
    // Helm's records are read until the config has written something.
    let has_applied = inventory.iter().any(Entry::is_written);
    if !desired.charts.is_empty() && (spec.take_over || !writes) && !has_applied {
        for source in spec.resources_from.iter().filter(|source| source.is_remote()) {
            let own = source.helm.as_ref().and_then(|helm| helm.storage_namespace.as_ref().or(helm.namespace.as_ref()));
            rights.add(own.unwrap_or(&desired.namespace), RuleTarget::all("", "secrets"), &["list"]);
        }
    }
    rights
}

impl Rights {
    /// Adds what the config reads in the cluster that holds it.
    fn add_for_sources(&mut self, id: &ConfigId, spec: &Spec, desired: &Desired) {
        for Input { object, .. } in inputs(&spec.resources_from) {
            let namespace = object.namespace_or(&id.namespace);
            match object.kind {
                InputKind::ConfigMap => {
                    self.add(namespace, RuleTarget::named("", "configmaps", &object.name), &["get"])
                }
                InputKind::Secret => self.add(namespace, RuleTarget::named("", "secrets", &object.name), &["get"]),
                // Each revision of a release has a new name.
                InputKind::HelmRelease => {
                    self.add(&id.namespace, RuleTarget::all("", "configmaps"), &["list"]);
                    self.add(&id.namespace, RuleTarget::all("", "secrets"), &["list"]);
                }
            }
        }
        // These include what a chart has looked up, and what `convert` has asked for.
        for RequiredRead { verb, group, plural, namespace, name } in desired.provenance.reads.iter().flatten() {
            let target =
                if name.is_empty() { RuleTarget::all(group, plural) } else { RuleTarget::named(group, plural, name) };
            self.add(namespace, target, &[verb.name()]);
        }
        for other in &spec.depends_on {
            let namespace = other.namespace.as_deref().unwrap_or(&id.namespace);
            self.add(namespace, RuleTarget::named(names::GROUP, names::PLURAL, &other.name), &["get"]);
        }
    }

    /// A set's configs come and go without an edit, so their names can't be listed. The admission policy asks whoever
    /// writes a config for the right to impersonate its identity. Configs that share the set's identity read as that.
    fn add_for_set(&mut self, id: &ConfigId, spec: &Spec, desired: &Desired) {
        self.add(&id.namespace, RuleTarget::all(names::GROUP, names::PLURAL), &["get", "create", "patch", "delete"]);
        // Clusters that are selected join without an edit too. Listing their Secrets already shows them all.
        let selects_clusters = spec.set.iter().flat_map(|set| &set.generators).any(|it| it.clusters.is_some());
        if selects_clusters {
            self.add(&id.namespace, RuleTarget::all("", "secrets"), &["get"]);
        }
        for object in &desired.objects {
            let Intent::Apply(json) = &object.intent else { continue };
            // The text was serialized from a parsed manifest, so it parses.
            let manifest = json.parse().unwrap_or_default();
            let account = manifest["spec"]["serviceAccountName"].as_str().unwrap_or("default");
            self.add(&id.namespace, RuleTarget::named("", "serviceaccounts", account), &["impersonate"]);
            let is_shared = account == spec.service_account_name.as_deref().unwrap_or("default");
            // The server refuses a config whose spec does not decode, so that reads nothing.
            if is_shared && let Ok(spec) = serde_json::from_str::<Spec>(&manifest["spec"].to_string()) {
                self.add_for_sources(id, &spec, &Desired::default());
                if let Some(cluster) = spec.cluster.filter(|_| !selects_clusters) {
                    self.add(&id.namespace, RuleTarget::named("", "secrets", &cluster.secret_ref.name), &["get"]);
                }
            }
        }
    }

    fn add(&mut self, namespace: &str, target: RuleTarget, verbs: &[&'static str]) {
        let scope = self.0.entry(namespace.to_owned()).or_default();
        scope.verbs.entry(target).or_default().extend(verbs);
    }

    fn add_on(&mut self, key: &ObjectKey, kinds: &HashMap<GroupKind, Served>, extent: Extent, verbs: &[&'static str]) {
        let Some(Served { plural, namespaced }) = kinds.get(&key.of) else { return };
        let target = match extent {
            Extent::Object => RuleTarget::named(&key.of.group, plural, &key.name),
            Extent::Kind => RuleTarget::all(&key.of.group, plural),
        };
        self.add(if *namespaced { &key.namespace } else { "" }, target, verbs);
    }

    fn add_for_undo_secret(&mut self, id: &ConfigId, patched: &ObjectKey) {
        if let Some(key) = undo_secret::key(id, patched) {
            self.add(
                &key.namespace,
                RuleTarget::named("", "secrets", &key.name),
                &["get", "create", "patch", "delete"],
            );
        }
    }

    /// Adds the right to delete a StatefulSet's [`stuck_pods`]. A patch does not say which pods there are, and is not
    /// worth a right to delete them all.
    fn add_for_stuck_pods(&mut self, stateful_set: &DesiredObject) {
        let Intent::Apply(json) = &stateful_set.intent else { return };
        // The text was serialized from a parsed manifest, so it parses.
        let manifest = json.parse().unwrap_or_default();
        if manifest["spec"]["updateStrategy"]["type"] == "OnDelete" {
            return;
        }
        let targets = match stuck_pods::pod_names(&manifest) {
            Some(names) => names.iter().map(|name| RuleTarget::named("", "pods", name)).collect(),
            None => vec![RuleTarget::all("", "pods")],
        };
        for target in targets {
            self.add(&stateful_set.key.namespace, target, &["delete"]);
        }
    }

    /// Adds what it takes to write a role or a binding, since the server lets nobody grant more than they have. Holding
    /// a role's rules is preferred to `escalate`, which would let the identity write any rules into it.
    fn add_for_rbac(&mut self, object: &DesiredObject) {
        let manifest = match &object.intent {
            // The text was serialized from a parsed manifest, so it parses.
            Intent::Apply(json) => json.parse().unwrap_or_default(),
            Intent::Patch(_) | Intent::Absent { .. } => Value::Null,
        };
        let (kind, name) = (&*object.key.of.kind, &*object.key.name);
        let namespace = if kind.starts_with("Cluster") { "" } else { &object.key.namespace };
        let plural = |kind: &str| if kind.starts_with("Cluster") { "clusterroles" } else { "roles" };
        let role = &manifest["roleRef"];
        if let Some((kind, name)) = role["kind"].as_str().zip(role["name"].as_str()) {
            self.add(namespace, RuleTarget::named(RBAC, plural(kind), name), &["bind"]);
        } else if kind.ends_with("Role")
            && (manifest["aggregationRule"].is_object() || object.role() == Some(Role::Patch))
        {
            // The rules that it will have are not known.
            self.add(namespace, RuleTarget::named(RBAC, plural(kind), name), &["escalate"]);
        } else {
            let rules = manifest["rules"].as_array().into_iter().flatten().cloned();
            self.0.entry(namespace.to_owned()).or_default().rules_of_roles.extend(rules);
        }
    }

    /// Returns a role and its binding for each namespace, and for the cluster scope.
    pub fn manifests(&self, id: &ConfigId, account: &str) -> Vec<Value> {
        self.manifests_for(id, &json!({"kind": "ServiceAccount", "name": account, "namespace": id.namespace}))
    }

    /// Does the same for any subject of a binding.
    pub fn manifests_for(&self, id: &ConfigId, subject: &Value) -> Vec<Value> {
        let name = format!("desiredconfig:{}:{}", id.namespace, id.name);
        let role_and_binding = |(namespace, scope): (&String, &Scope)| {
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
                    "subjects": [subject],
                }),
            ]
        };
        self.0.iter().flat_map(role_and_binding).collect()
    }
}

impl Scope {
    /// Returns one rule for all objects of a kind that need the same verbs, and then the rules of the roles.
    fn rules(&self) -> Vec<Value> {
        let mut names: BTreeMap<_, Vec<&String>> = BTreeMap::new();
        for (RuleTarget { group, plural, name }, verbs) in &self.verbs {
            names.entry((group, plural, name.is_some(), verbs)).or_default().extend(name);
        }
        let mut rules = Vec::new();
        for ((group, plural, by_name, verbs), names) in names {
            let mut rule = serde_json::Map::new();
            rule.insert("apiGroups".to_owned(), json!([group]));
            rule.insert("resources".to_owned(), json!([plural]));
            rule.insert("verbs".to_owned(), json!(verbs));
            if by_name {
                rule.insert("resourceNames".to_owned(), json!(names));
            }
            rules.push(rule.into());
        }
        let mut seen = BTreeSet::new();
        rules.extend(self.rules_of_roles.iter().filter(|rule| seen.insert(rule.to_string())).cloned());
        rules
    }
}
