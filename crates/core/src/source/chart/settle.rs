//! Renders one revision of a release, with each draw given the value that it must keep.

use super::{
    certificate::{self, Candidate, Use},
    earlier::{AppliedObjects, Earlier},
    existing::ExistingObjects,
    matching::{lost_value, match_draws},
    pins::{PinnedFields, pin_fields},
    places::{Layout, names_a_run, stall},
    ports::ChartPorts,
    recovery::{self, Existing},
    runner::{Run, Runner, View},
    text::Part,
};
use crate::model::{
    Error,
    chart::{ChartState, Draw, DrawKind, KeptDraw, ObjectName, Override, Pin, Place},
};

/// How many draws that the chart no longer makes are kept, in case they come back.
const MAX_RETIRED_DRAWS: usize = 200;
/// How many places that a draw has left are remembered.
const MAX_EARLIER_PLACES: usize = 50;

pub(super) struct SettleInput<'a> {
    pub view: &'a View<'a>,
    pub namespace: &'a str,
    pub earlier: &'a Earlier,
    pub previous: &'a ChartState,
    /// This is the revision that `previous` or the existing objects are of, so it keeps its times and its Jobs' names.
    pub is_same_revision: bool,
    /// Only the post-render has changed since `previous`.
    pub has_same_calls: bool,
}

pub(super) struct Settled {
    pub run: Run,
    pub layout: Layout,
    pub draws: Vec<KeptDraw>,
    pub pins: Vec<Pin>,
    pub overrides: Vec<Override>,
}

/// What is known once each draw of this revision has been matched with an earlier one.
struct Matched<'a> {
    input: &'a SettleInput<'a>,
    /// The earlier draws that may be used again.
    kept: Vec<KeptDraw>,
    layout: Layout,
    /// For each draw of the layout's sample, its places and its position in `kept`.
    places: Vec<Vec<Place>>,
    matches: Vec<Option<usize>>,
    applied: AppliedObjects,
}

pub(super) async fn settle<P: ChartPorts>(
    runner: &mut Runner<'_, P>,
    existing_objects: &ExistingObjects,
    input: &SettleInput<'_>,
) -> Result<Settled, Error> {
    let SettleInput { view, namespace, earlier, previous, .. } = *input;

    // Usually each call is the one that it was, and this first run is already the result.
    let kept = input.draws_to_keep();
    let usable = kept.iter().filter(|kept| !lacks_its_key(&kept.draw, kept.is_stand_in));
    let first = runner.run(view, usable.map(|kept| kept.draw.clone()).collect()).await?;
    let layout = Layout::of(runner, view, &first, namespace).await?;
    let places = layout.places();
    let matches = match_draws(&layout.sample.draws, &places, &kept, input.has_same_calls);
    if let Some(place) = lost_value(&layout.sample.draws, &places, &kept, &matches, previous.version.revision) {
        return Err(stall(&place.object, &place.field, "the chart now draws another kind of value for it"));
    }
    let matched = Matched { input, kept, layout, places, matches, applied: earlier.applied() };
    let sample = &matched.layout.sample;
    let objects = matched.layout.fields.iter().map(|random| (random.field.manifest, &random.field.object));
    let existing =
        existing_objects.read(runner, sample, objects.filter(|(_, object)| matched.is_foreign(object))).await?;

    // Passwords and keys come first, since they are the arguments of hashes and certificates.
    let mut candidates = matched.kept_candidates();
    matched.recover_values(&existing, &mut candidates)?;
    let usable = candidates.iter().flatten().filter(|it| !lacks_its_key(&it.draw, it.is_stand_in)).map(|it| &it.draw);
    let new = first.draws.iter().filter(|draw| !matched.was_kept(draw));
    let given: Vec<_> = usable.chain(new).chain(&sample.draws).cloned().collect();
    let with_values = if first.draws_only(&given) { first } else { runner.run(view, given).await? };

    let current: Vec<_> =
        sample.draws.iter().map(|call| counterpart(&with_values, call).unwrap_or(call).clone()).collect();
    matched.recover_hashes_and_certificates(&existing, &current, &mut candidates);
    let uses = certificate_uses(&matched.layout);
    certificate::complete_families(&current, &uses, &mut candidates);
    certificate::drop_renewed(&current, &uses, &mut candidates, runner.ports.timestamp());
    let others =
        with_values.draws.iter().filter(|draw| draw.kind() != DrawKind::Certificate || !matched.was_kept(draw));
    let given: Vec<_> = candidates.iter().flatten().map(|it| &it.draw).chain(others).cloned().collect();
    let run = if with_values.draws_only(&given) { with_values } else { runner.run(view, given).await? };

    let pins = previous.pins.iter().filter(|pin| !earlier.regenerates(&pin.object)).cloned().collect();
    let PinnedFields { pins, overrides, mut stand_ins } =
        pin_fields(pins, &matched.layout, &run, &existing, &candidates)?;
    stand_ins
        .extend((0..candidates.len()).filter(|&index| candidates[index].as_ref().is_some_and(|it| it.is_stand_in)));
    let draws = matched.draws_to_store(&run, &stand_ins);
    Ok(Settled { run, layout: matched.layout, draws, pins, overrides })
}

impl SettleInput<'_> {
    fn draws_to_keep(&self) -> Vec<KeptDraw> {
        let may_be_kept = |kept: &&KeptDraw| {
            let is_of_one_revision = kept.draw.kind() == DrawKind::Clock || names_a_run(&kept.places);
            !self.is_regenerated(&kept.places) && (self.is_same_revision || !is_of_one_revision)
        };
        self.previous.draws.iter().filter(may_be_kept).cloned().collect()
    }

    fn is_regenerated(&self, places: &[Place]) -> bool {
        places.iter().any(|place| self.earlier.regenerates(&place.object))
    }
}

impl Matched<'_> {
    /// Whether the object may hold values that the state knows nothing of.
    fn is_foreign(&self, object: &ObjectName) -> bool {
        let has_state = !self.input.previous.release.is_empty();
        !(self.input.earlier.regenerates(object) || has_state && self.applied.contains(object))
    }

    fn was_kept(&self, draw: &Draw) -> bool {
        draw.kind() != DrawKind::Clock && self.kept.iter().any(|kept| kept.draw.value == draw.value)
    }

    /// What the config has written counts. Until it has, the value in the cluster does.
    fn may_recover(&self, index: usize) -> bool {
        let places = &self.places[index];
        let is_written =
            self.matches[index].is_some() && places.iter().any(|place| self.applied.contains(&place.object));
        !is_written && !self.input.is_regenerated(places) && (self.input.is_same_revision || !names_a_run(places))
    }

    fn kept_candidates(&self) -> Vec<Option<Candidate>> {
        let candidate = |(call, old): (&Draw, &Option<usize>)| {
            let KeptDraw { draw, is_stand_in, .. } = &self.kept[(*old)?];
            let draw = Draw { site: call.site.clone(), occurrence: call.occurrence, ..draw.clone() };
            Some(Candidate { draw, is_stand_in: *is_stand_in })
        };
        self.layout.sample.draws.iter().zip(&self.matches).map(candidate).collect()
    }

    fn recover_values(&self, existing: &Existing, candidates: &mut [Option<Candidate>]) -> Result<(), Error> {
        for (index, call) in self.layout.sample.draws.iter().enumerate() {
            if call.kind() != DrawKind::Value || !self.may_recover(index) {
                continue;
            }
            if let Some(value) = recovery::value(&self.layout, existing, index) {
                candidates[index] = Some(Candidate { draw: Draw { value, ..call.clone() }, is_stand_in: false });
            } else if candidates[index].is_none()
                && let Some(field) = recovery::unreadable_field(&self.layout, existing, index)
            {
                return Err(stall(
                    &field.object,
                    &field.path,
                    "its value cannot be told from the edited text around it",
                ));
            }
        }
        Ok(())
    }

    /// `current` has each call with the arguments that it has once the passwords and keys are settled.
    fn recover_hashes_and_certificates(
        &self,
        existing: &Existing,
        current: &[Draw],
        candidates: &mut [Option<Candidate>],
    ) {
        for (index, call) in current.iter().enumerate().filter(|(index, _)| self.may_recover(*index)) {
            let recovered = match call.kind() {
                DrawKind::Hash => recovery::hash(&self.layout, existing, index, call),
                DrawKind::Certificate => recovery::certificate(&self.layout, existing, index, call),
                DrawKind::Value | DrawKind::Clock => None,
            };
            candidates[index] = recovered.or(candidates[index].take());
        }
    }

    /// Returns the draws of the run, and then the earlier ones that may come back.
    fn draws_to_store(&self, run: &Run, stand_ins: &[usize]) -> Vec<KeptDraw> {
        let revision = self.input.view.version.revision;
        let mut draws = Vec::new();
        for draw in &run.draws {
            let index = self.layout.sample.draws.iter().position(|call| call.is_same_call(draw));
            let places = index.map(|index| self.places_to_store(index)).unwrap_or_default();
            let is_stand_in = index.is_some_and(|index| stand_ins.contains(&index));
            draws.push(KeptDraw { draw: draw.clone(), places, last_revision: revision, is_stand_in });
        }
        let unmatched = self.kept.iter().enumerate().filter(|(old, _)| !self.matches.contains(&Some(*old)));
        let retired = unmatched.filter(|(_, kept)| !kept.places.is_empty() && !names_a_run(&kept.places));
        for (_, kept) in retired.take(MAX_RETIRED_DRAWS) {
            // A retired draw must never count as one of this revision, even where the number has not gone up.
            draws.push(KeptDraw { last_revision: kept.last_revision.min(revision.saturating_sub(1)), ..kept.clone() });
        }
        draws
    }

    /// A value may be out of a place only for a while: the user has set one, or has switched that object off.
    fn places_to_store(&self, index: usize) -> Vec<Place> {
        let places = &self.places[index];
        let earlier = self.matches[index].iter().flat_map(|old| &self.kept[*old].places);
        let may_come_back = |place: &&Place| places.is_empty() || !self.layout.names.contains(&place.object);
        places.iter().chain(earlier.filter(may_come_back).take(MAX_EARLIER_PLACES)).cloned().collect()
    }
}

/// Such a CA would fail to sign, so it is used only once it is known that it need not.
fn lacks_its_key(draw: &Draw, is_stand_in: bool) -> bool {
    is_stand_in && draw.kind() == DrawKind::Certificate
}

fn counterpart<'a>(run: &'a Run, call: &Draw) -> Option<&'a Draw> {
    run.draws.iter().find(|draw| draw.is_same_call(call))
}

fn certificate_uses(layout: &Layout) -> Vec<Use> {
    // A certificate that a template has indented or encoded twice is not found, and any may be in such a field.
    let is_unknown = layout.fields.iter().any(|random| random.is_traced() && random.computed_from.is_empty());
    let mut uses = vec![Use { shows_certificate: is_unknown, shows_key: is_unknown }; layout.sample.draws.len()];
    for occurrence in layout.fields.iter().flat_map(|random| &random.text).flat_map(|text| &text.occurrences) {
        uses[occurrence.draw].shows_certificate |= occurrence.part == Part::Certificate;
        uses[occurrence.draw].shows_key |= occurrence.part == Part::Key;
    }
    uses
}
