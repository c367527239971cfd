//! Which former object manages which.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    json::{items, text},
    stop::Mark,
};
use crate::{
    convert::{Class, ObjectName, classify},
    model::{GroupKind, ObjectKey, live::annotation},
};

/// The kinds that become configs and sets, each with its newest API version.
pub const KINDS: [(&str, &str); 4] = [
    ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
    ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
    ("argoproj.io/v1alpha1", "Application"),
    ("argoproj.io/v1alpha1", "ApplicationSet"),
];

/// The kinds of the Flux Operator. They do not convert, and would put back a root that they have made.
pub const KEEPER_KINDS: [(&str, &str); 2] =
    [("fluxcd.controlplane.io/v1", "FluxInstance"), ("fluxcd.controlplane.io/v1", "ResourceSet")];

#[derive(Default)]
pub struct Forest {
    objects: BTreeMap<ObjectName, Value>,
    /// Each parent is among the `objects`, and there is no cycle.
    parents: BTreeMap<ObjectName, ObjectName>,
    keepers: BTreeMap<ObjectName, Value>,
    pub(super) projects: BTreeMap<ObjectName, Value>,
}

/// A former object, with its place in the forest.
pub struct Member<'a> {
    pub name: &'a ObjectName,
    pub object: &'a Value,
    pub parent: Option<&'a ObjectName>,
    /// The root of its tree. A move may have removed that already.
    pub root: ObjectName,
}

impl Member<'_> {
    pub fn is_root(&self) -> bool {
        self.root == *self.name
    }
}

impl Forest {
    /// Takes the former objects among these, and ignores the rest.
    pub fn new(all: impl IntoIterator<Item = Value>, default_namespace: &str) -> Self {
        let mut forest = Self::default();
        for object in all {
            let name = ObjectName::of(&object, default_namespace);
            if matches!(classify(&object), Class::Config | Class::Set) {
                forest.objects.insert(name, object);
            } else if KEEPER_KINDS.iter().any(|(_, kind)| name.kind == *kind) {
                forest.keepers.insert(name, object);
            } else if name.kind == "AppProject" {
                forest.projects.insert(name, object);
            }
        }
        let mut listers: BTreeMap<ObjectName, Vec<&ObjectName>> = BTreeMap::new();
        let mut applications: BTreeMap<&str, Vec<&ObjectName>> = BTreeMap::new();
        for (name, object) in &forest.objects {
            for key in listed_keys(object).into_iter().filter(is_former_kind) {
                listers.entry(ObjectName::new(&key.of.kind, &key.namespace, &key.name)).or_default().push(name);
            }
            if name.kind == "Application" {
                applications.entry(&name.name).or_default().push(name);
            }
        }
        let mut parents = BTreeMap::new();
        for (name, object) in &forest.objects {
            let mut candidates = marked_parents(name, object, &applications);
            candidates.extend(listers.get(name).into_iter().flatten().copied().cloned());
            candidates.retain(|parent| forest.objects.contains_key(parent));
            // An object that manages itself, or one of its ancestors, is still a root.
            let is_below = |parent: &ObjectName| ancestry(&parents, parent).any(|ancestor| ancestor == name);
            if let Some(parent) = candidates.into_iter().find(|parent| !is_below(parent)) {
                parents.insert(name.clone(), parent);
            }
        }
        forest.parents = parents;
        forest
    }

    pub fn get(&self, name: &ObjectName) -> Option<&Value> {
        self.objects.get(name)
    }

    /// Whether a config in this namespace can stand for the object. Anyone may annotate a config of their own, and a root
    /// that seemed to have a config would be removed without one.
    pub fn may_succeed(&self, origin: &ObjectName, namespace: &str) -> bool {
        let is_below_another = |object: &Value| Mark::of(object).is_some_and(|mark| mark.root() != *origin);
        origin.namespace == namespace
            || self.parents.contains_key(origin)
            || self.get(origin).is_none_or(is_below_another)
    }

    /// Returns the trees whose roots are in the namespace, or all trees. Parents come before their children.
    pub fn members(&self, namespace: Option<&str>) -> Vec<Member<'_>> {
        let mut members = Vec::new();
        for (name, object) in &self.objects {
            let line: Vec<_> = ancestry(&self.parents, name).collect();
            let top = line.last().copied().unwrap_or(name);
            let root = self.objects.get(top).and_then(Mark::of).map_or_else(|| top.clone(), |mark| mark.root());
            if namespace.is_none_or(|namespace| namespace == root.namespace) {
                members.push((line.len(), Member { name, object, parent: self.parents.get(name), root }));
            }
        }
        members.sort_by_key(|(depth, _)| *depth);
        members.into_iter().map(|(_, member)| member).collect()
    }

    /// Says why a root would come back after a move, if it would.
    pub(super) fn keeper_of(&self, root: &Value) -> Option<String> {
        let by_label =
            [("ResourceSet", "resourceset.fluxcd.controlplane.io"), ("FluxInstance", "fluxcd.controlplane.io")];
        let keepers: BTreeSet<_> = by_label.iter().filter_map(|(kind, prefix)| labelled(root, kind, prefix)).collect();
        for (name, keeper) in self.keepers.iter().filter(|(name, _)| keepers.contains(name)) {
            if annotation(keeper, "fluxcd.controlplane.io/reconcile") != Some("disabled") {
                return Some(format!(
                    "the {name} would put it back. Annotate that with fluxcd.controlplane.io/reconcile=disabled first"
                ));
            }
        }
        let owner = items(&root["metadata"]["ownerReferences"]).find(|owner| owner["controller"] == true)?;
        let (kind, name) = (text(&owner["kind"]), text(&owner["name"]));
        Some(format!("its owner, the {kind} {name}, would put it back. Delete that with --cascade=orphan first"))
    }
}

/// Returns the name itself, and then its ancestors.
fn ancestry<'a>(
    parents: &'a BTreeMap<ObjectName, ObjectName>,
    name: &'a ObjectName,
) -> impl Iterator<Item = &'a ObjectName> {
    std::iter::successors(Some(name), |name| parents.get(*name))
}

/// Returns the parents that the object's own metadata names.
fn marked_parents(
    name: &ObjectName,
    object: &Value,
    applications: &BTreeMap<&str, Vec<&ObjectName>>,
) -> Vec<ObjectName> {
    let sets = items(&object["metadata"]["ownerReferences"]).filter(|owner| owner["kind"] == "ApplicationSet");
    let mut parents: Vec<_> =
        sets.map(|set| ObjectName::new("ApplicationSet", &name.namespace, text(&set["name"]))).collect();
    parents.extend(labelled(object, "Kustomization", "kustomize.toolkit.fluxcd.io"));
    parents.extend(labelled(object, "HelmRelease", "helm.toolkit.fluxcd.io"));
    // The id is `APPLICATION:GROUP/KIND:NAMESPACE/NAME`. One that names another object was only copied from that.
    let tracking_id = annotation(object, "argocd.argoproj.io/tracking-id");
    let own_id = tracking_id.filter(|id| id.ends_with(&format!("/{}:{}/{}", name.kind, name.namespace, name.name)));
    if let Some((application, _)) = own_id.and_then(|id| id.split_once(':')) {
        match application.split_once('_') {
            Some((namespace, application)) => parents.push(ObjectName::new("Application", namespace, application)),
            None => parents.extend(applications.get(application).into_iter().flatten().copied().cloned()),
        }
    }
    parents
}

/// Returns the objects that a former object's status says that it manages, without hooks.
pub fn listed_keys(object: &Value) -> Vec<ObjectKey> {
    let key = |group: &str, kind: &str, namespace: &str, name: &str| ObjectKey {
        of: GroupKind { group: group.into(), kind: kind.into() },
        namespace: namespace.into(),
        name: name.into(),
    };
    // Flux writes `NAMESPACE_NAME_GROUP_KIND`, with `__` for a colon in the name.
    let of_flux = items(&object["status"]["inventory"]["entries"]).filter_map(|entry| {
        let (namespace, rest) = text(&entry["id"]).split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        Some(key(group, kind, namespace, &name.replace("__", ":")))
    });
    let of_argo = items(&object["status"]["resources"]).filter(|entry| entry["hook"] != true);
    let of_argo =
        of_argo.map(|it| key(text(&it["group"]), text(&it["kind"]), text(&it["namespace"]), text(&it["name"])));
    of_flux.chain(of_argo).collect()
}

fn is_former_kind(key: &ObjectKey) -> bool {
    KINDS.iter().any(|(api_version, kind)| key.of == GroupKind::new(api_version, kind))
}

fn labelled(object: &Value, kind: &str, prefix: &str) -> Option<ObjectName> {
    let label = |name| object["metadata"]["labels"][format!("{prefix}/{name}")].as_str();
    Some(ObjectName::new(kind, label("namespace")?, label("name")?))
}
