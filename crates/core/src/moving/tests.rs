//! Runs the plan against a model of the former tools, which act between any two writes of the move.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{stop::Mark, *};
use crate::{api::Drift, compare::former_marks::is_former_mark, convert::ObjectName};

const SKIP: &str = "argocd.argoproj.io/skip-reconcile";

fn former(kind: &str, name: &str, metadata: Value) -> Value {
    let (api_version, _) = KINDS.iter().find(|(_, known)| *known == kind).unwrap();
    let finalizer =
        if kind.starts_with("App") { "resources-finalizer.argocd.argoproj.io" } else { "finalizers.fluxcd.io" };
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {"interval": "1m"}});
    object["metadata"]["name"] = name.into();
    object["metadata"]["namespace"] = "ns".into();
    object["metadata"]["finalizers"] = json!([finalizer]);
    object
}

fn below_kustomization(parent: &str) -> Value {
    json!({"labels": {"kustomize.toolkit.fluxcd.io/name": parent, "kustomize.toolkit.fluxcd.io/namespace": "ns"}})
}

fn tracked(parent: &str, kind: &str, name: &str) -> Value {
    json!({"annotations": {"argocd.argoproj.io/tracking-id": format!("{parent}:argoproj.io/{kind}:ns/{name}")}})
}

/// Each object with the name of its parent.
fn declared() -> Vec<(Option<&'static str>, Value)> {
    let owned = json!({"ownerReferences": [{"kind": "ApplicationSet", "name": "set", "controller": true}]});
    vec![
        (None, former("Kustomization", "flux", below_kustomization("flux"))),
        (Some("flux"), former("Kustomization", "apps", below_kustomization("flux"))),
        (Some("apps"), former("HelmRelease", "chart", below_kustomization("apps"))),
        (None, former("Application", "argo", json!({}))),
        (Some("argo"), former("Application", "web", tracked("argo", "Application", "web"))),
        (Some("argo"), former("ApplicationSet", "set", tracked("argo", "ApplicationSet", "set"))),
        (Some("set"), former("Application", "generated", owned)),
    ]
}

fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap().to_owned()
}

#[derive(Default)]
struct Model {
    objects: BTreeMap<String, Value>,
    successors: BTreeMap<ObjectName, Successor>,
    has_records: bool,
    created: BTreeSet<String>,
}

impl Model {
    fn new() -> Self {
        let objects = declared().into_iter().map(|(_, object)| (name_of(&object), object)).collect();
        Self { objects, has_records: true, ..Self::default() }
    }

    fn steps(&self, is_undo: bool) -> Result<Vec<Step>, String> {
        let forest = &Forest::new(self.objects.values().cloned(), "");
        let observed = Move { forest, members: forest.members(None), successors: &self.successors };
        assert_eq!(observed.refusals(), [""; 0]);
        if is_undo { observed.undo_steps() } else { Ok(observed.next_steps()) }
    }

    fn runs(&self, name: &str) -> bool {
        let is_stopped = |it: &Value| it["spec"]["suspend"] == true || it["metadata"]["annotations"][SKIP] == "true";
        self.objects.get(name).is_some_and(|object| !is_stopped(object))
    }

    fn add_successor(&mut self, name: ObjectName) {
        // One of the Applications has no automated sync.
        let pending = json!({"reason": if name.name == "web" { "AwaitingApproval" } else { "" }, "id": "1"});
        let tree = json!({"ancestors": (name.name == "added").then_some(["Application/ns/argo"])});
        let config = json!({"metadata": {"name": name.name}, "spec": {"resourcesFrom": [{"tree": tree}]}, "status": {"pending": pending}});
        self.successors.entry(name).or_insert_with(|| Successor::of(&config));
    }

    /// Lets the former tool or the operator do one thing about one object.
    fn act(&mut self, random: &mut fastrand::Rng, may_begin_a_sync: bool) {
        let all = declared();
        let (parent, wanted) = random.choice(&all).unwrap();
        let (name, id) = (name_of(wanted), ObjectName::of(wanted, ""));
        let parent_has_config = self.successors.keys().any(|it| Some(&*it.name) == *parent);
        match (random.u8(..4), parent) {
            (0, Some("set")) if self.runs("set") => {
                let mut wanted = wanted.clone();
                if let (Some(live), true) =
                    (self.objects.get(&name), self.objects["set"]["spec"]["preservedFields"].is_object())
                {
                    wanted = live.clone();
                }
                self.objects.insert(name, wanted);
            }
            (0, Some(parent)) if self.runs(parent) => drop(self.objects.insert(name, wanted.clone())),
            (1, _) if self.runs(&name) && id.kind == "Application" => {
                let fields = self.objects.get_mut(&name).unwrap().as_object_mut().unwrap();
                if fields.remove("operation").is_none() && may_begin_a_sync {
                    fields.insert("operation".into(), json!({"sync": {}}));
                }
            }
            (2, _) if parent_has_config => self.add_successor(id),
            (2, _) if self.successors.keys().any(|it| it.name == "argo") => {
                self.add_successor(ObjectName::new("Application", "ns", "added"));
            }
            (3, _) => self
                .successors
                .get_mut(&id)
                .filter(|it| !it.awaits_first_approval)
                .into_iter()
                .for_each(|it| it.delay = None),
            _ => {}
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Stop(name, target) | Step::Disarm(name, target) => drop(self.objects.insert(name.name, target)),
            Step::Resume(name, target) => {
                assert!(self.successors.is_empty(), "{name} would fight with a config");
                self.objects.insert(name.name, target);
            }
            Step::Create(roots) => {
                assert!(self.objects.keys().all(|name| name == "set" || !self.runs(name)));
                assert!(self.objects.values().all(|object| object["operation"].is_null()));
                // The command may end between two roots.
                self.created.insert(roots[0].name.clone());
                self.add_successor(roots[0].clone());
            }
            Step::Delete(name, records) => {
                let object = self.objects.remove(&name.name).unwrap();
                assert!(object["metadata"]["finalizers"].is_null(), "{name} would take its workloads along");
                assert!(self.successors[&name].delay.is_none());
                self.has_records &= records != Some(HelmRecords { namespace: "ns".into(), release: "chart".into() });
            }
            Step::Orphan(name) => drop(self.successors.remove(&name)),
            Step::Approve(name) => self.successors.get_mut(&name).unwrap().awaits_first_approval = false,
            Step::Wait(_) => {}
        }
    }

    /// Takes only one step of each plan, as if the command were killed after every write. Returns whether it has ended.
    fn run(&mut self, random: &mut fastrand::Rng, is_undo: bool, limit: usize) -> Result<bool, String> {
        for round in 0..limit {
            self.act(random, round < 40);
            let mut steps = self.steps(is_undo)?;
            if steps.is_empty() {
                return Ok(true);
            }
            self.take(steps.swap_remove(random.usize(..steps.len())));
        }
        Ok(false)
    }
}

#[test]
fn a_move_that_is_killed_after_every_write_ends_with_nothing_of_the_former_tools_left() {
    for seed in 0..6 {
        let mut model = Model::new();
        assert_eq!(model.run(&mut fastrand::Rng::with_seed(seed), false, 2000), Ok(true), "seed {seed}");
        assert!(model.objects.is_empty() && !model.has_records, "seed {seed}");
        assert_eq!(model.created, BTreeSet::from(["argo".into(), "flux".into()]), "seed {seed}");
    }
}

#[test]
fn a_move_is_undone_from_any_step_before_the_removal() {
    for limit in (0..16).chain([30, 60, 100]) {
        let (mut model, random) = (Model::new(), &mut fastrand::Rng::with_seed(limit as u64));
        model.run(random, false, limit).unwrap();
        let is_removing = |object: &Value| Mark::of(object).is_some_and(|mark| mark.removing);
        if model.objects.len() < declared().len() || model.objects.values().any(is_removing) {
            assert!(model.objects.is_empty() || model.steps(true).is_err());
            continue;
        }
        assert_eq!(model.run(random, true, 2000), Ok(true), "after {limit}");
        model.objects.values_mut().for_each(|object| drop(object.as_object_mut().unwrap().remove("operation")));
        assert_eq!(model.objects, Model::new().objects, "after {limit}");
        assert!(model.successors.is_empty());
    }
}

#[test]
fn a_root_is_what_no_other_former_object_manages() {
    let mut by_status = former("Application", "by-label", json!({}));
    by_status["status"] =
        json!({"resources": [{"group": "argoproj.io", "kind": "Application", "namespace": "ns", "name": "listed"}]});
    let mut objects: Vec<_> = declared().into_iter().map(|(_, object)| object).collect();
    objects.extend([
        by_status,
        former("Application", "listed", json!({})),
        former("Application", "copied-id", tracked("argo", "Application", "web")),
        former("Kustomization", "orphan", below_kustomization("gone")),
        former("Kustomization", "ring-a", below_kustomization("ring-b")),
        former("Kustomization", "ring-b", below_kustomization("ring-a")),
    ]);
    let forest = Forest::new(objects, "");
    let roots: Vec<_> =
        forest.members(Some("ns")).iter().filter(|it| it.is_root()).map(|it| it.name.name.clone()).collect();
    assert_eq!(roots, ["argo", "by-label", "copied-id", "flux", "orphan", "ring-b"]);
    assert!(forest.members(Some("other")).is_empty());
    let may_succeed =
        |name: &str, namespace: &str| forest.may_succeed(&ObjectName::new("Application", "ns", name), namespace);
    assert_eq!(
        [may_succeed("argo", "ns"), may_succeed("argo", "tenant"), may_succeed("web", "home")],
        [true, false, true]
    );
}

#[test]
fn what_would_come_back_or_stay_behind_is_refused() {
    let keeper = json!({"kind": "FluxInstance", "metadata": {"name": "flux", "namespace": "ns"}});
    let labels = json!({"labels": {"fluxcd.controlplane.io/name": "flux", "fluxcd.controlplane.io/namespace": "ns"}});
    for (metadata, words) in [
        (labels, "FluxInstance ns/flux would put it back"),
        (json!({"ownerReferences": [{"kind": "Stack", "name": "a", "controller": true}]}), "Stack a"),
        (json!({"annotations": {SKIP: "true"}}), "suspended"),
        (json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), "being deleted"),
    ] {
        let forest = &Forest::new([keeper.clone(), former("Application", "root", metadata)], "");
        let observed = Move { forest, members: forest.members(None), successors: &BTreeMap::new() };
        assert!(observed.refusals().concat().contains(words), "{words}");
        assert_eq!(observed.new_roots(), [ObjectName::new("Application", "ns", "root")]);
    }
}

#[test]
fn a_project_that_forbids_anything_is_named_with_its_limits() {
    let all = json!([{"group": "*", "kind": "*"}]);
    let open = json!({"destinations": [{"server": "*", "namespace": "*"}], "clusterResourceWhitelist": all});
    for (field, value, is_limited) in [
        ("namespaceResourceWhitelist", all, false),
        ("syncWindows", json!([]), false),
        ("syncWindows", json!([{"kind": "deny"}]), true),
        ("clusterResourceWhitelist", Value::Null, true),
        ("destinations", json!([{"server": "*", "namespace": "team"}]), true),
        ("destinations", json!([{"name": "*", "namespace": "*"}, {"server": "*", "namespace": "!kube-system"}]), true),
    ] {
        let mut project = json!({"kind": "AppProject", "metadata": {"name": "team"}, "spec": open});
        project["spec"][field] = value;
        let mut application = former("Application", "web", json!({}));
        application["spec"]["project"] = "team".into();
        let forest = &Forest::new([project, application], "ns");
        let lifted = lifted_limits(forest, forest.members(None).iter());
        let named = lifted.iter().map(|it| it.is_of_a_team && it.message.contains(&format!("ns/web by {field}.")));
        assert_eq!(Vec::from_iter(named), Vec::from_iter(is_limited.then_some(true)), "{field}");
    }
}

#[test]
fn only_the_former_tools_own_marks_may_go() {
    for (path, desired, manager, expected) in [
        (r#".metadata.labels["helm.toolkit.fluxcd.io/name"]"#, None, "helm-controller", true),
        (r#".spec.template.metadata.labels["helm.toolkit.fluxcd.io/name"]"#, None, "helm-controller", false),
        (r#".metadata.labels["app.kubernetes.io/instance"]"#, Some("release"), "argocd-controller", true),
        (r#".metadata.labels["app.kubernetes.io/instance"]"#, Some("release"), "kubectl-edit", false),
        (".metadata.labels.team", None, "kustomize-controller", false),
    ] {
        let drift = Drift {
            path: path.into(),
            desired: desired.map(Into::into),
            live: Some("a".into()),
            manager: Some(manager.into()),
        };
        assert_eq!(is_former_mark(&drift), expected, "{path} {manager}");
    }
}
