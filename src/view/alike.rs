//! The changes of a set's configs, each distinct one once.

use std::collections::{BTreeMap, HashMap};

use desiredconfig_core::{
    api::{Drift, names},
    model::Verb,
};

use super::{
    diff::{ObjectReport, Report},
    field_diff::{DiffLine, field_lines, manifest_lines},
    heading::Heading,
};
use crate::preview::ManifestText;

/// Changes of one object that the same configs have.
pub struct Alike<'a> {
    pub heading: Heading,
    pub verb: Option<&'a Verb>,
    /// The names of those configs.
    configs: Vec<&'a str>,
    message: Option<&'a str>,
    drift: Vec<&'a Drift>,
    /// Each distinct manifest, with the configs that have it.
    manifests: Vec<(&'a ManifestText, Vec<&'a str>)>,
}

impl Alike<'_> {
    /// Returns the lines below the heading. Of several new manifests only the first is shown whole.
    pub fn lines(&self) -> Vec<DiffLine> {
        let count = if self.configs.len() == 1 { String::new() } else { format!("{} configs: ", self.configs.len()) };
        let mut lines = vec![DiffLine::message(&format!("in {count}{}", self.configs.join(", ")))];
        lines.extend(self.message.map(DiffLine::message));
        lines.extend(self.drift.iter().copied().flat_map(field_lines));
        let mut first = None;
        for (ManifestText { manifest, previous_manifest }, configs) in &self.manifests {
            let base = first.filter(|_| previous_manifest.is_none());
            if self.manifests.len() > 1 {
                let compared = if base.is_some() { ", compared with the first" } else { "" };
                lines.push(DiffLine::message(&format!("the manifest in {}{compared}:", configs.join(", "))));
            }
            lines.extend(manifest_lines(previous_manifest.as_deref().or(base), manifest.as_deref()));
            first = first.or(manifest.as_deref());
        }
        lines
    }
}

/// One thing that an object has in common with its counterparts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Change<'a> {
    /// What becomes of the object as a whole.
    Whole {
        message: &'a str,
    },
    Field {
        path: &'a str,
        live: Option<&'a str>,
        desired: Option<&'a str>,
        manager: Option<&'a str>,
    },
}

/// The objects that have one change, by their positions.
struct Holders<'a> {
    drift: Option<&'a Drift>,
    objects: Vec<usize>,
}

/// Compares objects of one kind and name, in whatever namespace and cluster, field by field. A set's own
/// objects are the configs, which are compared whatever their names.
pub fn alike<'a>(report: &'a Report) -> Vec<Alike<'a>> {
    let objects = &report.objects;
    let is_config = |object: &ObjectReport| object.config.as_ref().is_some_and(|id| report.sets.contains(id));
    let mut holders = Vec::new();
    let mut positions = HashMap::new();
    for (index, object) in objects.iter().enumerate() {
        let name = if is_config(object) { "" } else { &object.name };
        let Some(heading) = Heading::named(object, &object.kind) else { continue };
        let whole = (object.drift.is_empty() || !object.message.is_empty())
            .then_some((Change::Whole { message: &object.message }, None));
        // The marks that a set keeps its rollout by say nothing that a config's other fields do not.
        let marks = [names::SET_CONTENT, names::SET_HOLD];
        let is_mark = |drift: &Drift| is_config(object) && marks.iter().any(|mark| drift.path.contains(mark));
        let has_more = !object.drift.iter().all(is_mark);
        let fields = object.drift.iter().filter(|drift| !(has_more && is_mark(drift))).map(|drift| {
            let Drift { path, live, desired, manager } = drift;
            let change =
                Change::Field { path, live: live.as_deref(), desired: desired.as_deref(), manager: manager.as_deref() };
            (change, Some(drift))
        });
        for (change, drift) in whole.into_iter().chain(fields) {
            let position = *positions.entry((heading.title.clone(), name, change)).or_insert(holders.len());
            if position == holders.len() {
                holders.push(Holders { drift, objects: Vec::new() });
            }
            holders[position].objects.push(index);
        }
    }

    let mut blocks = BTreeMap::<_, Vec<_>>::new();
    for Holders { drift, objects } in holders {
        blocks.entry(objects).or_default().push(drift);
    }
    let block = |(members, changes): (Vec<usize>, Vec<Option<&'a Drift>>)| {
        let members: Vec<&'a ObjectReport> = members.iter().map(|index| &objects[*index]).collect();
        let first = *members.first()?;
        let heading = if is_config(first) {
            Heading::named(first, names::KIND)
        } else if members.iter().all(|object| object.namespace == first.namespace) {
            Heading::of(first)
        } else {
            Heading::named(first, &format!("{} {}", first.kind, first.name))
        };
        let config = |object: &&'a ObjectReport| match object.config.as_deref() {
            Some(id) if !is_config(object) => id.rsplit('/').next().unwrap_or(id),
            Some(_) => object.name.as_str(),
            None => "the plain manifests",
        };
        let mut configs: Vec<_> = members.iter().map(config).collect();
        configs.sort_unstable();
        configs.dedup();
        let is_whole = changes.iter().any(Option::is_none);
        let message = (is_whole && !first.message.is_empty()).then_some(first.message.as_str());
        let mut manifests: Vec<(&ManifestText, Vec<&str>)> = Vec::new();
        let mut places = HashMap::new();
        for object in members.iter().filter(|object| is_whole && object.text != ManifestText::default()) {
            let text: &'a ManifestText = &object.text;
            let place = *places.entry(text).or_insert(manifests.len());
            if place == manifests.len() {
                manifests.push((text, Vec::new()));
            }
            manifests[place].1.push(config(object));
        }
        Some(Alike {
            heading: heading?,
            verb: first.verb.as_ref(),
            configs,
            message,
            drift: changes.into_iter().flatten().collect(),
            manifests,
        })
    };
    blocks.into_iter().filter_map(block).collect()
}

#[cfg(test)]
mod tests {
    use super::{super::diff::ObjectState, *};

    #[test]
    fn a_change_that_several_configs_have_is_listed_once_and_one_of_their_own_apart() {
        let object = |config: &str, kind: &str, name: &str, paths: &[&str]| ObjectReport {
            kind: kind.into(),
            namespace: config.into(),
            name: name.into(),
            config: Some(format!("fleet/{config}")),
            sync: if paths.is_empty() { ObjectState::InSync } else { ObjectState::Drifted },
            verb: Some(Verb::Updated),
            drift: paths
                .iter()
                .map(|&path| Drift { path: path.into(), live: None, desired: None, manager: None })
                .collect(),
            ..ObjectReport::default()
        };
        let objects = vec![
            object("set/s", "DesiredConfig", "a", &[".spec"]),
            object("set/s", "DesiredConfig", "b", &[".spec"]),
            object("a", "DaemonSet", "agent", &[".image", ".args"]),
            object("b", "DaemonSet", "agent", &[".image", ".env", ".args"]),
            object("b", "DaemonSet", "other", &[".image"]),
            object("c", "DaemonSet", "agent", &[]),
        ];
        let show = |block: &Alike| {
            let paths: Vec<_> = block.drift.iter().map(|drift| drift.path.as_str()).collect();
            format!("{} in {}: {}", block.heading.title, block.configs.join(" "), paths.join(" "))
        };
        assert_eq!(
            alike(&Report { objects, sets: ["fleet/set/s".to_owned()].into(), ..Report::default() })
                .iter()
                .map(show)
                .collect::<Vec<_>>(),
            [
                "DesiredConfig differs in a b: .spec",
                "DaemonSet agent differs in a b: .image .args",
                "DaemonSet b/agent differs in b: .env",
                "DaemonSet b/other differs in b: .image",
            ]
        );
    }
}
