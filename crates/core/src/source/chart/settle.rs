//! Renders one revision of a release, with each draw given the value that it must keep.

use super::{
    certificate::{self, Candidate, Use},
    earlier::Earlier,
    existing::ExistingObjects,
    matching::{lost_value, match_draws},
    pins::{PinnedFields, pin_fields},
    places::{Layout, names_a_run, stall},
    ports::ChartPorts,
    recovery,
    runner::{Run, Runner, View},
    text::Part,
};
use crate::model::{
    Error,
    chart::{ChartState, Draw, DrawKind, KeptDraw, ObjectName, Override, Pin, Place},
};

/// How many draws that the chart no longer makes are kept, in case they come back.
const MAX_RETIRED_DRAWS: usize = 200;

pub(super) struct SettleInput<'a> {
    pub view: &'a View<'a>,
    pub namespace: &'a str,
    pub earlier: &'a Earlier,
    pub previous: &'a ChartState,
    /// This is the revision that `previous` or the existing objects are of, so it keeps its times and its Jobs' names.
    pub is_same_revision: bool,
}

pub(super) struct Settled {
    pub run: Run,
    pub layout: Layout,
    pub draws: Vec<KeptDraw>,
    pub pins: Vec<Pin>,
    pub overrides: Vec<Override>,
}

pub(super) async fn settle<P: ChartPorts>(
    runner: &mut Runner<'_, P>,
    existing_objects: &ExistingObjects,
    input: &SettleInput<'_>,
) -> Result<Settled, Error> {
    let SettleInput { view, namespace, earlier, previous, is_same_revision } = *input;
    let is_regenerated = |place: &Place| earlier.regenerates(&place.object);
    let may_be_kept = |kept: &&KeptDraw| {
        let is_of_one_revision = kept.draw.kind() == DrawKind::Clock || names_a_run(&kept.places);
        !kept.places.iter().any(is_regenerated) && (is_same_revision || !is_of_one_revision)
    };
    let kept: Vec<_> = previous.draws.iter().filter(may_be_kept).cloned().collect();

    // Usually each call is the one that it was, and this first run is already the result.
    let can_be_used = |kept: &&KeptDraw| !(kept.is_stand_in && kept.draw.kind() == DrawKind::Certificate);
    let first = runner.run(view, kept.iter().filter(can_be_used).map(|kept| kept.draw.clone()).collect()).await?;
    let layout = Layout::of(runner, view, &first, namespace).await?;
    let (sample, places) = (&layout.sample.draws, layout.places());
    let matches = match_draws(sample, &places, &kept);
    if let Some(place) = lost_value(sample, &places, &kept, &matches, previous.version.revision) {
        return Err(stall(&place.object, &place.field, "the chart now draws another kind of value for it"));
    }

    let applied = earlier.applied();
    let has_state = !previous.release.is_empty();
    let is_foreign = |object: &&ObjectName| !(earlier.regenerates(object) || has_state && applied.contains(object));
    let objects = layout.fields.iter().map(|random| (random.field.manifest, &random.field.object));
    let existing =
        existing_objects.read(runner, &layout.sample, objects.filter(|(_, object)| is_foreign(object))).await?;
    // What the config has written counts. Until it has, the value in the cluster does.
    let may_recover = |index: usize| {
        let is_written = matches[index].is_some() && places[index].iter().any(|place| applied.contains(&place.object));
        !is_written && !places[index].iter().any(is_regenerated) && (is_same_revision || !names_a_run(&places[index]))
    };
    let matched = |index: usize| {
        let KeptDraw { draw, is_stand_in, .. } = &kept[matches[index]?];
        let (site, occurrence) = (sample[index].site.clone(), sample[index].occurrence);
        Some(Candidate { draw: Draw { site, occurrence, ..draw.clone() }, is_stand_in: *is_stand_in })
    };
    let mut candidates: Vec<_> = (0..sample.len()).map(matched).collect();

    // Passwords and keys come first, since they are the arguments of hashes and certificates.
    for index in (0..sample.len()).filter(|&index| sample[index].kind() == DrawKind::Value && may_recover(index)) {
        if let Some(value) = recovery::value(&layout, &existing, index) {
            candidates[index] = Some(Candidate { draw: Draw { value, ..sample[index].clone() }, is_stand_in: false });
        } else if candidates[index].is_none()
            && let Some(field) = recovery::unreadable_field(&layout, &existing, index)
        {
            return Err(stall(&field.object, &field.path, "its value cannot be told from the edited text around it"));
        }
    }
    let is_new =
        |draw: &&Draw| draw.kind() == DrawKind::Clock || !kept.iter().any(|kept| kept.draw.value == draw.value);
    let new_draws: Vec<_> = first.draws.iter().filter(is_new).cloned().collect();
    let usable = candidates.iter().flatten().filter(|it| !(it.is_stand_in && it.draw.kind() == DrawKind::Certificate));
    let given: Vec<_> = usable.map(|it| it.draw.clone()).chain(new_draws).chain(sample.iter().cloned()).collect();
    let with_values = if first.draws_only(&given) { first.clone() } else { runner.run(view, given).await? };

    let current: Vec<_> = sample.iter().map(|call| counterpart(&with_values, call).unwrap_or(call).clone()).collect();
    for index in (0..sample.len()).filter(|&index| may_recover(index)) {
        let recovered = match current[index].kind() {
            DrawKind::Hash => recovery::hash(&layout, &existing, index, &current[index]),
            DrawKind::Certificate => recovery::certificate(&layout, &existing, index, &current[index]),
            DrawKind::Value | DrawKind::Clock => None,
        };
        candidates[index] = recovered.or(candidates[index].take());
    }
    let uses = certificate_uses(&layout);
    certificate::complete_families(&current, &uses, &mut candidates);
    certificate::drop_renewed(&current, &uses, &mut candidates, runner.ports.timestamp());
    let was_kept = |draw: &&Draw| draw.kind() == DrawKind::Certificate && !is_new(draw);
    let others = with_values.draws.iter().filter(|draw| !was_kept(draw)).cloned();
    let given: Vec<_> = candidates.iter().flatten().map(|it| it.draw.clone()).chain(others).collect();
    let run = if with_values.draws_only(&given) { with_values } else { runner.run(view, given).await? };

    let pins = previous.pins.iter().filter(|pin| !earlier.regenerates(&pin.object)).cloned().collect();
    let PinnedFields { pins, overrides, stand_ins } = pin_fields(pins, &layout, &run, &existing, &candidates)?;
    let mut draws = Vec::new();
    for draw in &run.draws {
        let index = sample.iter().position(|call| call.is_same_call(draw));
        let mut places = index.map(|index| places[index].clone()).unwrap_or_default();
        if places.is_empty() {
            // The value may be out of use only for a while, as when the user has set one.
            places = index.and_then(|index| matches[index]).map(|old| kept[old].places.clone()).unwrap_or_default();
        }
        let is_stand_in = index.is_some_and(|index| {
            stand_ins.contains(&index) || candidates[index].as_ref().is_some_and(|candidate| candidate.is_stand_in)
        });
        draws.push(KeptDraw { draw: draw.clone(), places, last_revision: view.version.revision, is_stand_in });
    }
    let unmatched = kept.iter().enumerate().filter(|(old, _)| !matches.contains(&Some(*old))).map(|(_, kept)| kept);
    let retired = unmatched.filter(|kept| !kept.places.is_empty() && !names_a_run(&kept.places));
    // A retired draw must never count as one of this revision, even where the number has not gone up.
    let last_revision = |kept: &KeptDraw| kept.last_revision.min(view.version.revision - 1);
    draws.extend(
        retired.take(MAX_RETIRED_DRAWS).map(|kept| KeptDraw { last_revision: last_revision(kept), ..kept.clone() }),
    );
    Ok(Settled { run, layout, draws, pins, overrides })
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
