//! What one version of a config asks for, checked as far as that goes without the cluster.

use kube::core::Selector;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    claim::Claimant,
    live::{annotation, fingerprint, hash},
    pacing::progress_deadline,
};
use crate::{
    api::{Json, ObjectRef, Patch, Role, Spec, Target, WaitFor, names},
    diff::{Ignore, KindSchema, Secrecy, conform, quirks},
    manifest::{
        Document,
        flatten::flatten,
        key::ObjectKey,
        prepare::{Directives, Identity, strip_server_fields},
        sources::MAX_OBJECTS,
    },
    readiness::Rule,
};

pub enum Task {
    Apply(Json),
    /// All patches of one object.
    Patch(Vec<Patch>),
    Absent {
        force: bool,
    },
}

pub struct Item {
    pub api_version: Box<str>,
    /// With a namespace even if the kind turns out to have none.
    pub key: ObjectKey,
    pub task: Task,
    pub directives: Directives,
    pub secrecy: Secrecy,
    /// Of a secret manifest, this stays in memory or goes on the object itself.
    pub digest: String,
    /// A Job with `ttlSecondsAfterFinished`.
    pub removes_itself: bool,
    pub invalid: Option<String>,
}

pub struct Wait {
    pub api_version: String,
    /// Its name is the exact name, the prefix, or empty.
    pub key: ObjectKey,
    pub exact: bool,
    pub selector: Selector,
    pub rule: Option<Rule>,
    pub wave: i32,
}

/// A kind that a CRD among the manifests will serve.
pub struct Provided {
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
}

#[derive(Default)]
pub struct Desired {
    pub items: Vec<Item>,
    pub waits: Vec<Wait>,
    /// The waves of `waitFor` entries that are invalid, and so never hold.
    pub broken_waves: Vec<i32>,
    pub provided: Vec<Provided>,
    /// Faults that belong to no one object. They stall the config and stop pruning.
    pub problems: Vec<String>,
    /// With the reason of their Event.
    pub warnings: Vec<(&'static str, String)>,
    ignore: Vec<(Target, Result<Ignore, String>)>,
    readiness: Vec<(Target, Result<Rule, String>)>,
}

/// 64 bits of SHA-256, in hex.
pub fn digest(parts: &[&str]) -> String {
    let hash = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    hash.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
}

impl Desired {
    /// `loaded` is what `resourcesFrom` gave. An error means that nothing of the config may be applied.
    pub fn new(spec: &Spec, config_namespace: &str, loaded: Vec<Document>) -> Result<Self, String> {
        let desired = Self::unbounded(spec, config_namespace, loaded);
        match desired.items.len() {
            ..=MAX_OBJECTS => Ok(desired),
            count => Err(format!("it lists {count} objects, and the limit is {MAX_OBJECTS}; split it")),
        }
    }

    /// For manifests that need not fit into one config.
    pub fn unbounded(spec: &Spec, config_namespace: &str, loaded: Vec<Document>) -> Self {
        let namespace = spec.target_namespace.as_deref().unwrap_or(config_namespace);
        let mut desired = Self::default();
        desired.add_documents(spec, namespace, loaded);
        desired.add_patches(spec, namespace);
        for (index, absent) in spec.absent.iter().enumerate() {
            let item = Item::refer(&absent.target, namespace, Task::Absent { force: absent.force });
            desired.add(&format!("absent[{index}]"), item);
        }
        desired.items.shrink_to_fit();
        for (index, wait) in spec.wait_for.iter().enumerate() {
            match Wait::new(wait, namespace) {
                Ok(wait) => desired.waits.push(wait),
                Err(error) => {
                    desired.problems.push(format!("waitFor[{index}]: {error}"));
                    desired.broken_waves.push(wait.wave);
                }
            }
        }
        desired.add_rules(spec);
        desired.problems.extend(progress_deadline(spec).err());
        desired
    }

    fn add(&mut self, origin: &str, item: Result<Item, String>) {
        match item {
            Ok(item) => self.items.push(item),
            Err(error) => self.problems.push(format!("{origin}: {error}")),
        }
    }

    fn add_documents(&mut self, spec: &Spec, namespace: &str, loaded: Vec<Document>) {
        let mut inline = Vec::new();
        for (index, json) in spec.resources.iter().enumerate() {
            let origin = format!("resources[{index}]");
            match json.parse() {
                Ok(value) => inline.push(Document { origin, value, from_secret: false }),
                Err(_) => self.problems.push(format!("{origin}: it is nested too deeply")),
            }
        }
        let (inline, loaded) = (flatten(inline), flatten(loaded));
        let secrets = inline.documents.iter().filter(|document| quirks::is_secret(&document.value));
        let secrets: Vec<_> = secrets.filter_map(|secret| secret.value["metadata"]["name"].as_str()).collect();
        if !secrets.is_empty() {
            let advice =
                "whoever can read this config can read it. Load it with resourcesFrom, as `desiredconfig pack` does";
            self.warnings.push(("InlineSecret", format!("Secret {} is inline, so {advice}", secrets.join(", "))));
        }
        self.warnings.extend(inline.warnings.into_iter().chain(loaded.warnings).map(|warning| ("HelmHook", warning)));
        for document in inline.documents.into_iter().chain(loaded.documents) {
            self.provided.extend(Provided::by(&document.value));
            self.add(&document.origin, Item::manifest(document.value, namespace, document.from_secret));
        }
    }

    fn add_patches(&mut self, spec: &Spec, namespace: &str) {
        for (index, patch) in spec.patches.iter().enumerate() {
            let text = serde_json::to_string(patch).unwrap_or_default();
            let item = Item::refer(&patch.target, namespace, Task::Patch(vec![patch.clone()]));
            let item = item.map(|item| Item { digest: digest(&[&text]), ..item });
            let same_target = |known: &&mut Item| item.as_ref().is_ok_and(|item| item.key == known.key);
            match self.items.iter_mut().find(same_target) {
                Some(Item { task: Task::Patch(patches), digest: sum, .. }) => {
                    patches.push(patch.clone());
                    *sum = digest(&[sum, &text]);
                }
                _ => self.add(&format!("patches[{index}]"), item),
            }
        }
    }

    fn add_rules(&mut self, spec: &Spec) {
        for (index, rule) in spec.ignore.iter().enumerate() {
            let parse =
                |path: &String| path.parse().map_err(|error| format!("ignore[{index}]: path {path:?}: {error}"));
            let paths = rule.paths.iter().map(parse).collect::<Result<_, _>>();
            let ignore = paths.map(|paths| Ignore { paths, managers: rule.managers.clone() });
            self.problems.extend(ignore.as_ref().err().cloned());
            self.ignore.push((rule.target.clone(), ignore));
        }
        for (index, rule) in spec.readiness.iter().enumerate() {
            let compiled = Rule::compile(rule).map_err(|error| format!("readiness[{index}].{error}"));
            self.problems.extend(compiled.as_ref().err().cloned());
            self.readiness.push((rule.target.clone(), compiled));
        }
    }

    /// A rule that does not parse keeps its objects from being written: it may guard something.
    pub fn ignore(&self, key: &ObjectKey) -> Result<Ignore, String> {
        let mut all = Ignore::default();
        for (_, rule) in self.ignore.iter().filter(|(target, _)| key.matches(target)) {
            let rule = rule.clone()?;
            all.paths.extend(rule.paths);
            all.managers.extend(rule.managers);
        }
        Ok(all)
    }

    pub fn rule(&self, key: &ObjectKey) -> Result<Option<&Rule>, String> {
        let found = self.readiness.iter().find(|(target, _)| key.matches(target));
        found.map(|(_, rule)| rule.as_ref().map_err(String::clone)).transpose()
    }

    pub fn provider(&self, item: &Item) -> Option<&Provided> {
        self.provided.iter().find(|kind| kind.api_version == *item.api_version && kind.kind == *item.key.of.kind)
    }
}

impl Item {
    fn new(identity: Identity, namespace: &str, task: Task) -> Self {
        let Identity { api_version, kind, name, .. } = &identity;
        let key = ObjectKey::new(api_version, kind, identity.namespace.as_deref().unwrap_or(namespace), name);
        Self {
            api_version: api_version.as_str().into(),
            secrecy: if key.of.is("", "Secret") { Secrecy::Secret } else { Secrecy::Public },
            key,
            task,
            directives: Directives::default(),
            digest: "-".to_owned(),
            removes_itself: false,
            invalid: None,
        }
    }

    fn refer(target: &ObjectRef, namespace: &str, task: Task) -> Result<Self, String> {
        let identity = Identity::new(&target.api_version, &target.kind, target.namespace.as_deref(), &target.name)?;
        let mut item = Self::new(identity, namespace, task);
        if matches!(item.task, Task::Absent { force: false }) && item.key.of.is_protected() {
            item.invalid = Some(format!("deleting a {} loses data; set force: true if that is meant", target.kind));
        }
        Ok(item)
    }

    fn manifest(mut manifest: Value, namespace: &str, from_secret: bool) -> Result<Self, String> {
        let identity = Identity::of(&manifest)?;
        strip_server_fields(&mut manifest);
        let checked = quirks::normalize(&mut manifest).and_then(|()| Directives::of(&manifest));
        let json = Json::from(&manifest);
        let item = Self::new(identity, namespace, Task::Apply(json.clone()));
        Ok(Self {
            directives: checked.clone().unwrap_or_default(),
            invalid: checked.err(),
            secrecy: if from_secret { Secrecy::Secret } else { item.secrecy },
            digest: digest(&[json.text()]),
            removes_itself: item.key.of.is("batch", "Job") && manifest["spec"]["ttlSecondsAfterFinished"].is_number(),
            ..item
        })
    }

    /// The live values may have come from a Secret even though this manifest does not.
    pub fn secrecy_beside(&self, live: &Value) -> Secrecy {
        if annotation(live, names::DIGEST).is_some() { Secrecy::Secret } else { self.secrecy }
    }

    /// Changes with the manifest, and with all in the live object that can be drift.
    pub fn state_beside(&self, live: Option<&Value>) -> u64 {
        hash((live.map(fingerprint), &self.digest))
    }

    /// What a secret object carries of its manifest.
    pub fn salted_digest(&self, owner: &Claimant) -> String {
        digest(&[&owner.uid, &self.digest])
    }

    pub fn role(&self) -> Option<Role> {
        match self.task {
            Task::Apply(_) => None,
            Task::Patch(_) => Some(Role::Patch),
            Task::Absent { .. } => Some(Role::Absent),
        }
    }
}

/// The manifest as it is compared and applied.
pub fn finish_manifest(json: &Json, key: &ObjectKey, kind: &KindSchema) -> Result<Value, String> {
    let mut manifest = json.parse().map_err(|_| "it is nested too deeply")?;
    if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("namespace");
        metadata.extend((!key.namespace.is_empty()).then(|| ("namespace".to_owned(), (*key.namespace).into())));
    }
    conform(&mut manifest, kind);
    Ok(manifest)
}

impl Wait {
    fn new(wait: &WaitFor, namespace: &str) -> Result<Self, String> {
        if [wait.name.is_some(), wait.name_prefix.is_some(), wait.selector.is_some()]
            .iter()
            .filter(|given| **given)
            .count()
            != 1
        {
            return Err("give exactly one of name, namePrefix and selector".to_owned());
        }
        let identity = Identity::new(
            &wait.api_version,
            &wait.kind,
            wait.namespace.as_deref(),
            wait.name.as_deref().unwrap_or("any"),
        )?;
        let name = wait.name.as_deref().or(wait.name_prefix.as_deref()).unwrap_or_default();
        let selector = Selector::try_from(wait.selector.clone().unwrap_or_default());
        Ok(Self {
            key: ObjectKey::new(
                &wait.api_version,
                &wait.kind,
                identity.namespace.as_deref().unwrap_or(namespace),
                name,
            ),
            api_version: identity.api_version,
            exact: wait.name.is_some(),
            selector: selector.map_err(|error| format!("selector: {error}"))?,
            rule: Rule::from_check(&wait.check).map_err(|error| error.to_string())?,
            wave: wait.wave,
        })
    }
}

impl Provided {
    fn by(manifest: &Value) -> Vec<Self> {
        let spec = &manifest["spec"];
        let versions = spec["versions"].as_array().filter(|_| manifest["kind"] == "CustomResourceDefinition");
        let provide = |version: &Value| {
            Some(Self {
                api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?),
                kind: spec["names"]["kind"].as_str()?.to_owned(),
                namespaced: spec["scope"] != "Cluster",
            })
        };
        versions.into_iter().flatten().filter(|version| version["served"] == true).filter_map(provide).collect()
    }
}
