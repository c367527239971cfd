//! The operator's cache of objects, which lags without limit, and the watches that passes hold on it.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    sync::Arc,
};

use serde_json::Value;

use super::{
    super::{
        server::{CRD, StoredSnapshot},
        world::World,
    },
    Operator, Topic,
};
use crate::{pass::ports::Watch, source::SnapshotSlot};

pub struct ModelWatch(Rc<Signal>);

pub(super) struct Signal {
    /// The config that is queued when the signal is raised.
    slot: usize,
    watched: RefCell<Option<Watched>>,
    is_raised: Cell<bool>,
}

#[derive(PartialEq)]
pub enum Watched {
    Object(usize),
    Snapshot { owner_uid: Arc<str>, slot: SnapshotSlot },
}

impl ModelWatch {
    pub fn track(&self, watched: Watched) {
        self.0.watched.replace(Some(watched));
    }

    pub fn raise_without_enqueue(&self) {
        self.0.is_raised.set(true);
    }
}

impl Watch for ModelWatch {
    fn take_change(&self) -> bool {
        self.0.is_raised.take()
    }

    fn is_down(&self) -> bool {
        false
    }

    fn last_seen(&self) -> Option<Value> {
        None
    }

    fn stop(&mut self) {
        self.0.watched.take();
    }
}

impl Operator {
    /// Returns a watch that tells of a change at once, since its holder has read nothing yet.
    pub fn new_watch(&mut self, slot: usize) -> ModelWatch {
        let signal = Rc::new(Signal { slot, watched: RefCell::default(), is_raised: Cell::new(true) });
        self.signals.retain(|other| other.strong_count() > 0);
        self.signals.push(Rc::downgrade(&signal));
        ModelWatch(signal)
    }

    pub fn tell_of_deleted_snapshot(&mut self, deleted: &StoredSnapshot) {
        self.raise(&Watched::Snapshot { owner_uid: deleted.owner_uid.clone(), slot: deleted.slot });
    }

    fn raise(&mut self, changed: &Watched) {
        for signal in self.signals.iter().filter_map(std::rc::Weak::upgrade) {
            if signal.watched.borrow().as_ref() == Some(changed) {
                signal.is_raised.set(true);
                self.configs[signal.slot].is_queued = true;
            }
        }
    }
}

impl World {
    pub fn cache_lags(&self, object: usize) -> bool {
        self.operator.cached[object] < self.server.objects[object].history.len()
    }

    pub fn in_cache(&self, object: usize) -> Option<&Value> {
        self.server.objects[object].history[self.operator.cached[object].checked_sub(1)?].json.as_deref()
    }

    pub fn cache_next_version(&mut self, object: usize) {
        self.operator.cached[object] += 1;
        self.operator.raise(&Watched::Object(object));
        if object == CRD {
            self.operator.announce(Topic::Crd);
        }
    }
}
