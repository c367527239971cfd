//! Chooses which of a config's refused objects to try again. A thousand refused objects mostly have one cause, and
//! trying one of them shows whether that cause is gone.

use std::{collections::HashMap, hash::Hash, time::Duration};

/// If no more than this many objects are refused, every retry tries them all.
pub const RETRY_ALL_LIMIT: usize = 8;
/// If more are refused, a retry tries this many for each second since the last one.
const RETRIES_PER_SECOND: u64 = 2;

/// The place of a refused object in the queue. The fields are compared in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// How many objects with the same cause come before this one.
    rank_within_cause: usize,
    /// The last pass that tried any object with the same cause.
    cause_last_tried: Option<u64>,
    index: usize,
}

/// Takes each refused object's cause and the pass that last tried it, and returns the indexes of those to try now.
/// Every cause gets its turn, and so does every object within a cause, since RBAC can grant a right by name.
// UNPACK: `refused` as a slice of `RefusedObject { cause, last_tried }`
pub fn choose_retries<Cause: Eq + Hash>(refused: &[(Cause, u64)], since_last_retry: Duration) -> Vec<usize> {
    let mut oldest_first: Vec<_> = refused.iter().enumerate().collect();
    oldest_first.sort_by_key(|(_, (_, pass))| *pass);
    // A later entry replaces an earlier one, so each cause is left with its latest pass.
    let last_tried: HashMap<_, _> = oldest_first.iter().map(|(_, (cause, pass))| (cause, *pass)).collect();
    let mut count_by_cause = HashMap::new();
    let mut queue = Vec::new();
    for (index, (cause, _)) in oldest_first {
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
        let mut refused: Vec<_> = (0..100).map(|number| (number.max(96), 0)).collect();
        for pass in 1..=200 {
            let tried = choose_retries(&refused, Duration::from_secs(1));
            assert_eq!(tried.len(), 2);
            for index in tried {
                refused[index].1 = pass;
            }
            assert!(pass < 2 || refused[97..].iter().all(|(_, last)| last + 2 > pass), "{refused:?}");
        }
        assert!(refused.iter().all(|(_, last)| *last > 0));
        assert_eq!(choose_retries(&refused, Duration::from_secs(30)).len(), 60);
    }
}
