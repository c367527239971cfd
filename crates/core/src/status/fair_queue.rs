//! A queue in which namespaces take turns, so that one with much to do does not keep the others waiting.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
};

/// Names an item for as long as it waits.
pub type Ticket = u64;

pub struct FairQueue<T> {
    /// How many items of one namespace go in a row.
    turn: usize,
    /// The namespaces of `lines`, next first.
    order: VecDeque<Arc<str>>,
    lines: HashMap<Arc<str>, Line<T>>,
    tickets: Ticket,
    len: usize,
}

struct Line<T> {
    items: BTreeMap<Ticket, T>,
    /// In its present turn.
    served: usize,
}

impl<T> FairQueue<T> {
    pub fn new(turn: usize) -> Self {
        Self { turn, order: VecDeque::new(), lines: HashMap::new(), tickets: 0, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, namespace: &Arc<str>, item: T) -> Ticket {
        let line = self.lines.entry(namespace.clone()).or_insert_with(|| {
            self.order.push_back(namespace.clone());
            Line { items: BTreeMap::new(), served: 0 }
        });
        (self.tickets, self.len) = (self.tickets + 1, self.len + 1);
        line.items.insert(self.tickets, item);
        self.tickets
    }

    pub fn remove(&mut self, namespace: &str, ticket: Ticket) {
        let removed = self.lines.get_mut(namespace).and_then(|line| line.items.remove(&ticket));
        self.len -= usize::from(removed.is_some());
    }

    /// The oldest item of the first namespace that may go. The others keep their places.
    pub fn pop(&mut self, may_go: impl Fn(&str) -> bool) -> Option<T> {
        loop {
            let place = self.order.iter().position(|namespace| may_go(namespace))?;
            let line = self.lines.get_mut(self.order.get(place)?)?;
            let item = line.items.pop_first();
            line.served += 1;
            if line.items.is_empty() {
                self.lines.remove(&self.order.remove(place)?);
            } else if line.served >= self.turn {
                line.served = 0;
                let namespace = self.order.remove(place)?;
                self.order.push_back(namespace);
            }
            if let Some((_, item)) = item {
                self.len -= 1;
                return Some(item);
            }
        }
    }

    /// Drops the older half of what the namespace with the most has.
    pub fn shed(&mut self) {
        let Some(longest) = self.lines.values_mut().max_by_key(|line| line.items.len()) else { return };
        for _ in 0..longest.items.len().div_ceil(2) {
            longest.items.pop_first();
            self.len -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(turn: usize, items: &str) -> FairQueue<&str> {
        let mut turns = FairQueue::new(turn);
        for item in items.split(' ') {
            turns.push(&item[..1].into(), item);
        }
        turns
    }

    fn drain(mut turns: FairQueue<&str>) -> String {
        let all: Vec<_> = std::iter::from_fn(|| turns.pop(|_| true)).collect();
        assert_eq!((turns.len(), turns.lines.len(), turns.order.len()), (0, 0, 0));
        all.join(" ")
    }

    #[test]
    fn namespaces_take_turns_and_each_keeps_its_order() {
        assert_eq!(drain(filled(1, "a1 a2 a3 b1 b2 c1")), "a1 b1 c1 a2 b2 a3");
        assert_eq!(drain(filled(2, "a1 a2 a3 b1 b2 c1")), "a1 a2 b1 b2 c1 a3");
    }

    #[test]
    fn a_namespace_that_is_passed_over_keeps_its_place() {
        let mut turns = filled(1, "a1 b1 b2 c1");
        assert_eq!(turns.pop(|namespace| namespace != "a"), Some("b1"));
        turns.remove("c", 4);
        assert_eq!(drain(turns), "a1 b2");
    }

    #[test]
    fn the_namespace_with_the_most_loses_its_oldest() {
        let mut turns = filled(1, "a1 b1 b2 b3 b4");
        turns.shed();
        assert_eq!(drain(turns), "a1 b3 b4");
    }
}
