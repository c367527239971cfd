//! A watch often brings the result of an apply before its reply does. That is no news to whoever sent it, and would
//! cost a second pass. So while an apply is under way, what the watch tells its sender waits for the reply.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

use super::Signal;
use crate::{cluster::resource::Resource, model::hash::hash};

/// With its namespace and its name.
type Object<'a> = (&'a Resource, &'a str, &'a str);

/// For each object that is being applied, the versions that have come meanwhile.
#[derive(Default)]
pub struct Echoes(Mutex<HashMap<u64, Vec<(u64, Arc<Signal>)>>>);

/// When this is dropped, the signal is raised for every version but the reply's.
pub struct Awaited<'a> {
    echoes: &'a Echoes,
    object: u64,
    pub reply: Option<u64>,
}

impl Echoes {
    pub fn await_reply(&self, object: Object) -> Awaited<'_> {
        let object = hash(object);
        self.0.lock().entry(object).or_default();
        Awaited { echoes: self, object, reply: None }
    }

    /// For the only signal on an object, which is its sender's. Says whether it was held back.
    pub fn hold_back(&self, object: Object, version: u64, signal: &Arc<Signal>) -> bool {
        self.0.lock().get_mut(&hash(object)).map(|held| held.push((version, signal.clone()))).is_some()
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        let held = self.echoes.0.lock().remove(&self.object).unwrap_or_default();
        // 0 is the version of everything on a server that does not count.
        let news = held.iter().filter(|(version, _)| *version == 0 || Some(*version) != self.reply);
        news.for_each(|(_, signal)| signal.raise());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::signal::Wake;

    #[test]
    fn only_the_version_of_the_reply_goes_untold() {
        let (echoes, resource, signal) =
            (Echoes::default(), Resource::configs(), Signal::new(&(Arc::new(|| ()) as Wake)));
        let object = (&*resource, "n", "a");
        for (seen, reply, is_told) in
            [(&[5][..], Some(5), false), (&[5, 6], Some(5), true), (&[5], None, true), (&[0], Some(0), true)]
        {
            signal.take();
            let mut awaited = echoes.await_reply(object);
            assert!(seen.iter().all(|version| echoes.hold_back(object, *version, &signal)));
            assert!(!echoes.hold_back((&resource, "n", "b"), 5, &signal));
            awaited.reply = reply;
            drop(awaited);
            assert_eq!((signal.take(), echoes.hold_back(object, 7, &signal)), (is_told, false), "{seen:?} {reply:?}");
        }
    }
}
