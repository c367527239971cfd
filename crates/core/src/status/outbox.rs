//! The notifications that wait to be sent. Configs take turns, and each config's notifications keep their order.

use std::collections::VecDeque;

use super::record::Notification;

const CAPACITY: usize = 1000;

/// A bounded queue of notifications that is fair to each config.
#[derive(Default)]
pub struct NotificationQueue {
    /// There is one queue for each config, and none is empty. The config whose turn it is comes first.
    queues: VecDeque<VecDeque<Notification>>,
}

impl NotificationQueue {
    /// Adds a notification. If that exceeds the capacity, it drops and returns the oldest notification of the config
    /// that has the most.
    pub fn push(&mut self, notification: Notification) -> Option<Notification> {
        let is_same_config =
            |other: &Notification| other.name == notification.name && other.namespace == notification.namespace;
        match self.queues.iter_mut().find(|queue| queue.front().is_some_and(is_same_config)) {
            Some(queue) => queue.push_back(notification),
            None => self.queues.push_back([notification].into()),
        }
        if self.len() <= CAPACITY {
            return None;
        }
        // The search is reversed so that the first of several equally long queues is chosen.
        let longest = self.queues.iter_mut().rev().max_by_key(|queue| queue.len())?;
        let dropped = longest.pop_front();
        self.queues.retain(|queue| !queue.is_empty());
        dropped
    }

    /// Takes the oldest notification of the config whose turn it is.
    pub fn pop(&mut self) -> Option<Notification> {
        let mut queue = self.queues.pop_front()?;
        let notification = queue.pop_front();
        if !queue.is_empty() {
            self.queues.push_back(queue);
        }
        notification
    }

    /// Returns the number of notifications of all configs.
    pub fn len(&self) -> usize {
        self.queues.iter().map(VecDeque::len).sum()
    }

    /// Returns whether no notification is waiting.
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::{NotificationKind, fixtures::notification};

    #[test]
    fn a_config_that_fills_it_loses_its_own_oldest_and_does_not_keep_another_waiting() {
        let noisy = |number: usize| notification("noisy", NotificationKind::DriftDetected, Some(&number.to_string()));
        let quiet = notification("quiet", NotificationKind::Stalled, None);
        let mut outbox = NotificationQueue::default();
        assert!(outbox.is_empty());
        for number in 0..CAPACITY {
            assert_eq!(outbox.push(noisy(number)), None);
        }
        assert_eq!(outbox.push(quiet.clone()), Some(noisy(0)));
        assert_eq!(outbox.len(), CAPACITY);
        assert_eq!([outbox.pop(), outbox.pop(), outbox.pop()], [noisy(1), quiet, noisy(2)].map(Some));
    }
}
