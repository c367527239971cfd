//! The loader's step for a source with `convert`: replaces the two tools' objects among its manifests.
//!
//! An object that cannot be converted still has a config among the result, marked as invalid, so that its child is neither
//! changed nor pruned. Each of Flux's sources is replaced by a ConfigMap, in which the other configs of the tree find it.

mod asking;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use super::{
    context::Context,
    failure::Cause,
    flux,
    itself::{first_difference, has_same_path, has_same_remote},
    name::{Class, ObjectName, classify},
    need::{Answers, Need},
    object::{Converted, without_spec},
    secret_values::{SecretValues, first_secret_field},
    stored_source::{config_map, stored_form},
};
use crate::{
    api::{ConvertedTree, Occasion, Policy, Source, Spec, Tool, names},
    compare::SecretFields,
    manifest::{CompactDocument, Document, flatten::flatten_documents, secret_fields::has_secret_name},
    model::{
        ConfigId,
        keep::is_kept,
        live::{annotate, annotation},
    },
};

/// How many skipped objects a warning names.
const MAX_NAMED: usize = 10;

#[derive(Default)]
pub struct Conversion {
    /// All that was asked. The result counts only once each of these has an answer.
    pub needs: BTreeSet<Need>,
    /// Each warning is an Event's reason and its message.
    pub warnings: Vec<(&'static str, String)>,
}

struct Converter<'a> {
    id: &'a ConfigId,
    spec: &'a Spec,
    answers: &'a Answers,
    /// Those among the config's own manifests, and those that have been found elsewhere.
    sources: BTreeMap<ObjectName, Value>,
    listed_names: HashSet<String>,
    result: Conversion,
}

/// `sources` has the manifests of each entry of `resourcesFrom` with `convert`. No error quotes a value.
pub fn convert_documents(
    id: &ConfigId,
    spec: &Spec,
    answers: &Answers,
    sources: Vec<(&Source, &mut Vec<CompactDocument>)>,
) -> Result<Conversion, String> {
    let listed_names = sources.iter().flat_map(|(_, documents)| names_of_secret_manifests(documents)).collect();
    let mut converter =
        Converter { id, spec, answers, sources: BTreeMap::new(), listed_names, result: Conversion::default() };
    let mut pending = Vec::new();
    for (source, documents) in sources {
        let objects = converter.take_objects(documents)?;
        pending.push((source, documents, objects));
    }
    for (source, documents, objects) in pending {
        let tree = converter.tree_of(source, documents);
        documents.extend(converter.replace(source, tree, objects).into_iter().map(CompactDocument::from));
    }
    Ok(converter.result)
}

impl<'a> Converter<'a> {
    fn default_namespace(&self) -> &'a str {
        self.spec.target_namespace.as_deref().unwrap_or(&self.id.namespace)
    }

    /// Takes the two tools' objects out of the documents, and notes the sources among them.
    fn take_objects(&mut self, documents: &mut Vec<CompactDocument>) -> Result<Vec<(ObjectName, Document)>, String> {
        let mut objects = Vec::new();
        let mut skipped = Vec::new();
        for compact in std::mem::take(documents) {
            let may_be_theirs = [".fluxcd.io/v", "argoproj.io/v"].iter().any(|it| compact.json.text().contains(it));
            let items = may_be_theirs.then(|| flatten_documents([Document::from(compact.clone())]).documents);
            let Some(items) = items.filter(|items| items.iter().any(|item| classify(&item.value) != Class::Other))
            else {
                documents.push(compact);
                continue;
            };
            for document in items {
                let name = ObjectName::of(&document.value, self.default_namespace());
                match classify(&document.value) {
                    Class::Other => documents.push(document.into()),
                    _ if document.secret_fields.as_ref().is_some_and(has_secret_name) => {
                        return Err(format!(
                            "the name of the {} at {} is made from a secret input",
                            name.kind, document.origin
                        ));
                    }
                    _ if !name.is_valid() => {
                        return Err(format!("the {} at {} has no valid name or namespace", name.kind, document.origin));
                    }
                    Class::Skipped => skipped.push(name.to_string()),
                    Class::Source => {
                        let secret_field = first_secret_field(&document, None, &self.listed_names);
                        let value = stored_form(&document.value, &name, secret_field);
                        self.sources.insert(name.clone(), value.clone());
                        objects.push((name, derived(&document, value)));
                    }
                    Class::Config | Class::Set => objects.push((name, document)),
                }
            }
        }
        if !skipped.is_empty() {
            let more = if skipped.len() > MAX_NAMED {
                format!(" and {} more", skipped.len() - MAX_NAMED)
            } else {
                String::new()
            };
            skipped.truncate(MAX_NAMED);
            let message =
                format!("convert has skipped {}{more}, which only Flux or Argo CD would act on", skipped.join(", "));
            self.result.warnings.push(("Skipped", message));
        }
        Ok(objects)
    }

    fn replace(
        &mut self,
        source: &Source,
        mut tree: ConvertedTree,
        objects: Vec<(ObjectName, Document)>,
    ) -> Vec<Document> {
        let (sources, mut objects): (Vec<_>, Vec<_>) =
            objects.into_iter().partition(|(_, document)| classify(&document.value) == Class::Source);
        let is_root = tree.ancestors.len() == 1;
        let is_hand_written = source.tree.as_ref().is_none_or(|tree| tree.ancestors.is_empty());
        for (name, document) in &objects {
            let place = self.context(&tree).place_of(&document.value, name);
            tree.configs.insert(name.path(), format!("{}/{}", place.namespace, place.name));
        }
        // A config cannot manage itself or one above it.
        objects.retain(|(name, document)| {
            let is_above = tree.ancestors.contains(&name.path());
            if !is_above && (!is_hand_written || source.helm.is_some() || !has_same_path(&document.value, source)) {
                return true;
            }
            let Ok(Converted { manifest, .. }) = self.convert(&document.value, &tree) else { return !is_above };
            let converted = &manifest["spec"]["resourcesFrom"][0];
            if !is_above && !has_same_remote(converted, source) {
                return true;
            }
            if is_root && let Some(field) = first_difference(converted, source, is_above) {
                let message = format!(
                    "{name} stands for this config, which differs from it in {field}; edit the config to match"
                );
                self.result.warnings.push(("Skipped", message));
            }
            if !is_above {
                tree.ancestors.push(name.path());
            }
            false
        });

        let mut replaced = Vec::new();
        let mut tenants = BTreeSet::new();
        // A source may be on its way from another config of the tree, unless this is the only one.
        let mut has_relatives = !is_root;
        let mut results = Vec::new();
        for (name, mut document) in objects {
            let (secret_values, result) = match SecretValues::take(&mut document, &self.listed_names) {
                Ok(secret_values) => (secret_values, self.convert_child(&document.value, &tree)),
                Err(failure) => (None, Err(failure)),
            };
            has_relatives |= result.is_ok();
            results.push((name, document, secret_values.filter(|_| result.is_ok()), result));
        }
        for (name, document, secret_values, result) in results {
            let mut manifest = match result {
                Ok(Converted { manifest, warnings }) => {
                    self.result.warnings.extend(warnings.iter().map(|why| ("Converted", format!("{name}: {why}"))));
                    manifest
                }
                Err(failure) => {
                    let may_arrive = has_relatives && matches!(failure.cause, Cause::MissingSource(_));
                    let mark = if may_arrive { names::AWAITS_SOURCE } else { names::UNCONVERTED };
                    let mut manifest = without_spec(&document.value, &self.context(&tree));
                    annotate(&mut manifest, mark, Some(format!("{name} cannot be converted: {failure}")));
                    manifest
                }
            };
            inherit_interval(&mut manifest, source);
            if !is_root {
                self.delete_with_parent(&mut manifest);
            }
            tenants.extend(manifest["metadata"]["namespace"].as_str().map(str::to_owned));
            if let Some(values) = secret_values {
                let (origin, value) = (document.origin.clone(), values.into_secret(&mut manifest));
                replaced.push(Document { origin, value, from_secret: true, secret_fields: None });
            }
            replaced.push(derived(&document, manifest));
        }
        for (name, document) in sources {
            let for_tenant = tenants.get(&name.namespace).filter(|namespace| **namespace != *self.id.namespace);
            for namespace in std::iter::once(&*self.id.namespace).chain(for_tenant.map(String::as_str)) {
                let provided = flux::provided_by(&document.value, &name).into_iter();
                let config_maps = provided.map(|provided| config_map(&document.value, &provided, namespace));
                replaced.extend(config_maps.map(|manifest| derived(&document, manifest)));
            }
        }
        replaced
    }

    /// `others` are the source's manifests that are not converted.
    fn tree_of(&mut self, source: &Source, others: &[CompactDocument]) -> ConvertedTree {
        let mut tree = source.tree.clone().unwrap_or_default();
        if tree.default_service_account.is_none()
            && let Some(account) = others.iter().find_map(flux::default_service_account)
        {
            let message = format!(
                "Flux's own manifests have an object with no serviceAccountName act as {account}, and so does convert; \
                 set tree.defaultServiceAccount to that before you remove them"
            );
            self.result.warnings.push(("Converted", message));
            tree.default_service_account = Some(account);
        }
        if tree.ancestors.is_empty() {
            tree.ancestors.push(ObjectName::new(names::KIND, &self.id.namespace, &self.id.name).path());
        }
        if tree.ancestors.len() == 1 && tree.decryption.is_none() {
            tree.decryption = source.decryption.as_ref().map(|decryption| decryption.secret_ref.clone());
        }
        if tree.ancestors.len() == 1 && tree.undefined.is_none() {
            tree.undefined = source.substitute.as_ref().and_then(|substitute| substitute.undefined);
        }
        if let Some(keys) = &mut tree.decryption {
            keys.namespace.get_or_insert_with(|| self.id.namespace.to_string());
        }
        // An Application names no credential. As with a repository of values, that of the source serves on its server.
        if let Some((git, secret)) = source.git.as_ref().zip(source.secret_ref.as_ref())
            && source.read_as.as_ref().is_none_or(|read_as| read_as.application.is_some())
        {
            tree.credentials.entry(server_of(&git.url)).or_insert_with(|| secret.clone());
        }
        tree
    }

    fn context<'b>(&'b self, tree: &'b ConvertedTree) -> Context<'b> {
        Context {
            namespace: &self.id.namespace,
            service_account: self.spec.service_account_name.as_deref(),
            default_namespace: self.default_namespace(),
            sources: &self.sources,
            tree,
        }
    }

    /// A config outlasts its parent by default. Below the root it does not, since neither tool would leave it.
    fn delete_with_parent(&self, manifest: &mut Value) {
        let orphans = [self.spec.prune_policy, self.spec.deletion_policy].contains(&Policy::Orphan);
        let is_marked = [Occasion::Prune, Occasion::Deletion].into_iter().any(|occasion| is_kept(manifest, occasion));
        if !orphans && !is_marked && annotation(manifest, names::PRUNE).is_none() {
            annotate(manifest, names::PRUNE, Some("delete".to_owned()));
        }
    }
}

/// An Application has no interval of its own. Flux's sources always have one, and it says nothing of other remotes.
fn inherit_interval(manifest: &mut Value, parent: &Source) {
    let Some(interval) = parent.interval.as_deref().filter(|_| !parent.is_read_as(Tool::Flux)) else { return };
    for list in ["/spec/resourcesFrom", "/spec/template/spec/resourcesFrom", "/spec/generators"] {
        let entries = manifest.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter(|entry| entry["git"].is_object() && entry["interval"].is_null()) {
            entry["interval"] = interval.into();
        }
    }
}

/// Whatever was secret in the original has been taken out or refused.
fn derived(original: &Document, value: Value) -> Document {
    Document { origin: original.origin.clone(), value, from_secret: false, secret_fields: None }
}

/// Returns the names of the manifests that have secret parts.
fn names_of_secret_manifests(documents: &[CompactDocument]) -> impl Iterator<Item = String> {
    let secret = documents.iter().filter(|it| it.from_secret && it.secret_fields != Some(SecretFields::Nothing));
    secret.filter_map(|document| Some(document.json.parse().ok()?["metadata"]["name"].as_str()?.to_owned()))
}

/// Returns a URL up to its path, without a user or password unless it is SSH's short form.
fn server_of(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.split(':').next().unwrap_or(url).to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    let server = if scheme == "ssh" && !authority.contains(':') {
        authority
    } else {
        authority.rsplit('@').next().unwrap_or(authority)
    };
    format!("{scheme}://{server}")
}
