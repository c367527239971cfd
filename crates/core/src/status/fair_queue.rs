//! A queue in which namespaces take turns, so that one with much to do does not keep the others waiting.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

/// Identifies an item while it is in the queue. A later item has a higher ticket.
pub type Ticket = u64;

/// A round-robin queue. The items of one namespace leave in the order in which they came.
pub struct FairQueue<T> {
    /// How many items of one namespace leave in a row.
    items_per_turn: usize,
    /// The keys of `queues`. The namespace whose turn it is comes first.
    turn_order: VecDeque<Arc<str>>,
    queues: HashMap<Arc<str>, NamespaceQueue<T>>,
    last_ticket: Ticket,
    len: usize,
}

struct NamespaceQueue<T> {
    items: BTreeMap<Ticket, T>,
    popped_this_turn: usize,
}

impl<T> FairQueue<T> {
    /// Creates a queue in which a namespace's turn ends after `items_per_turn` items.
    pub fn new(items_per_turn: usize) -> Self {
        Self { items_per_turn, turn_order: VecDeque::new(), queues: HashMap::new(), last_ticket: 0, len: 0 }
    }

    /// Returns the number of items in all namespaces.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Returns whether no namespace has an item.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Adds an item behind the others of its namespace. Returns the ticket with which it can be removed.
    pub fn push(&mut self, namespace: &Arc<str>, item: T) -> Ticket {
        let queue = self.queues.entry(namespace.clone()).or_insert_with(|| {
            self.turn_order.push_back(namespace.clone());
            NamespaceQueue { items: BTreeMap::new(), popped_this_turn: 0 }
        });
        self.last_ticket += 1;
        self.len += 1;
        queue.items.insert(self.last_ticket, item);
        self.last_ticket
    }

    /// Removes an item, if it is still in the queue.
    pub fn remove(&mut self, namespace: &str, ticket: Ticket) {
        let Some(queue) = self.queues.get_mut(namespace) else { return };
        if queue.items.remove(&ticket).is_some() {
            self.len -= 1;
        }
    }

    /// Takes the oldest item of the first namespace that is eligible. The skipped namespaces keep their places.
    pub fn pop(&mut self, is_eligible: impl Fn(&str) -> bool) -> Option<T> {
        // A namespace stays in the turn order when its last item is removed or dropped, so a turn can yield nothing.
        loop {
            let position = self.turn_order.iter().position(|namespace| is_eligible(namespace))?;
            let queue = self.queues.get_mut(self.turn_order.get(position)?)?;
            let oldest = queue.items.pop_first();
            queue.popped_this_turn += 1;
            if queue.items.is_empty() {
                let namespace = self.turn_order.remove(position)?;
                self.queues.remove(&namespace);
            } else if queue.popped_this_turn >= self.items_per_turn {
                queue.popped_this_turn = 0;
                let namespace = self.turn_order.remove(position)?;
                self.turn_order.push_back(namespace);
            }
            if let Some((_ticket, item)) = oldest {
                self.len -= 1;
                return Some(item);
            }
        }
    }

    /// Drops the older half of the items of the namespace that has the most.
    pub fn halve_longest_queue(&mut self) {
        let Some(longest) = self.queues.values_mut().max_by_key(|queue| queue.items.len()) else { return };
        for _ in 0..longest.items.len().div_ceil(2) {
            longest.items.pop_first();
            self.len -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first letter of each item is its namespace.
    fn queue_with(items_per_turn: usize, items: &str) -> FairQueue<&str> {
        let mut queue = FairQueue::new(items_per_turn);
        for item in items.split(' ') {
            queue.push(&item[..1].into(), item);
        }
        queue
    }

    fn drain(mut queue: FairQueue<&str>) -> String {
        let items: Vec<_> = std::iter::from_fn(|| queue.pop(|_| true)).collect();
        assert!(queue.is_empty() && queue.queues.is_empty() && queue.turn_order.is_empty());
        items.join(" ")
    }

    #[test]
    fn namespaces_take_turns_and_each_keeps_its_order() {
        assert_eq!(drain(queue_with(1, "a1 a2 a3 b1 b2 c1")), "a1 b1 c1 a2 b2 a3");
        assert_eq!(drain(queue_with(2, "a1 a2 a3 b1 b2 c1")), "a1 a2 b1 b2 c1 a3");
    }

    #[test]
    fn a_namespace_that_is_passed_over_keeps_its_place() {
        let mut queue = queue_with(1, "a1 b1 b2 c1");
        assert_eq!(queue.pop(|namespace| namespace != "a"), Some("b1"));
        queue.remove("c", 4);
        assert_eq!(drain(queue), "a1 b2");
    }

    #[test]
    fn the_namespace_with_the_most_loses_its_oldest() {
        let mut queue = queue_with(1, "a1 b1 b2 b3 b4");
        queue.halve_longest_queue();
        assert_eq!(drain(queue), "a1 b3 b4");
    }
}
