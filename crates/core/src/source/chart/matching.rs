//! Decides which draw of an earlier render each draw of this one is.
//!
//! A call in a helper template is made many times, and a new object shifts that count. So a draw is known first by the
//! place where its value ends up, and only then by its call.

use crate::model::chart::{Draw, DrawKind, KeptDraw, Place};

/// The reasons to take two draws for the same, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    /// Neither is seen in any field, and they are calls of one function with the same arguments.
    Unplaced,
    SameCall,
    SameField,
    SameFieldAndCall,
    SameLabel,
    SameLabelAndCall,
}

/// Returns, for each draw, the position of its earlier self in `kept`. A certificate or a hash is matched even if its
/// arguments have changed. With `has_same_calls`, no call has shifted, so another name does not mean another object.
pub(super) fn match_draws(
    draws: &[Draw],
    places: &[Vec<Place>],
    kept: &[KeptDraw],
    has_same_calls: bool,
) -> Vec<Option<usize>> {
    let mut candidates = Vec::new();
    for (new, draw) in draws.iter().enumerate().filter(|(_, draw)| draw.kind() != DrawKind::Clock) {
        let mut all = draws.iter().chain(kept.iter().map(|kept| &kept.draw));
        let may_have_shifted = !has_same_calls && all.any(|other| other.site == draw.site && other.occurrence > 0);
        for (old, earlier) in kept.iter().enumerate() {
            // In a loop, the same call for another object is not the same draw. A new user gets no former one's password.
            let is_for_another = may_have_shifted && !places[new].is_empty() && !earlier.places.is_empty();
            if let Some(likeness) = likeness(draw, &places[new], earlier)
                && !(likeness == Likeness::SameCall && is_for_another)
            {
                candidates.push((std::cmp::Reverse((likeness, earlier.last_revision)), new, old));
            }
        }
    }
    candidates.sort();

    let mut matches = vec![None; draws.len()];
    let mut takers: Vec<Vec<usize>> = vec![Vec::new(); kept.len()];
    for (std::cmp::Reverse((likeness, _)), new, old) in candidates {
        // A chart may come to draw twice what it drew once, for different fields. Both then keep the value.
        let can_share =
            |taker: &usize| likeness >= Likeness::SameField && !share_a_field(&places[*taker], &places[new]);
        if matches[new].is_none() && takers[old].iter().all(can_share) {
            matches[new] = Some(old);
            takers[old].push(new);
        }
    }
    matches
}

fn likeness(draw: &Draw, places: &[Place], earlier: &KeptDraw) -> Option<Likeness> {
    let has_same_arguments = draw.arguments == earlier.draw.arguments;
    if draw.function != earlier.draw.function || (draw.kind() == DrawKind::Value && !has_same_arguments) {
        return None;
    }
    let is_same_call = draw.is_same_call(&earlier.draw);
    let has_same_label = places.iter().any(|place| earlier.places.contains(place));
    Some(match (has_same_label, share_a_field(places, &earlier.places), is_same_call) {
        (true, _, true) => Likeness::SameLabelAndCall,
        (true, _, false) => Likeness::SameLabel,
        (false, true, true) => Likeness::SameFieldAndCall,
        (false, true, false) => Likeness::SameField,
        (false, false, true) => Likeness::SameCall,
        (false, false, false) if has_same_arguments && places.is_empty() && earlier.places.is_empty() => {
            Likeness::Unplaced
        }
        (false, false, false) => return None,
    })
}

fn is_same_field(a: &Place, b: &Place) -> bool {
    a.object == b.object && a.field == b.field
}

fn share_a_field(a: &[Place], b: &[Place]) -> bool {
    a.iter().any(|a| b.iter().any(|b| is_same_field(a, b)))
}

/// Returns a field that had a password or a key which it would now lose to another one, as when the chart asks for a
/// longer one. `revision` is the last one of the release.
pub(super) fn lost_value<'a>(
    draws: &[Draw],
    places: &[Vec<Place>],
    kept: &'a [KeptDraw],
    matches: &[Option<usize>],
    revision: u32,
) -> Option<&'a Place> {
    let values = || (0..draws.len()).filter(|&new| draws[new].kind() == DrawKind::Value);
    let is_lost = |earlier: &KeptDraw, place: &Place| {
        let is_there = |new: &usize| places[*new].iter().any(|other| is_same_field(other, place));
        let was_there =
            |new: usize| matches[new].is_some_and(|old| share_a_field(&kept[old].places, std::slice::from_ref(place)));
        let has_it = |new: usize| matches[new].is_some_and(|old| kept[old].draw.value == earlier.draw.value);
        !values().filter(is_there).any(has_it) && values().filter(is_there).any(|new| !was_there(new))
    };
    let mut in_use = kept.iter().filter(|kept| kept.last_revision >= revision && kept.draw.kind() == DrawKind::Value);
    in_use.find_map(|earlier| earlier.places.iter().find(|place| !place.field.is_mark() && is_lost(earlier, place)))
}
