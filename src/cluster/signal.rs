//! How the cache tells one part of one config that something it read has changed.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

/// Queues a config.
pub type Wake = Arc<dyn Fn() + Send + Sync>;

pub struct Signal {
    raised: AtomicBool,
    wake: Wake,
}

impl Signal {
    pub fn new(wake: &Wake) -> Arc<Self> {
        Arc::new(Self { raised: AtomicBool::new(true), wake: wake.clone() })
    }

    pub fn raise(&self) {
        self.raise_quietly();
        (self.wake)();
    }

    /// For the next pass to see, whenever that comes.
    pub fn raise_quietly(&self) {
        self.raised.store(true, Ordering::SeqCst);
    }

    /// Whether it was raised since the last call. Call this before reading, so that no change slips between.
    pub fn take(&self) -> bool {
        self.raised.swap(false, Ordering::SeqCst)
    }
}
