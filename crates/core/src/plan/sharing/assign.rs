//! Spreads the clusters evenly over the replicas, with as few moves as that takes.

use std::collections::{BTreeMap, BTreeSet};

/// Returns the replica that should have each cluster. `holders` has every cluster, with the replica that has it now.
///
/// Every replica computes this by itself. The result stays the same while they carry it out, in whatever order, so two
/// replicas that have seen different parts of that still agree.
pub fn assign<C: Ord + Clone, R: Ord + Clone>(
    holders: &BTreeMap<C, Option<R>>,
    replicas: &BTreeSet<R>,
) -> BTreeMap<C, R> {
    let Some(least) = holders.len().checked_div(replicas.len()) else { return BTreeMap::new() };
    let mut held: BTreeMap<&R, usize> = BTreeMap::new();
    for holder in holders.values().flatten() {
        *held.entry(holder).or_default() += 1;
    }
    // The remainder goes first to the replicas that have more than the least already, which saves a move for each.
    let mut by_claim: Vec<&R> = replicas.iter().collect();
    by_claim.sort_by_key(|replica| held.get(replica).is_none_or(|count| *count <= least));
    let remainder = holders.len() % replicas.len();
    let mut room: BTreeMap<&R, usize> = by_claim
        .into_iter()
        .enumerate()
        .map(|(rank, replica)| (replica, least + usize::from(rank < remainder)))
        .collect();

    let mut assigned = BTreeMap::new();
    let mut moving = Vec::new();
    for (cluster, holder) in holders {
        match holder.as_ref().and_then(|holder| Some((holder, room.get_mut(holder)?))) {
            Some((holder, room)) if *room > 0 => {
                *room -= 1;
                assigned.insert(cluster.clone(), holder.clone());
            }
            _ => moving.push(cluster.clone()),
        }
    }
    let places = room.into_iter().flat_map(|(replica, room)| std::iter::repeat_n(replica, room));
    assigned.extend(moving.into_iter().zip(places.cloned()));
    assigned
}
