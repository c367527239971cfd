//! Chooses which of a config's refused objects to try again. A thousand refused objects mostly have one cause, and
//! trying one of them shows whether that cause is gone.

use std::{collections::HashMap, hash::Hash, time::Duration};

/// If no more than this many objects are refused, every retry tries them all.
pub const RETRY_ALL_LIMIT: usize = 8;
/// If more are refused, a retry tries this many for each second since the last one.
const RETRIES_PER_SECOND: u64 = 2;

/// What the choice needs to know of one refused object.
#[derive(Debug)]
pub struct RefusedObject<Cause> {
    pub cause: Cause,
    /// The number of the pass that last tried the object.
    pub last_tried: u64,
}

/// The place of a refused object in the queue. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many objects with the same cause come before this one.
    rank_within_cause: usize,
    /// The last pass that tried any object with the same cause.
    cause_last_tried: Option<u64>,
    index: usize,
}

/// Returns the indexes of the objects to try now.
/// Every cause gets its turn, and so does every object within a cause, since RBAC can grant a right by name.
pub fn choose_retries<Cause: Eq + Hash>(refused: &[RefusedObject<Cause>], since_last_retry: Duration) -> Vec<usize> {
    let mut oldest_first: Vec<_> = refused.iter().enumerate().collect();
    oldest_first.sort_by_key(|(_, object)| object.last_tried);
    // A later entry replaces an earlier one, so each cause is left with its latest pass.
    let last_tried: HashMap<_, _> = oldest_first.iter().map(|(_, object)| (&object.cause, object.last_tried)).collect();
    let mut count_by_cause = HashMap::new();
    let mut queue = Vec::new();
    for (index, RefusedObject { cause, .. }) in oldest_first {
        let count = count_by_cause.entry(cause).or_insert(0);
        queue.push(Rank { rank_within_cause: *count, cause_last_tried: last_tried.get(cause).copied(), index });
        *count += 1;
    }
    queue.sort_unstable();
    let budget = usize::try_from(since_last_retry.as_secs().max(1) * RETRIES_PER_SECOND).unwrap_or(usize::MAX);
    queue.into_iter().take(budget).map(|rank| rank.index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_is_tried_soon_and_every_object_in_the_end() {
        let mut refused: Vec<_> =
            (0..100).map(|number| RefusedObject { cause: number.max(96), last_tried: 0 }).collect();
        for pass in 1..=200 {
            let tried = choose_retries(&refused, Duration::from_secs(1));
            assert_eq!(tried.len(), 2);
            for index in tried {
                refused[index].last_tried = pass;
            }
            assert!(pass < 2 || refused[97..].iter().all(|object| object.last_tried + 2 > pass), "{refused:?}");
        }
        assert!(refused.iter().all(|object| object.last_tried > 0));
        assert_eq!(choose_retries(&refused, Duration::from_secs(30)).len(), 60);
    }
}
