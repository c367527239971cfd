//! Which of a config's refused objects to try again. A thousand that are refused mostly have one cause, and trying one
//! tells whether that is gone.

use std::{collections::HashMap, hash::Hash, time::Duration};

/// Up to this many are all tried every time.
pub const RETRIED_EACH: usize = 8;
/// Of more, this many for each second since the last attempt.
const A_SECOND: u64 = 2;

/// Takes each object's cause and the pass that last tried it, and gives the positions of those to try. Every cause gets
/// its turn, and within a cause every object, since a right may be granted by name.
pub fn probes<C: Eq + Hash>(refused: &[(C, u64)], waited: Duration) -> Vec<usize> {
    let mut oldest_first: Vec<_> = refused.iter().enumerate().collect();
    oldest_first.sort_by_key(|(_, (_, pass))| *pass);
    let last_tried: HashMap<_, _> = oldest_first.iter().map(|(_, (cause, pass))| (cause, *pass)).collect();
    let mut counts = HashMap::new();
    let mut ranked = Vec::new();
    for (position, (cause, _)) in oldest_first {
        let count = counts.entry(cause).or_insert(0_usize);
        *count += 1;
        ranked.push((*count, last_tried.get(cause), position));
    }
    ranked.sort_unstable();
    let budget = usize::try_from(waited.as_secs().max(1) * A_SECOND).unwrap_or(usize::MAX);
    ranked.into_iter().take(budget).map(|(.., position)| position).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_is_tried_soon_and_every_object_in_the_end() {
        let mut refused: Vec<_> = (0..100).map(|number| (number.max(96), 0)).collect();
        for pass in 1..=200 {
            let tried = probes(&refused, Duration::from_secs(1));
            assert_eq!(tried.len(), 2);
            tried.into_iter().for_each(|position| refused[position].1 = pass);
            assert!(pass < 2 || refused[97..].iter().all(|(_, last)| last + 2 > pass), "{refused:?}");
        }
        assert!(refused.iter().all(|(_, last)| *last > 0));
        assert_eq!(probes(&refused, Duration::from_secs(30)).len(), 60);
    }
}
