//! What a config's author asks for, and the spec and the manifests that say it.

use std::fmt;

use serde_json::{Value, json};

use super::server::{CRD, KINDS, NAMES, NAMESPACE, OBJECTS, child};
use crate::{
    api::{Approval, Dependency, Json, Mode, OnFailure, Policy, SetSpec, Spec, Window, WindowKind, names},
    model::live::annotate,
};

/// While the workload has this value, its pod uses the ConfigMap.
pub const USES_CONFIG_MAP: u8 = 0;
/// A workload with this value never becomes ready, and a Job fails.
pub const BROKEN: u8 = 7;
/// Every manifest of a folder with a flaw has this value, so it must never reach an object.
pub const OF_FLAWED_CONTENT: u8 = 8;
pub const EDITED_BY_HAND: u8 = 9;
pub const DEADLINE_SECONDS: u64 = 30;
/// The window of a config that has one is open for this long at the start of every second minute.
pub const WINDOW_SECONDS: u64 = 30;
pub const SOAK_SECONDS: u64 = 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Wish {
    pub settings: Settings,
    pub manifests: [Option<Manifest>; OBJECTS],
    pub flaw: Option<Flaw>,
}

/// All that is in the spec, wherever the manifests are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    /// The manifests are in the config's own folder of this repository. Without one, they are in the spec.
    pub repository: Option<usize>,
    /// The config that creates this one. Without one, a person does.
    pub parent: Option<usize>,
    /// The objects are in another cluster than the config.
    pub has_cluster: bool,
    pub mode: Mode,
    pub policy: Policy,
    /// It depends on a config that never exists.
    pub waits_for_dependency: bool,
    pub rolls_back: bool,
    pub is_suspended: bool,
    pub needs_approval: bool,
    pub has_window: bool,
    /// It is a set, and the configs that it lists are the folders that its generator finds. The first of them is in a stage
    /// of its own, and the others are updated one at a time.
    pub is_set: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Manifest {
    pub value: u8,
    pub wave: i32,
    pub is_kept: bool,
    pub hook: Option<Hook>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hook {
    pub also_runs_after: bool,
    pub also_runs_on_rollback_and_deletion: bool,
    pub is_deleted_on_success: bool,
}

/// What is wrong with a folder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// It does not render.
    Typo,
    /// It renders, and the loader must refuse it.
    ListsItself,
    /// It renders, but one of its documents is no manifest.
    NamelessManifest,
}

impl Settings {
    pub fn writes(self) -> bool {
        self.mode != Mode::Observe && !self.is_suspended
    }
}

impl Flaw {
    pub const ALL: [Self; 3] = [Self::Typo, Self::ListsItself, Self::NamelessManifest];
}

impl Manifest {
    pub fn of(value: u8) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn to_json(self, object: usize) -> Value {
        let resource = &KINDS[object].resource;
        let mut json = json!({
            "apiVersion": resource.api_version, "kind": resource.of.kind, "metadata": {"name": NAMES[object]},
            "data": {"key": self.value.to_string()},
        });
        if resource.namespaced {
            json["metadata"]["namespace"] = NAMESPACE.into();
        }
        if object == CRD {
            json["spec"] = json!({
                "group": "example.com", "scope": "Namespaced", "names": {"kind": "Store", "plural": "stores"},
                "versions": [{"name": "v1", "served": true}],
            });
            annotate(&mut json, names::PRUNE, Some("delete".to_owned()));
        }
        if self.is_kept {
            annotate(&mut json, names::PRUNE, Some("keep".to_owned()));
        }
        if self.wave != 0 {
            annotate(&mut json, names::WAVE, Some(self.wave.to_string()));
        }
        if let Some(hook) = self.hook {
            let after = if hook.also_runs_after { ",post-install,post-upgrade" } else { "" };
            let others = if hook.also_runs_on_rollback_and_deletion { ",pre-rollback,pre-delete" } else { "" };
            let policy = if hook.is_deleted_on_success { "hook-succeeded" } else { "before-hook-creation" };
            annotate(&mut json, "helm.sh/hook", Some(format!("pre-install,pre-upgrade{after}{others}")));
            annotate(&mut json, "helm.sh/hook-delete-policy", Some(policy.to_owned()));
        }
        json
    }
}

impl Wish {
    pub fn lists(&self, object: usize) -> bool {
        self.manifests[object].is_some()
    }

    pub fn listed(&self) -> impl Iterator<Item = (usize, Manifest)> {
        self.manifests.into_iter().enumerate().filter_map(|(object, manifest)| Some((object, manifest?)))
    }

    /// Returns the documents of the config in this slot.
    pub fn documents(&self, slot: usize) -> Vec<Value> {
        let document = |(object, manifest): (usize, Manifest)| match self.flaw {
            Some(_) => Manifest { value: OF_FLAWED_CONTENT, ..manifest }.to_json(object),
            None => manifest.to_json(object),
        };
        let extra = match self.flaw {
            Some(Flaw::ListsItself) => Some(Manifest::default().to_json(child(slot))),
            Some(Flaw::NamelessManifest) => Some(json!({"apiVersion": "v1", "kind": "ConfigMap"})),
            Some(Flaw::Typo) | None => None,
        };
        self.listed().map(document).chain(extra).collect()
    }

    pub fn spec(&self, slot: usize) -> Spec {
        let settings = self.settings;
        if settings.is_set {
            return set_spec(settings).into();
        }
        let mut spec = Spec {
            mode: settings.mode,
            suspend: settings.is_suspended,
            prune_policy: settings.policy,
            deletion_policy: settings.policy,
            on_failure: settings.rolls_back.then_some(OnFailure::RollBack),
            progress_deadline: Some(format!("{DEADLINE_SECONDS}s")),
            hooks: Some(true),
            allow_empty: true,
            approval: settings.needs_approval.then_some(Approval::Manual),
            ..Spec::default()
        };
        if settings.has_cluster {
            spec.cluster = serde_json::from_value(json!({"secretRef": {"name": "edge"}})).unwrap();
        }
        if settings.has_window {
            let (schedule, duration) = ("*/2 * * * *".to_owned(), format!("{WINDOW_SECONDS}s"));
            spec.windows.push(Window { kind: WindowKind::Allow, schedule, duration, time_zone: None });
        }
        if settings.waits_for_dependency {
            spec.depends_on.push(Dependency { name: "never".into(), namespace: None });
        }
        match settings.repository {
            Some(repository) => {
                let source = json!({"git": {"url": format!("https://git.example.com/{repository}.git")}});
                spec.resources_from.push(serde_json::from_value(source).unwrap());
            }
            None => spec.resources = self.documents(slot).iter().map(Json::from).collect(),
        }
        spec
    }
}

/// A set's configs have its repository, and are in another cluster if it says so.
fn set_spec(settings: Settings) -> SetSpec {
    let spec = Wish { settings: Settings { is_set: false, ..settings }, ..Wish::default() }.spec(0);
    let set = json!({
        "generators": [{"name": "it", "git": spec.resources_from[0].git, "folders": ["*"]}],
        "template": {"metadata": {"name": "${{ it.name }}"}, "spec": spec},
        "stages": [{"where": "it.name == '1'", "soak": format!("{SOAK_SECONDS}s")}, {"maxConcurrent": 1}],
    });
    serde_json::from_str(&set.to_string()).unwrap()
}

impl fmt::Display for Wish {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (object, Manifest { value, wave, is_kept, hook }) in self.listed() {
            let marks = [if is_kept { " kept" } else { "" }, if hook.is_some() { " hook" } else { "" }].concat();
            write!(f, "{}={value} (wave {wave}{marks}), ", NAMES[object])?;
        }
        write!(f, "flaw: {:?}, {:?}", self.flaw, self.settings)
    }
}
