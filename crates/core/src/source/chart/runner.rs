//! Runs a chart's templates until they have had the answer to every lookup.
//!
//! The renderer has no way to the cluster. It reports which lookups a run made, those are read here, and the run is
//! repeated with the answers.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::ports::ChartPorts;
use crate::{
    api::Json,
    manifest::CompactDocument,
    model::{
        Error, Stall,
        chart::{Answer, Draw, Lookup, ObjectName, OwnLookup, ReleaseVersion, TemplateRun},
        hash::digest,
        split_api_version,
    },
};

/// How many lookups may each depend on the answer to the one before.
const MAX_ROUNDS: usize = 30;
/// This limits the sum of what one render looks up.
pub const MAX_ANSWER_BYTES: usize = 32 << 20;

/// A run that had all its answers.
#[derive(Clone)]
pub(super) struct Run {
    pub request: TemplateRun,
    pub manifests: Arc<[CompactDocument]>,
    pub draws: Vec<Draw>,
}

/// How the lookups of a release are answered.
#[derive(Clone)]
pub(super) struct View<'a> {
    pub version: ReleaseVersion,
    /// What these lookups find of the chart's own objects comes from here, and not from the cluster.
    pub own: &'a [OwnLookup],
    /// These objects are not found, as if they did not exist.
    pub is_hidden: &'a (dyn Fn(&ObjectName) -> bool + Sync),
}

pub(super) struct Runner<'a, P> {
    pub ports: &'a P,
    /// What the cluster has said. Each lookup is read once, so that all runs of one render agree.
    pub read: BTreeMap<Lookup, Result<Vec<Json>, Error>>,
    /// The lookups that the next run is likely to make.
    pub expected: Vec<Lookup>,
    last: Option<Run>,
    marks: HelmMarks<'a>,
}

impl Run {
    pub fn output_digest(&self) -> String {
        digest(&self.manifests.iter().map(|manifest| manifest.json.text()).collect::<Vec<_>>())
    }
}

/// Helm marks each object of a release, and charts look for those marks to tell their own objects from another's.
pub(super) struct HelmMarks<'a> {
    pub release_name: &'a str,
    pub release_namespace: &'a str,
    pub is_own: &'a (dyn Fn(&ObjectName) -> bool + Sync),
}

impl HelmMarks<'_> {
    fn add(&self, lookup: &Lookup, mut objects: Vec<Json>) -> Vec<Json> {
        for object in objects.iter_mut().filter(|object| (self.is_own)(&name_of_found(lookup, object))) {
            let Ok(mut marked) = object.parse() else { continue };
            let Some(metadata) = marked.get_mut("metadata").and_then(Value::as_object_mut) else { continue };
            for (map, key, value) in [
                ("labels", "app.kubernetes.io/managed-by", "Helm"),
                ("annotations", "meta.helm.sh/release-name", self.release_name),
                ("annotations", "meta.helm.sh/release-namespace", self.release_namespace),
            ] {
                if let Value::Object(map) = metadata.entry(map).or_insert_with(|| serde_json::Map::new().into()) {
                    map.insert(key.to_owned(), value.into());
                }
            }
            *object = Json::from(&marked);
        }
        objects
    }
}

impl View<'_> {
    pub fn live(version: ReleaseVersion) -> Self {
        Self { version, own: &[], is_hidden: &|_| false }
    }

    fn answer(&self, lookup: &Lookup, live: &[Json]) -> Answer {
        let own = self.own.iter().find(|own| own.lookup == *lookup);
        let is_own = |name: &ObjectName| own.is_some_and(|own| own.names.iter().any(|own| is_same(own, name)));
        let named = |object: &Json| (name_of_found(lookup, object), object.clone());
        let mut objects: Vec<_> = live.iter().map(named).collect();
        objects.retain(|(name, _)| !is_own(name) && !(self.is_hidden)(name));
        objects.extend(own.iter().flat_map(|own| &own.objects).map(named));
        objects.sort_by(|(a, _), (b, _)| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        Answer { lookup: lookup.clone(), objects: objects.into_iter().map(|(_, object)| object).collect() }
    }
}

impl<'a, P: ChartPorts> Runner<'a, P> {
    pub fn new(ports: &'a P, expected: Vec<Lookup>, marks: HelmMarks<'a>) -> Self {
        Self { ports, read: BTreeMap::new(), expected, last: None, marks }
    }

    pub async fn read(&mut self, lookup: &Lookup) -> Result<Vec<Json>, Error> {
        if let Some(known) = self.read.get(lookup) {
            return known.clone();
        }
        let result = self.ports.read(lookup).await;
        self.read.insert(lookup.clone(), result.clone());
        let bytes: usize = self.read.values().flatten().flatten().map(|object| object.text().len()).sum();
        if bytes > MAX_ANSWER_BYTES {
            let limit = MAX_ANSWER_BYTES >> 20;
            let error =
                Error::new(Stall::TooLarge, format!("what the chart looks up is over the limit of {limit} MiB"));
            self.read.insert(lookup.clone(), Err(error.clone()));
            return Err(error);
        }
        result
    }

    /// Runs the templates with these draws given.
    pub async fn run(&mut self, view: &View<'_>, draws: Vec<Draw>) -> Result<Run, Error> {
        self.run_request(view, TemplateRun { draws, ..TemplateRun::default() }).await
    }

    /// The request's version and answers are filled in here.
    pub async fn run_request(&mut self, view: &View<'_>, mut request: TemplateRun) -> Result<Run, Error> {
        request.version = view.version;
        request.answers.clear();
        for lookup in self.expected.clone() {
            // An error counts only once the templates do make this lookup.
            if let Ok(live) = self.read(&lookup).await {
                request.answers.push(view.answer(&lookup, &self.marks.add(&lookup, live)));
            }
        }
        if let Some(last) = self.last.as_ref().filter(|last| last.would_be_repeated_by(&request)) {
            return Ok(last.clone());
        }
        for _ in 0..MAX_ROUNDS {
            let output = self.ports.run_templates(&request).await?;
            let is_answered = |lookup: &&Lookup| request.answers.iter().any(|answer| answer.lookup == **lookup);
            let unanswered: Vec<_> = output.lookups.iter().filter(|lookup| !is_answered(lookup)).cloned().collect();
            let mut was_right = true;
            for lookup in unanswered {
                match self.read(&lookup).await {
                    Ok(live) => {
                        let answer = view.answer(&lookup, &self.marks.add(&lookup, live));
                        was_right &= answer.objects.is_empty();
                        request.answers.push(answer);
                    }
                    Err(error) if was_right => return Err(error.context(describe(&lookup))),
                    // The templates came to this lookup on a wrong answer, and may not make it again.
                    Err(_) => {}
                }
            }
            if was_right && let Some(manifests) = output.manifests {
                request.answers.retain(|answer| output.lookups.contains(&answer.lookup));
                self.expected = output.lookups;
                let run = Run { request, manifests: manifests.into(), draws: output.draws };
                return Ok(self.last.insert(run).clone());
            }
            // The name in a lookup may be random, and has to stay the same until it is answered.
            request.draws.extend(output.draws);
        }
        let message = format!("the chart makes more than {MAX_ROUNDS} lookups that each depend on the last one");
        Err(Error::new(Stall::InvalidSource, message))
    }
}

impl Run {
    /// Whether the request would give this very run again.
    fn would_be_repeated_by(&self, request: &TemplateRun) -> bool {
        let own = &self.request;
        (own.version, own.reverses_maps, own.is_masked) == (request.version, request.reverses_maps, request.is_masked)
            && own.answers.iter().all(|answer| request.answers.contains(answer))
            && self.draws_only(&request.draws)
    }

    /// Whether a run that is given these draws would make just the draws of this one.
    pub fn draws_only(&self, given: &[Draw]) -> bool {
        self.draws.iter().all(|draw| {
            given.iter().find(|given| given.is_same_call(draw) && given.arguments == draw.arguments) == Some(draw)
        })
    }

    /// Returns what a repeat of this run must be told of the objects with these names.
    pub fn own_lookups(&self, own_names: &[ObjectName]) -> Vec<OwnLookup> {
        let own_lookup = |Answer { lookup, objects }: &Answer| {
            let names: Vec<_> = own_names.iter().filter(|name| would_find(lookup, name)).cloned().collect();
            let is_own = |object: &&Json| names.iter().any(|name| is_same(name, &name_of_found(lookup, object)));
            OwnLookup { lookup: lookup.clone(), objects: objects.iter().filter(is_own).cloned().collect(), names }
        };
        self.request.answers.iter().map(own_lookup).collect()
    }
}

/// Whether the answer to a lookup, without the chart's own objects, is the same in both lists.
pub fn is_same_but_for_own(own: &OwnLookup, before: &[Json], now: &[Json]) -> bool {
    let view = View { own: std::slice::from_ref(own), ..View::live(ReleaseVersion::INSTALL) };
    view.answer(&own.lookup, before) == view.answer(&own.lookup, now)
}

/// The object's name is left out, since the chart may have made it of a secret value.
fn describe(lookup: &Lookup) -> String {
    format!("the chart looks up {} {}", if lookup.is_list() { "each" } else { "a" }, lookup.kind)
}

fn would_find(lookup: &Lookup, object: &ObjectName) -> bool {
    split_api_version(&lookup.api_version).0 == object.group
        && lookup.kind == object.kind
        && (lookup.namespace.is_empty() || lookup.namespace == object.namespace)
        && (lookup.is_list() || lookup.name == object.name)
}

/// `found` has no namespace if its kind has none.
pub(super) fn is_same(own: &ObjectName, found: &ObjectName) -> bool {
    (&own.group, &own.kind) == (&found.group, &found.kind)
        && (found.namespace.is_empty() || found.namespace == own.namespace)
        && own.stem().map_or(own.name == found.name, |stem| found.name.starts_with(stem))
}

fn name_of_found(lookup: &Lookup, object: &Json) -> ObjectName {
    #[derive(Default, serde::Deserialize)]
    struct Head {
        metadata: Value,
    }
    // An object from the server has metadata. One without would be nobody's, and is passed on as it is.
    let Head { metadata } = serde_json::from_str(object.text()).unwrap_or_default();
    let text = |field: &str| metadata[field].as_str().unwrap_or_default().to_owned();
    let group = split_api_version(&lookup.api_version).0.to_owned();
    ObjectName { group, kind: lookup.kind.clone(), namespace: text("namespace"), name: text("name") }
}
