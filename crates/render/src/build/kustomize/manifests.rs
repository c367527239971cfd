//! Takes manifests through kustomize that it would refuse as they are: those with only a `generateName`, and several
//! with one name, such as a chart's hook and its ordinary twin.
//!
//! Objects of one name go through in separate rounds. Every round has one object of each name, so that each patch finds
//! its target every time.

use std::collections::HashMap;

use desiredconfig_core::manifest::{
    Document,
    prepare::resembles_a_manifest,
    read::{self, ParseBudget},
    sources::MAX_OBJECTS,
    yaml,
};
use serde_json::Value;

use super::edit::set_metadata_entry;
use crate::{build::parse::documents, error::RenderError, protocol::OutputFile};

/// kustomize keeps an annotation with this prefix even through a JSON patch that replaces all of them.
const POSITION_ANNOTATION: &str = "internal.config.kubernetes.io/desiredconfig-position";
/// Each round is a run of kustomize.
const MAX_ROUNDS: usize = 20;

#[derive(Default)]
pub struct Manifests {
    texts: Vec<String>,
    slots: Vec<Slot>,
    /// The positions of the objects of each name.
    namesakes: Vec<Vec<usize>>,
}

/// How the object at one position comes back.
#[derive(Clone)]
pub struct Slot {
    round: usize,
    /// The object has only a `generateName`. It goes by that as its name, less this punctuation at the end.
    generated_name_end: Option<String>,
}

impl Manifests {
    /// With `has_one_namespace`, kustomize will move all objects into the same namespace.
    pub fn parse<'a>(
        files: impl Iterator<Item = &'a OutputFile>,
        has_one_namespace: bool,
    ) -> Result<Self, RenderError> {
        let mut manifests = Self::default();
        let mut groups = HashMap::new();
        let mut budget = ParseBudget::for_objects(MAX_OBJECTS);
        for file in files {
            let found = read::compact_documents(file.text.as_bytes(), &file.name, false, &mut budget)
                .map_err(|error| RenderError::permanent(error.to_string()))?;
            let found = || found.iter().cloned().map(Document::from);
            if file.is_discovered && !found().any(|document| resembles_a_manifest(&document.value)) {
                continue;
            }
            for Document { origin, mut value, .. } in found().filter(|document| !is_empty_list(&document.value)) {
                let generated_name_end = name_after_generate_name(&mut value);
                let Some(id) = id_of(&value, has_one_namespace) else {
                    return Err(RenderError::permanent(format!("{origin}: it needs a kind and a metadata.name")));
                };
                let group = *groups.entry(id).or_insert(manifests.namesakes.len());
                manifests.add(value, group, generated_name_end).map_err(|error| error.context(origin))?;
            }
        }
        Ok(manifests)
    }

    fn add(&mut self, mut object: Value, group: usize, generated_name_end: Option<String>) -> Result<(), RenderError> {
        if group == self.namesakes.len() {
            self.namesakes.push(Vec::new());
        }
        let (position, round) = (self.texts.len(), self.namesakes[group].len());
        if round == MAX_ROUNDS {
            return Err(RenderError::permanent(format!(
                "more than {MAX_ROUNDS} objects have this kind and name, which is the limit with kustomize"
            )));
        }
        set_metadata_entry(&mut object, "annotations", POSITION_ANNOTATION, &position.to_string());
        self.namesakes[group].push(position);
        self.texts.push(yaml::to_string(&object));
        self.slots.push(Slot { round, generated_name_end });
        Ok(())
    }

    pub fn rounds(&self) -> usize {
        self.namesakes.iter().map(Vec::len).max().unwrap_or(1)
    }

    pub fn input(&self, round: usize) -> String {
        let positions = self.namesakes.iter().filter_map(|positions| positions.get(round).or(positions.first()));
        positions.map(|position| self.texts[*position].as_str()).collect::<Vec<_>>().join("---\n")
    }

    pub fn slots(&self) -> Vec<Slot> {
        self.slots.clone()
    }
}

/// Joins what kustomize has printed in each round, in the order of the input and with new objects last.
pub fn merge(slots: &[Slot], outputs: &[String], name: &str) -> Result<String, RenderError> {
    let mut known = Vec::new();
    let mut new = Vec::new();
    for (round, output) in outputs.iter().enumerate() {
        let mut new_in_round = Vec::new();
        for mut object in documents(output.as_bytes(), name)? {
            match take_position(&mut object).and_then(|position| Some((position, slots.get(position)?))) {
                Some((position, slot)) if slot.round == round => {
                    if let Some(end) = &slot.generated_name_end {
                        restore_generate_name(&mut object, end);
                    }
                    known.push((position, yaml::to_string(&object)));
                }
                Some(_) => {}
                None => new_in_round.push(yaml::to_string(&object)),
            }
        }
        if round == 0 {
            new = new_in_round;
        } else if new_in_round != new {
            return Err(RenderError::permanent(format!(
                "kustomize cannot build {name}: a patch replaces the whole metadata of an object whose name is repeated"
            )));
        }
    }
    known.sort_by_key(|(position, _)| *position);
    Ok(known.into_iter().map(|(_, text)| text).chain(new).collect::<Vec<_>>().join("---\n"))
}

fn is_empty_list(object: &Value) -> bool {
    let is_list = object["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
    is_list && object["metadata"]["name"].is_null() && object["items"].as_array().is_none_or(Vec::is_empty)
}

/// Returns what kustomize tells objects apart by.
fn id_of(object: &Value, has_one_namespace: bool) -> Option<[String; 4]> {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().filter(|name| !has_one_namespace && *name != "default");
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    let id = [api_version, object["kind"].as_str()?, namespace.unwrap_or_default(), metadata["name"].as_str()?];
    Some(id.map(str::to_owned))
}

fn name_after_generate_name(object: &mut Value) -> Option<String> {
    let metadata = object.get_mut("metadata").filter(|metadata| metadata["name"].is_null())?;
    let prefix = metadata["generateName"].as_str()?.to_owned();
    let (name, end) = prefix.split_at(prefix.trim_end_matches(['-', '.']).len());
    metadata["name"] = name.into();
    Some(end.to_owned())
}

fn restore_generate_name(object: &mut Value, end: &str) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut)
        && let Some(Value::String(name)) = metadata.remove("name")
    {
        metadata.insert("generateName".to_owned(), format!("{name}{end}").into());
    }
}

fn take_position(object: &mut Value) -> Option<usize> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let position = annotations.remove(POSITION_ANNOTATION)?;
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    position.as_str()?.parse().ok()
}
