//! How the cache tells one part of one config that something it read has changed.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

/// A function that queues one config.
pub type Enqueue = Arc<dyn Fn() + Send + Sync>;

/// A flag that says "something you read has changed", and that queues its config when it is raised.
pub struct ChangeSignal {
    /// Tells one reader of an object from the others.
    id: u64,
    is_raised: AtomicBool,
    enqueue: Enqueue,
}

impl ChangeSignal {
    /// Returns a signal that is raised already, since its reader has read nothing yet.
    pub fn new(enqueue: &Enqueue) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, is_raised: AtomicBool::new(true), enqueue: enqueue.clone() })
    }

    pub(super) fn id(&self) -> u64 {
        self.id
    }

    /// Sets the flag and queues the config.
    pub fn raise(&self) {
        self.raise_without_enqueue();
        (self.enqueue)();
    }

    /// Sets the flag for the next pass to see, whenever that comes.
    pub fn raise_without_enqueue(&self) {
        self.is_raised.store(true, Ordering::SeqCst);
    }

    /// Returns whether the signal was raised since the last call. Call this before reading, so that no change slips
    /// between the two.
    pub fn take(&self) -> bool {
        self.is_raised.swap(false, Ordering::SeqCst)
    }
}

/// Removes one occurrence of a signal. A reader that tracks the same thing twice is in the list twice.
pub(super) fn remove_once(signals: &mut Vec<Arc<ChangeSignal>>, signal: &ChangeSignal) {
    if let Some(position) = signals.iter().position(|other| other.id == signal.id) {
        signals.swap_remove(position);
    }
}
