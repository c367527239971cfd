//! One config's remote sources from pass to pass: the newest content that is whole, and its copy in the cluster.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use desiredconfig_core::{
    api::{Json, ObservedSource, Spec},
    model::{Error, Fetch, LastGood, ObjectKey, Severity, SourceState},
    plan::fetch::FETCHING,
};
use desiredconfig_render::Access;

use super::{
    assemble::assemble,
    basis::{basis, values},
    follower::Follower,
    last_good::Good,
    output::Output,
    place::Place,
    wanted::{Wanted, inputs},
};
use crate::{
    cluster::{
        ApiError,
        cache::Tracked,
        signal::{Signal, Wake},
    },
    source::{
        content::{Content, unpack},
        watched::{Sources, parse_all},
    },
};

/// A Secret that is applied together with its config arrives sooner.
const PATIENCE: Duration = Duration::from_secs(3);

type Unread = (ObjectKey, ApiError);
/// The ConfigMaps and Secrets among the sources, and their versions.
type Stored = (Vec<Option<Json>>, Vec<ObservedSource>);

pub struct Tracker {
    /// Raised by the followers, and by the watches on what they take.
    signal: Arc<Signal>,
    inputs: HashMap<ObjectKey, Option<Tracked>>,
    followers: Vec<Follower>,
    /// The requests for a reconcile and for new generated values that the followers were started under.
    requests: [Option<String>; 2],
    /// The spec, and when it was first seen.
    spec: Option<(Arc<Spec>, Instant)>,
    /// What the last assembly was of, and why it failed.
    assembled: Option<(String, Vec<Arc<Output>>, Option<Error>)>,
    good: Good,
    /// When the followers' results were last taken, and how things stood.
    taken: Option<(Instant, SourceState)>,
}

impl Tracker {
    pub fn new(wake: &Wake) -> Self {
        Self {
            signal: Signal::new(wake),
            inputs: HashMap::new(),
            followers: Vec::new(),
            requests: [None, None],
            spec: None,
            assembled: None,
            good: Good::default(),
            taken: None,
        }
    }

    pub fn standing(&self) -> Option<&SourceState> {
        self.taken.as_ref().map(|(_, standing)| standing)
    }

    pub fn are_watched(&self) -> bool {
        self.inputs.values().flatten().all(Tracked::is_watched)
    }

    /// The config has made known what it lists, or has ended its pass without.
    pub fn note_read(&self) {
        let at = self.taken.as_ref().map_or_else(Instant::now, |(at, _)| *at);
        self.followers.iter().for_each(|follower| follower.note_read(at));
    }

    /// The content to enforce, and when to load again if nothing else would tell.
    pub async fn load(
        &mut self,
        place: &Place<'_>,
        stored: &mut Sources,
        spec: &Arc<Spec>,
        fresh: bool,
    ) -> Result<(Arc<Content>, Option<Instant>), Unread> {
        let (config, now) = (place.config, Instant::now());
        self.taken = None;
        self.signal.take();
        let known = self.spec.take().filter(|(known, _)| Arc::ptr_eq(known, spec));
        let since = self.spec.insert(known.unwrap_or_else(|| (spec.clone(), now))).1;
        self.good.restore(place, spec).await?;

        let (objects, observed) = stored.read((place.cache, place.actor), config, spec, fresh).await?;
        let (wanted, versions, lacks_input) = self.wanted(place, spec, fresh).await?;
        let regenerate = config.regenerate_requested_at.as_ref().filter(|_| place.writes);
        let regenerate = regenerate.filter(|request| self.good.is_new_request(request));
        let basis = basis(config.generation, config.regenerate_requested_at.as_ref(), &observed, &versions);

        let patience = Some(since + PATIENCE).filter(|end| lacks_input && now < *end);
        let fetch = match self.follow(place, wanted) {
            Err(_) if patience.is_some() => Fetch::UnderWay,
            Err(error) => Fetch::Failed(error),
            Ok(None) => Fetch::UnderWay,
            Ok(Some(outputs)) => {
                let of = format!("{basis} {}", regenerate.is_some());
                let is_done = self.assembled.as_ref().is_some_and(|(known, from, _)| {
                    *known == of && from.iter().map(Arc::as_ptr).eq(outputs.iter().map(Arc::as_ptr))
                });
                if !is_done {
                    let stored = (objects, observed);
                    let failure = self.assemble(place, spec, (stored, &outputs), (&basis, regenerate)).await?;
                    self.assembled = Some((of, outputs, failure));
                }
                self.assembled.as_ref().and_then(|(.., failure)| failure.clone()).map_or(Fetch::Done, Fetch::Failed)
            }
        };
        self.good.keep(place).await?;

        let (content, last_good) = match self.good.content() {
            Some((content, of)) => (content, if of == basis { LastGood::Current } else { LastGood::Outdated }),
            None => {
                let desired = Err(Error::new(Severity::Transient, FETCHING));
                (Content { observed: Vec::new(), desired, lacks_source: false }.into(), LastGood::None)
            }
        };
        self.taken = Some((now, SourceState { fetch, fetched: self.good.fetched(), content: last_good, since }));
        Ok((content, patience))
    }

    /// Also gives the versions of the objects with values, and whether any object is missing.
    async fn wanted(
        &mut self,
        place: &Place<'_>,
        spec: &Spec,
        fresh: bool,
    ) -> Result<(Result<Vec<Wanted>, Error>, Vec<String>, bool), Unread> {
        let Place { cache, actor, config, .. } = place;
        let named = inputs(spec, &config.id().namespace);
        self.inputs.retain(|known, _| named.iter().any(|(_, key)| key == known));
        let (values, mut objects, mut versions) = (values(&spec.resources_from), HashMap::new(), Vec::new());
        for (resource, key) in &named {
            let slot = self.inputs.entry(key.clone()).or_default();
            let read =
                async { cache.track_as(actor, slot, resource, key, &self.signal).await?.read(actor, key, fresh).await };
            let Some(live) = read.await.map_err(|error| (key.clone(), error))? else { continue };
            if values.contains(&(&*key.of.kind, &*key.name)) {
                versions.push(live.version.to_string());
            }
            objects.insert(key.clone(), live.json.parse().unwrap_or_default());
        }
        let access = Access { prefixes: place.remotes.prefixes.clone(), is_trusted: place.is_trusted };
        Ok((Wanted::all(spec, config.id(), &objects, &access), versions, objects.len() < named.len()))
    }

    /// Has a follower run for each, and gives their outputs if all have one.
    fn follow(
        &mut self,
        Place { remotes, config, .. }: &Place,
        wanted: Result<Vec<Wanted>, Error>,
    ) -> Result<Option<Vec<Arc<Output>>>, Error> {
        let requests = [config.reconcile_requested_at.clone(), config.regenerate_requested_at.clone()];
        let is_asked = std::mem::replace(&mut self.requests, requests) != self.requests;
        // The former ones keep their looks alive until the new ones have them.
        let mut former = std::mem::take(&mut self.followers);
        for wanted in wanted? {
            let same = former.iter().position(|follower| !is_asked && *follower.wanted == wanted);
            let start = || Follower::start(remotes, wanted, &self.signal);
            self.followers.push(same.map_or_else(start, |at| former.swap_remove(at)));
        }
        let results: Result<Vec<_>, _> = self.followers.iter().map(|follower| follower.result().transpose()).collect();
        Ok(results?.into_iter().collect())
    }

    /// Gives why these make no content.
    async fn assemble(
        &mut self,
        place: &Place<'_>,
        spec: &Arc<Spec>,
        ((objects, mut observed), outputs): (Stored, &[Arc<Output>]),
        (basis, regenerate): (&str, Option<&String>),
    ) -> Result<Option<Error>, Unread> {
        let config = place.config;
        let read = || unpack(spec, &parse_all(&objects)).map_err(|(error, _)| error);
        let stored = match if observed.is_empty() { read() } else { tokio::task::block_in_place(read) } {
            Ok(stored) => stored,
            Err(error) => return Ok(Some(error)),
        };
        let (earlier, status) = (self.good.content(), config.status.clone().unwrap_or_default());
        let earlier = earlier.as_ref().and_then(|(content, _)| content.desired.as_ref().ok());
        let past = regenerate.is_none().then_some((earlier, &*status));
        let desired = match assemble(place.actor, (spec, &config.id().namespace), (stored, outputs), past).await? {
            Ok(desired) => desired,
            Err(error) => return Ok(Some(error)),
        };
        observed.extend(self.followers.iter().zip(outputs).map(|(it, output)| it.wanted.observed(&output.revision)));
        self.good.replace(config, spec, (desired, observed), (basis, regenerate));
        Ok(None)
    }
}
