//! What one version of a config asks for, validated as far as that is possible without the cluster.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{
    desired_object::{DesiredObject, Intent, link_settings_to_workloads, mark_names_of_hooks_and_ordinary_objects},
    extras::Extras,
    identity::Identity,
    pacing::progress_deadline,
    static_pods,
    wait::WaitTarget,
    windows,
};
use crate::{
    api::{HookEvent, Json, Role, Spec, Target},
    compare::IgnoreRules,
    convert::marks,
    manifest::{
        Document, KnownTexts,
        flatten::{FlattenedDocuments, HookWarning, flatten_documents},
        hook::name_unnamed_hook,
        secret_fields::has_secret_name,
        sources::MAX_OBJECTS,
    },
    model::{ObjectKey, chart::ChartState, hash::digest, provenance::Provenance},
    readiness::CompiledRule,
};

/// The advice for a config that is too large.
pub(super) const SPLIT_ADVICE: &str =
    "split it, and list each object in its new config first: one that no config lists is pruned";

/// What the inventory stores for a secret manifest in place of its digest. These identify where the manifest came from,
/// and reveal nothing of its values.
#[derive(Clone, Default)]
pub struct AppliedDigests {
    /// This changes with the spec and with any source.
    pub of_config: String,
    /// This changes only with the Secrets among the sources.
    pub of_secrets: String,
}

/// A kind that a CRD among the manifests will serve.
pub struct ProvidedKind {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

/// The objects, waits and rules of one version of a config.
#[derive(Default)]
pub struct Desired {
    pub applied_digests: AppliedDigests,
    pub identity: Identity,
    pub provenance: Provenance,
    /// The namespace of the manifests that name none.
    pub namespace: String,
    pub objects: Vec<DesiredObject>,
    pub extras: Extras,
    /// The spec to enforce this under, if it is from a snapshot that brings its own extras or rules.
    pub own_spec: Option<Box<Spec>>,
    /// Describes the generated fields of each object that has any, for its message.
    pub generated: BTreeMap<ObjectKey, String>,
    /// The state of each chart among the sources.
    pub charts: Vec<Arc<ChartState>>,
    pub waits: Vec<WaitTarget>,
    /// The waves of the `waitFor` entries that are invalid. Those waves never finish.
    pub broken_waves: Vec<i32>,
    pub provided_kinds: Vec<ProvidedKind>,
    /// The errors that belong to no single object. They stall the config and stop pruning.
    pub problems: Vec<String>,
    /// Whether some document is not a manifest. The first of `problems` then says which.
    pub lacks_a_manifest: bool,
    /// Each warning is an Event's reason and its message.
    pub warnings: Vec<(&'static str, String)>,
    ignore: Vec<(Target, Result<IgnoreRules, String>)>,
    readiness: Vec<(Target, Result<CompiledRule, String>)>,
}

impl Desired {
    /// `loaded` holds the documents of `resourcesFrom`. An error means that nothing of the config may be applied.
    pub fn new(
        spec: &Spec,
        config_namespace: &str,
        loaded: impl IntoIterator<Item = Document>,
        applied_digests: AppliedDigests,
    ) -> Result<Self, String> {
        Self::sharing(spec, config_namespace, loaded, &KnownTexts::default())
            .map(|desired| desired.with_applied_digests(applied_digests))
    }

    /// Does the same as [`Self::new`] with no copy of a text that is known. The caller must set the applied digests.
    pub fn sharing(
        spec: &Spec,
        config_namespace: &str,
        loaded: impl IntoIterator<Item = Document>,
        known: &KnownTexts,
    ) -> Result<Self, String> {
        let desired = Self::of_spec(spec, config_namespace, loaded, known);
        match desired.objects.len() {
            ..=MAX_OBJECTS => Ok(desired),
            count => Err(format!("it lists {count} objects, and the limit is {MAX_OBJECTS}; {SPLIT_ADVICE}")),
        }
    }

    /// Does the same as [`Self::new`] without the limit on objects, for manifests that need not fit into one config.
    pub fn unbounded(spec: &Spec, config_namespace: &str, loaded: impl IntoIterator<Item = Document>) -> Self {
        Self::of_spec(spec, config_namespace, loaded, &KnownTexts::default())
    }

    fn of_spec(
        spec: &Spec,
        config_namespace: &str,
        loaded: impl IntoIterator<Item = Document>,
        known: &KnownTexts,
    ) -> Self {
        let namespace = spec.target_namespace.as_deref().unwrap_or(config_namespace);
        let desired = Self::build(spec, namespace, namespace, &spec.resources, loaded, known);
        Self { provenance: Provenance::of(spec, config_namespace), ..desired }
    }

    /// Uses an earlier revision's manifests in place of the spec's own. They keep the namespace that they had then.
    pub fn restored(
        spec: &Spec,
        config_namespace: &str,
        manifests_namespace: &str,
        manifests: impl IntoIterator<Item = Document>,
        applied_digests: AppliedDigests,
    ) -> Self {
        let namespace = spec.target_namespace.as_deref().unwrap_or(config_namespace);
        Self::build(spec, namespace, manifests_namespace, &[], manifests, &KnownTexts::default())
            .with_applied_digests(applied_digests)
    }

    /// Sets the applied digests, and computes the identity, which depends on them.
    pub fn with_applied_digests(mut self, applied_digests: AppliedDigests) -> Self {
        self.applied_digests = applied_digests;
        let others = [self.namespace.as_str(), &self.extras.static_pods_text()];
        let of_manifests = Identity::of(&self.objects, |object| self.applied_digest(object));
        self.identity = of_manifests.with_extras(&self.objects, &others, &self.applied_digests.of_config);
        self
    }

    fn build(
        spec: &Spec,
        namespace: &str,
        manifests_namespace: &str,
        inline: &[Json],
        loaded: impl IntoIterator<Item = Document>,
        known: &KnownTexts,
    ) -> Self {
        let mut desired =
            Self { namespace: manifests_namespace.to_owned(), extras: Extras::of(spec, namespace), ..Self::default() };
        desired.add_documents(spec, inline, loaded, known);
        link_settings_to_workloads(&mut desired.objects);
        mark_names_of_hooks_and_ordinary_objects(&mut desired.objects);
        desired.add_patches(spec, namespace);
        for (index, absent) in spec.absent.iter().enumerate() {
            let object = DesiredObject::from_target(&absent.target, namespace, Intent::Absent { force: absent.force });
            desired.add(&format!("absent[{index}]"), object);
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
        desired.problems.extend(namespace_error(spec));
        desired.problems.extend(windows::validation_error(&spec.windows));
        desired
    }

    fn add(&mut self, origin: &str, object: Result<DesiredObject, String>) {
        match object {
            Ok(object) => self.objects.push(DesiredObject { listed_at: origin.into(), ..object }),
            Err(error) => self.problems.push(format!("{origin}: {error}")),
        }
    }

    /// Adds the documents one at a time, since parsed manifests are large.
    fn add_documents(
        &mut self,
        spec: &Spec,
        resources: &[Json],
        loaded: impl IntoIterator<Item = Document>,
        known: &KnownTexts,
    ) {
        for (index, json) in resources.iter().enumerate() {
            let origin = format!("resources[{index}]");
            match json.parse() {
                Ok(value) => {
                    self.add_document(spec, Document { origin, value, from_secret: false, secret_fields: None })
                }
                Err(_) => self.problems.push(format!("{origin}: it is nested too deeply")),
            }
        }
        let describe = |object: &DesiredObject| {
            let ObjectKey { of, name, .. } = &object.key;
            if object.holds_secret { format!("inside {} {name}", of.kind) } else { name.to_string() }
        };
        let secrets: Vec<_> = self.objects.iter().filter(|object| object.is_secret()).map(describe).collect();
        if !secrets.is_empty() {
            let advice =
                "whoever can read this config can read it. Load it with resourcesFrom, as `desiredconfig pack` does";
            self.warnings.insert(0, ("InlineSecret", format!("Secret {} is inline, so {advice}", secrets.join(", "))));
        }
        for document in loaded {
            let count_before = self.objects.len();
            self.add_document(spec, document);
            for object in &mut self.objects[count_before..] {
                if let Intent::Apply(json) = &mut object.intent {
                    known.share(json);
                }
            }
        }
        if let Some(object) = self.objects.iter().find(|object| has_secret_name(&object.secret_fields)) {
            let subject = format!("the name or namespace of the {} at {}", object.key.of.kind, object.listed_at);
            let message =
                format!("{subject} is made from a secret input, and whoever can read this config can read it");
            self.warnings.push(("SecretName", message));
        }
        self.lacks_a_manifest = !self.problems.is_empty();
    }

    fn add_document(&mut self, spec: &Spec, document: Document) {
        let FlattenedDocuments { documents, mut warnings } = flatten_documents([document]);
        if !spec.runs_hooks() {
            warnings.extend(documents.iter().filter_map(|document| HookWarning::with_hooks_off(&document.value)));
        }
        self.warnings.extend(warnings.iter().map(|warning| ("HelmHook", warning.to_string())));
        for mut document in documents {
            let kind = document.value["kind"].clone();
            name_unnamed_hook(&mut document.value, |name| {
                self.objects.iter().any(|object| kind == *object.key.of.kind && &*object.key.name == name)
            });
            self.provided_kinds.extend(ProvidedKind::from_manifest(&document.value));
            if let Some((target, paths)) = marks::fields_set_only_on_creation(&document.value, &self.namespace, spec) {
                self.ignore.push((target, Ok(IgnoreRules { paths, managers: Vec::new() })));
            }
            let origin = document.origin.clone();
            self.add(&origin, DesiredObject::from_manifest(document, &self.namespace, spec));
        }
    }

    /// Adds one object for each target. It holds all patches of that target, in their order.
    fn add_patches(&mut self, spec: &Spec, namespace: &str) {
        for (index, patch) in spec.patches.iter().enumerate() {
            let origin = format!("patches[{index}]");
            let object = match DesiredObject::from_target(&patch.target, namespace, Intent::Patch(vec![patch.clone()]))
            {
                Ok(object) => object,
                Err(error) => {
                    self.add(&origin, Err(error));
                    continue;
                }
            };
            // A patch has only maps with string keys, so it always serializes.
            let text = serde_json::to_string(patch).unwrap_or_default();
            match self.objects.iter_mut().find(|known| known.key == object.key) {
                Some(DesiredObject {
                    intent: Intent::Patch(patches), digest: combined, holds_secret, secrecy, ..
                }) => {
                    *holds_secret |= object.holds_secret;
                    *secrecy = secrecy.or(object.secrecy);
                    patches.push(patch.clone());
                    *combined = digest(&[combined, &text]);
                }
                _ => self.add(&origin, Ok(DesiredObject { digest: digest(&[&text]), ..object })),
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

    /// Returns all `ignore` rules for the object. A rule that does not parse is an error, which keeps the object from
    /// being written, since the rule may protect one of its fields.
    pub fn ignore(&self, key: &ObjectKey) -> Result<IgnoreRules, String> {
        let mut all = IgnoreRules::default();
        for (_, rule) in self.ignore.iter().filter(|(target, _)| key.matches(target)) {
            let rule = rule.clone()?;
            all.paths.extend(rule.paths);
            all.managers.extend(rule.managers);
        }
        Ok(all)
    }

    /// Returns the first readiness rule that matches the object.
    pub fn rule(&self, key: &ObjectKey) -> Result<Option<&CompiledRule>, String> {
        let found = self.readiness.iter().find(|(target, _)| key.matches(target));
        found.map(|(_, rule)| rule.as_ref().map_err(String::clone)).transpose()
    }

    /// Returns what the inventory stores in `applied` once the object has been applied.
    pub fn applied_digest<'a>(&'a self, object: &'a DesiredObject) -> &'a str {
        match object.intent {
            _ if object.from_secret => &self.applied_digests.of_secrets,
            Intent::Apply(_) | Intent::Patch(_) if object.is_secret() => &self.applied_digests.of_config,
            _ => &object.digest,
        }
    }

    /// Returns whether `recorded` says that this version of the object has been applied. The first release stored the
    /// config's digest for every secret manifest, and the first two stored the manifest's own for one that only has a
    /// Secret inside. Those count too.
    pub fn matches_applied_digest(&self, object: &DesiredObject, recorded: &str) -> bool {
        recorded == self.applied_digest(object)
            || (object.from_secret && recorded == self.applied_digests.of_config)
            || (object.holds_secret && recorded == object.digest)
    }

    pub fn has_hooks_for(&self, event: HookEvent) -> bool {
        self.objects.iter().any(|object| object.runs_at(event))
    }

    /// Whether a snapshot of the manifests must be a Secret, which the `view` role cannot read.
    pub fn needs_secret_snapshot(&self) -> bool {
        self.provenance.used_credential
            || self.charts.iter().any(|chart| chart.is_secret())
            || self.objects.iter().any(|object| object.role() != Some(Role::Absent) && object.is_secret())
            || self.extras.patches.iter().any(|patch| patch.target.kind == "Secret")
    }

    /// Returns the size of the manifests as JSON.
    pub fn bytes(&self) -> usize {
        self.objects
            .iter()
            .map(|object| if let Intent::Apply(json) = &object.intent { json.text().len() } else { 0 })
            .sum()
    }

    /// Returns the object's kind if a CRD among the manifests defines it.
    pub fn provided_kind(&self, object: &DesiredObject) -> Option<&ProvidedKind> {
        self.provided_kinds
            .iter()
            .find(|kind| kind.api_version == *object.api_version && kind.kind == *object.key.of.kind)
    }
}

/// Returns why `createNamespace` cannot have its effect in this spec.
fn namespace_error(spec: &Spec) -> Option<String> {
    let is_absent =
        |name: &String| spec.absent.iter().any(|it| it.target.kind == "Namespace" && it.target.name == *name);
    match &spec.target_namespace {
        _ if !spec.create_namespace => None,
        None => Some("createNamespace needs targetNamespace, which names the namespace".to_owned()),
        Some(name) => is_absent(name).then(|| format!("createNamespace would create {name}, which absent lists")),
    }
}

impl ProvidedKind {
    /// Returns a kind for each version that the manifest serves, if it is a CRD.
    fn from_manifest(manifest: &Value) -> Vec<Self> {
        if manifest["kind"] != "CustomResourceDefinition" {
            return Vec::new();
        }
        let spec = &manifest["spec"];
        let versions = spec["versions"].as_array();
        let kind_in_version = |version: &Value| {
            Some(Self {
                api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?),
                kind: spec["names"]["kind"].as_str()?.to_owned(),
                plural: spec["names"]["plural"].as_str()?.to_owned(),
                namespaced: spec["scope"] != "Cluster",
            })
        };
        versions.into_iter().flatten().filter(|version| version["served"] == true).filter_map(kind_in_version).collect()
    }
}
