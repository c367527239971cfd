//! What one version of a config asks for, checked as far as that goes without the cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    desired_object::{DesiredObject, Intent, pair_up},
    identity::Identity,
    pacing::progress_deadline,
    static_pods,
    wait::WaitTarget,
};
use crate::{
    api::{Json, Spec, Target},
    compare::IgnoreRules,
    manifest::{
        Document,
        flatten::{FlattenedDocuments, HookWarning, flatten_documents},
        sources::MAX_OBJECTS,
    },
    model::{ObjectKey, hash::digest},
    readiness::CompiledRule,
};

/// Advice for a config that is too large.
pub(super) const SPLIT: &str =
    "split it, and list each object in its new config first: one that no config lists is pruned";

/// What the inventory notes of a secret manifest in place of its digest: where it came from, and nothing of its values.
#[derive(Clone, Default)]
pub struct AppliedDigests {
    /// Changes with the spec and with any source.
    pub of_config: String,
    /// Changes only with the Secrets among the sources.
    pub of_secrets: String,
}

/// A kind that a CRD among the manifests will serve.
pub struct ProvidedKind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

#[derive(Default)]
pub struct Desired {
    pub applied_digests: AppliedDigests,
    pub identity: Identity,
    /// Of the manifests that name none.
    pub namespace: String,
    pub objects: Vec<DesiredObject>,
    /// The generated fields of each object that has any, for its message.
    pub generated: BTreeMap<ObjectKey, String>,
    pub waits: Vec<WaitTarget>,
    /// The waves of `waitFor` entries that are invalid, and so never hold.
    pub broken_waves: Vec<i32>,
    pub provided_kinds: Vec<ProvidedKind>,
    /// Faults that belong to no one object. They stall the config and stop pruning.
    pub problems: Vec<String>,
    /// The first of those is a document that is no manifest.
    pub lacks_a_manifest: bool,
    /// With the reason of their Event.
    pub warnings: Vec<(&'static str, String)>,
    ignore: Vec<(Target, Result<IgnoreRules, String>)>,
    readiness: Vec<(Target, Result<CompiledRule, String>)>,
}

impl Desired {
    /// `loaded` is what `resourcesFrom` gave. An error means that nothing of the config may be applied.
    pub fn new(
        spec: &Spec,
        config_namespace: &str,
        loaded: impl IntoIterator<Item = Document>,
        marks: AppliedDigests,
    ) -> Result<Self, String> {
        let desired = Self::unbounded(spec, config_namespace, loaded).with_applied_digests(marks);
        match desired.objects.len() {
            ..=MAX_OBJECTS => Ok(desired),
            count => Err(format!("it lists {count} objects, and the limit is {MAX_OBJECTS}; {SPLIT}")),
        }
    }

    /// For manifests that need not fit into one config.
    pub fn unbounded(spec: &Spec, config_namespace: &str, loaded: impl IntoIterator<Item = Document>) -> Self {
        let namespace = spec.target_namespace.as_deref().unwrap_or(config_namespace);
        Self::build(spec, namespace, namespace, &spec.resources, loaded)
    }

    /// An earlier revision's manifests, with the namespace that they had, in place of the spec's own.
    pub fn restored(
        spec: &Spec,
        config_namespace: &str,
        manifests_namespace: &str,
        manifests: impl IntoIterator<Item = Document>,
        marks: AppliedDigests,
    ) -> Self {
        let namespace = spec.target_namespace.as_deref().unwrap_or(config_namespace);
        Self::build(spec, namespace, manifests_namespace, &[], manifests).with_applied_digests(marks)
    }

    pub fn with_applied_digests(mut self, marks: AppliedDigests) -> Self {
        self.applied_digests = marks;
        self.identity = Identity::of(&self.objects, |item| self.applied_digest(item));
        self
    }

    fn build(
        spec: &Spec,
        namespace: &str,
        manifests_namespace: &str,
        inline: &[Json],
        loaded: impl IntoIterator<Item = Document>,
    ) -> Self {
        let mut desired = Self { namespace: manifests_namespace.to_owned(), ..Self::default() };
        desired.add_documents(spec, inline, loaded);
        pair_up(&mut desired.objects);
        desired.add_patches(spec, namespace);
        for (index, absent) in spec.absent.iter().enumerate() {
            let item = DesiredObject::refer(&absent.target, namespace, Intent::Absent { force: absent.force });
            desired.add(&format!("absent[{index}]"), item);
        }
        desired.objects.shrink_to_fit();
        for (index, wait) in spec.wait_for.iter().enumerate() {
            match WaitTarget::new(wait, namespace) {
                Ok(wait) => desired.waits.push(wait),
                Err(error) => {
                    desired.problems.push(format!("waitFor[{index}]: {error}"));
                    desired.broken_waves.push(wait.wave);
                }
            }
        }
        desired.add_rules(spec);
        desired.problems.extend(static_pods::validation_errors(&spec.static_pods));
        desired.problems.extend(progress_deadline(spec).err());
        desired
    }

    fn add(&mut self, origin: &str, item: Result<DesiredObject, String>) {
        match item {
            Ok(item) => self.objects.push(DesiredObject { listed_at: origin.into(), ..item }),
            Err(error) => self.problems.push(format!("{origin}: {error}")),
        }
    }

    /// One at a time, since parsed manifests are large.
    fn add_documents(&mut self, spec: &Spec, resources: &[Json], loaded: impl IntoIterator<Item = Document>) {
        for (index, json) in resources.iter().enumerate() {
            let origin = format!("resources[{index}]");
            match json.parse() {
                Ok(value) => self.add_document(spec, Document { origin, value, from_secret: false }),
                Err(_) => self.problems.push(format!("{origin}: it is nested too deeply")),
            }
        }
        let secrets: Vec<_> = self.objects.iter().filter(|item| item.is_secret()).map(|item| &*item.key.name).collect();
        if !secrets.is_empty() {
            let advice =
                "whoever can read this config can read it. Load it with resourcesFrom, as `desiredconfig pack` does";
            self.warnings.insert(0, ("InlineSecret", format!("Secret {} is inline, so {advice}", secrets.join(", "))));
        }
        loaded.into_iter().for_each(|document| self.add_document(spec, document));
        self.lacks_a_manifest = !self.problems.is_empty();
    }

    fn add_document(&mut self, spec: &Spec, document: Document) {
        let FlattenedDocuments { documents, warnings } = flatten_documents([document]);
        let holds =
            |warning: &HookWarning| !(spec.runs_hooks() && matches!(warning, HookWarning::NeedsHooksEnabled { .. }));
        self.warnings.extend(warnings.into_iter().filter(holds).map(|warning| ("HelmHook", warning.to_string())));
        for document in documents {
            self.provided_kinds.extend(ProvidedKind::by(&document.value));
            self.add(
                &document.origin,
                DesiredObject::manifest(document.value, &self.namespace, document.from_secret, spec),
            );
        }
    }

    fn add_patches(&mut self, spec: &Spec, namespace: &str) {
        for (index, patch) in spec.patches.iter().enumerate() {
            let text = serde_json::to_string(patch).unwrap_or_default();
            let item = DesiredObject::refer(&patch.target, namespace, Intent::Patch(vec![patch.clone()]));
            let item = item.map(|item| DesiredObject { digest: digest(&[&text]), ..item });
            let same_target = |known: &&mut DesiredObject| item.as_ref().is_ok_and(|item| item.key == known.key);
            match self.objects.iter_mut().find(same_target) {
                Some(DesiredObject { intent: Intent::Patch(patches), digest: sum, .. }) => {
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
            let ignore = paths.map(|paths| IgnoreRules { paths, managers: rule.managers.clone() });
            self.problems.extend(ignore.as_ref().err().cloned());
            self.ignore.push((rule.target.clone(), ignore));
        }
        for (index, rule) in spec.readiness.iter().enumerate() {
            let compiled = CompiledRule::compile(rule).map_err(|error| format!("readiness[{index}].{error}"));
            self.problems.extend(compiled.as_ref().err().cloned());
            self.readiness.push((rule.target.clone(), compiled));
        }
    }

    /// A rule that does not parse keeps its objects from being written: it may guard something.
    pub fn ignore(&self, key: &ObjectKey) -> Result<IgnoreRules, String> {
        let mut all = IgnoreRules::default();
        for (_, rule) in self.ignore.iter().filter(|(target, _)| key.matches(target)) {
            let rule = rule.clone()?;
            all.paths.extend(rule.paths);
            all.managers.extend(rule.managers);
        }
        Ok(all)
    }

    pub fn rule(&self, key: &ObjectKey) -> Result<Option<&CompiledRule>, String> {
        let found = self.readiness.iter().find(|(target, _)| key.matches(target));
        found.map(|(_, rule)| rule.as_ref().map_err(String::clone)).transpose()
    }

    /// What the inventory notes of the item once it is applied.
    pub fn applied_digest<'a>(&'a self, item: &'a DesiredObject) -> &'a str {
        match item.intent {
            _ if item.from_secret => &self.applied_digests.of_secrets,
            Intent::Apply(_) | Intent::Patch(_) if item.is_secret() => &self.applied_digests.of_config,
            _ => &item.digest,
        }
    }

    /// Whether the inventory's note is of this very item. The first release gave every secret one the config's mark.
    pub fn matches_applied_digest(&self, item: &DesiredObject, recorded: &str) -> bool {
        recorded == self.applied_digest(item) || (item.from_secret && recorded == self.applied_digests.of_config)
    }

    /// Whether any manifest is secret, so that a snapshot of them must be a Secret.
    pub fn has_secret_manifest(&self) -> bool {
        self.objects.iter().any(|item| item.role().is_none() && item.is_secret())
    }

    /// Returns the size of the manifests as JSON.
    pub fn bytes(&self) -> usize {
        self.objects.iter().map(|item| if let Intent::Apply(json) = &item.intent { json.text().len() } else { 0 }).sum()
    }

    pub fn provided_kind(&self, item: &DesiredObject) -> Option<&ProvidedKind> {
        self.provided_kinds.iter().find(|kind| kind.api_version == *item.api_version && kind.kind == *item.key.of.kind)
    }
}

impl ProvidedKind {
    fn by(manifest: &Value) -> Vec<Self> {
        let spec = &manifest["spec"];
        let versions = spec["versions"].as_array().filter(|_| manifest["kind"] == "CustomResourceDefinition");
        let provide = |version: &Value| {
            Some(Self {
                api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?),
                kind: spec["names"]["kind"].as_str()?.to_owned(),
                plural: spec["names"]["plural"].as_str()?.to_owned(),
                namespaced: spec["scope"] != "Cluster",
            })
        };
        versions.into_iter().flatten().filter(|version| version["served"] == true).filter_map(provide).collect()
    }
}
