//! A bound on work at once, under which no tenant can take all.
//!
//! A tenant gets a further slot only while more are free than it holds. Alone it gets half, the next gets half of the
//! rest, and the last free slot is for one that has none.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Clone)]
pub struct Slots(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    freed: Notify,
}

struct State {
    free: usize,
    tenants: HashMap<String, Tenant>,
}

#[derive(Default)]
struct Tenant {
    held: usize,
    /// Those that hold a slot or wait for one.
    present: usize,
    /// Keeps its work in order, and lets only the first of it wake when a slot is freed.
    line: Arc<tokio::sync::Mutex<()>>,
}

pub struct Slot {
    slots: Slots,
    tenant: String,
    is_held: bool,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::new(State { free: count, tenants: HashMap::new() }),
            freed: Notify::new(),
        }))
    }

    pub async fn take(&self, tenant: &str) -> Slot {
        let line = {
            let mut state = self.0.state.lock();
            let tenant = state.tenants.entry(tenant.to_owned()).or_default();
            tenant.present += 1;
            tenant.line.clone()
        };
        let mut slot = Slot { slots: self.clone(), tenant: tenant.to_owned(), is_held: false };
        let _first = line.lock().await;
        loop {
            let freed = self.0.freed.notified();
            if self.grant(tenant) {
                slot.is_held = true;
                return slot;
            }
            freed.await;
        }
    }

    fn grant(&self, tenant: &str) -> bool {
        let State { free, tenants } = &mut *self.0.state.lock();
        let Some(tenant) = tenants.get_mut(tenant).filter(|tenant| *free > tenant.held) else { return false };
        (tenant.held, *free) = (tenant.held + 1, *free - 1);
        true
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let State { free, tenants } = &mut *self.slots.0.state.lock();
        let Some(tenant) = tenants.get_mut(&self.tenant) else { return };
        tenant.present -= 1;
        if self.is_held {
            (tenant.held, *free) = (tenant.held - 1, *free + 1);
            self.slots.0.freed.notify_waiters();
        }
        if tenant.present == 0 {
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
        let grab = |tenant| std::iter::from_fn(|| slots.take(tenant).now_or_never()).collect::<Vec<_>>();
        let held = ["a", "b", "c", "d", "e"].map(grab);
        assert_eq!(held.each_ref().map(Vec::len), [4, 2, 1, 1, 0]);
        let mut waiting = Box::pin(slots.take("e"));
        assert!((&mut waiting).now_or_never().is_none());
        drop(held);
        assert!(waiting.now_or_never().is_some());
        assert!(slots.0.state.lock().tenants.is_empty());
    }
}
