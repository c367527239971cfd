//! The records that wait to be posted. Configs take turns, and each one's records keep their order.

use std::collections::VecDeque;

use super::record::Record;

const CAPACITY: usize = 1000;

/// A queue for each config, none of them empty.
#[derive(Default)]
pub struct Outbox(VecDeque<VecDeque<Record>>);

impl Outbox {
    /// When it is full, gives the record that had to go: the oldest of the config with the most.
    pub fn push(&mut self, record: Record) -> Option<Record> {
        let is_same = |other: &Record| other.name == record.name && other.namespace == record.namespace;
        match self.0.iter_mut().find(|queue| queue.front().is_some_and(is_same)) {
            Some(queue) => queue.push_back(record),
            None => self.0.push_back([record].into()),
        }
        if self.len() <= CAPACITY {
            return None;
        }
        let dropped = self.0.iter_mut().rev().max_by_key(|queue| queue.len())?.pop_front();
        self.0.retain(|queue| !queue.is_empty());
        dropped
    }

    pub fn pop(&mut self) -> Option<Record> {
        let mut queue = self.0.pop_front()?;
        let record = queue.pop_front();
        self.0.extend(Some(queue).filter(|queue| !queue.is_empty()));
        record
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(VecDeque::len).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::{NotificationKind, fixtures::posted};

    #[test]
    fn a_config_that_fills_it_loses_its_own_oldest_and_does_not_keep_another_waiting() {
        let noisy = |number: usize| posted("noisy", NotificationKind::DriftDetected, Some(&number.to_string()));
        let (mut outbox, quiet) = (Outbox::default(), posted("quiet", NotificationKind::Stalled, None));
        assert!((0..CAPACITY).all(|number| outbox.push(noisy(number)).is_none()));
        assert_eq!(outbox.push(quiet.clone()), Some(noisy(0)));
        assert_eq!(outbox.len(), CAPACITY);
        assert_eq!([outbox.pop(), outbox.pop(), outbox.pop()], [noisy(1), quiet, noisy(2)].map(Some));
    }
}
