//! A limit on concurrent work, under which no tenant can take every slot.
//!
//! A tenant gets a further slot only while more are free than it holds. So a tenant alone gets half of the slots, the
//! next gets half of the rest, and the last free slot is kept for a tenant that has none.

mod lanes;

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

pub use self::lanes::Lanes;

/// Its clones share the slots.
#[derive(Clone)]
pub struct Slots(Arc<SharedSlots>);

struct SharedSlots {
    allocation: Mutex<Allocation>,
    slot_freed: Notify,
    slot_refused: Notify,
}

struct Allocation {
    free: usize,
    tenants: HashMap<String, Tenant>,
}

#[derive(Default)]
struct Tenant {
    held: usize,
    held_or_waiting: usize,
    /// The tenant's waiters queue on this lock. That keeps them in order, and only the first wakes for a freed slot.
    queue: Arc<tokio::sync::Mutex<()>>,
}

/// Dropping it frees the slot.
pub struct Slot {
    slots: Slots,
    tenant: String,
    /// This is false during the wait, so that a wait which is cancelled frees no slot.
    is_held: bool,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(SharedSlots {
            allocation: Mutex::new(Allocation { free: count, tenants: HashMap::new() }),
            slot_freed: Notify::new(),
            slot_refused: Notify::new(),
        }))
    }

    /// Waits until the tenant may have another slot.
    pub async fn acquire(&self, tenant: &str) -> Slot {
        let queue = {
            let mut allocation = self.0.allocation.lock();
            let tenant = allocation.tenants.entry(tenant.to_owned()).or_default();
            tenant.held_or_waiting += 1;
            tenant.queue.clone()
        };
        let mut slot = Slot { slots: self.clone(), tenant: tenant.to_owned(), is_held: false };
        let _head_of_queue = queue.lock().await;
        loop {
            let slot_freed = self.0.slot_freed.notified();
            if self.try_acquire(tenant) {
                slot.is_held = true;
                return slot;
            }
            self.0.slot_refused.notify_waiters();
            slot_freed.await;
        }
    }

    /// Completes once anyone waits for a slot.
    async fn contended(&self) {
        loop {
            let slot_refused = self.0.slot_refused.notified();
            if self.0.allocation.lock().tenants.values().any(|tenant| tenant.held_or_waiting > tenant.held) {
                return;
            }
            slot_refused.await;
        }
    }

    fn try_acquire(&self, tenant: &str) -> bool {
        let Allocation { free, tenants } = &mut *self.0.allocation.lock();
        match tenants.get_mut(tenant) {
            Some(tenant) if *free > tenant.held => {
                tenant.held += 1;
                *free -= 1;
                true
            }
            _ => false,
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Allocation { free, tenants } = &mut *self.slots.0.allocation.lock();
        let Some(tenant) = tenants.get_mut(&self.tenant) else { return };
        tenant.held_or_waiting -= 1;
        if self.is_held {
            tenant.held -= 1;
            *free += 1;
            self.slots.0.slot_freed.notify_waiters();
        }
        if tenant.held_or_waiting == 0 {
            tenants.remove(&self.tenant);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn greedy_tenants_leave_room_and_the_bound_holds() {
        let slots = Slots::new(8);
        let acquire_all = |tenant| std::iter::from_fn(|| slots.acquire(tenant).now_or_never()).collect::<Vec<_>>();
        let held = ["a", "b", "c", "d", "e"].map(acquire_all);
        assert_eq!(held.each_ref().map(Vec::len), [4, 2, 1, 1, 0]);
        let mut waiting = Box::pin(slots.acquire("e"));
        assert!((&mut waiting).now_or_never().is_none());
        drop(held);
        assert!(waiting.now_or_never().is_some());
        assert!(slots.0.allocation.lock().tenants.is_empty());
    }
}
