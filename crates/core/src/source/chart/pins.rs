//! A field such as `randAlphaNum 32 | sha256sum` does not give its value away. If the config takes such a field over, it
//! can only keep the field as a whole. That is a [`Pin`].

use serde_json::Value;

use super::{
    certificate::Candidate,
    places::{Layout, names_a_run, stall},
    recovery::{self, Existing},
    runner::Run,
};
use crate::{
    manifest::CompactDocument,
    model::{
        Error,
        chart::{DrawKind, Override, Pin, Place},
    },
};

pub(super) struct PinnedFields {
    pub pins: Vec<Pin>,
    pub overrides: Vec<Override>,
    /// The positions of the draws behind the new pins.
    pub stand_ins: Vec<usize>,
}

/// Keeps each field that was computed from a value which is not known, for as long as no edit reaches it.
pub(super) fn pin_fields(
    mut pins: Vec<Pin>,
    layout: &Layout,
    run: &Run,
    existing: &Existing,
    candidates: &[Option<Candidate>],
) -> Result<PinnedFields, Error> {
    let places = layout.places();
    let mut overrides = Vec::new();
    let mut stand_ins = Vec::new();
    for random in layout.fields.iter().filter(|random| random.is_traced()) {
        let field = &random.field;
        let manifest = run.manifests.get(field.manifest).map(CompactDocument::normalized).unwrap_or_default();
        let rendered = field.path.get(&manifest).cloned().unwrap_or(Value::Null);
        let is_unknown = |draw: &&usize| candidates[**draw].is_none() && !names_a_run(&places[**draw]);
        let unknown: Vec<_> = random.computed_from.iter().filter(is_unknown).collect();
        let position = pins.iter().position(|pin| pin.object == field.object && pin.field == field.path);
        let value = match (position, recovery::old_value(existing, field)) {
            (Some(position), None) if pins[position].rendered == rendered => pins[position].value.clone(),
            (Some(_), None) => {
                return Err(stall(
                    &field.object,
                    &field.path,
                    "it was taken over as a whole, and an edit has reached it",
                ));
            }
            (_, Some(old)) if position.is_some() || !unknown.is_empty() => {
                if !recovery::has_same_frame(field, old) {
                    return Err(stall(&field.object, &field.path, "the text around it has been edited"));
                }
                pins.retain(|pin| pin.object != field.object || pin.field != field.path);
                pins.push(Pin {
                    object: field.object.clone(),
                    field: field.path.clone(),
                    rendered,
                    value: old.clone(),
                });
                stand_ins.extend(unknown);
                old.clone()
            }
            _ => continue,
        };
        overrides.push(Override { manifest: field.manifest, field: field.path.clone(), value });
    }

    let is_pinned = |place: &Place| pins.iter().any(|pin| pin.object == place.object && pin.field == place.field);
    for index in (0..places.len()).filter(|&index| layout.sample.draws[index].kind() == DrawKind::Value) {
        let is_stand_in = stand_ins.contains(&index) || candidates[index].as_ref().is_some_and(|it| it.is_stand_in);
        if is_stand_in
            && let Some(place) = places[index].iter().find(|place| !place.field.is_mark() && !is_pinned(place))
        {
            let pinned = places[index].iter().find(|place| is_pinned(place)).unwrap_or(place);
            let why = format!("{} {} needs it too, and it is known only in a computed form", place.object, place.field);
            return Err(stall(&pinned.object, &pinned.field, &why));
        }
    }
    Ok(PinnedFields { pins, overrides, stand_ins })
}
