//! The configs that wait for a pass. A config is queued once however often it is woken, and runs in one pass at a time.
//!
//! There are two lanes, each a kube `scheduler` with its own workers, so that a flood of new configs or of retries does
//! not hold up a correction. kube's `Controller` is the same with one lane.

use std::{
    collections::HashMap,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Instant,
};

use futures::{
    StreamExt,
    channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded},
};
use kube::runtime::scheduler::{ScheduleRequest, Scheduler, scheduler};
use parking_lot::Mutex;

use crate::{model::ConfigId, telemetry::metrics::METRICS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// A new spec, or a retry.
    Bulk,
    /// An object changed.
    Urgent,
}

type Request = ScheduleRequest<ConfigId>;
type Schedule = Pin<Box<Scheduler<ConfigId, UnboundedReceiver<Request>>>>;

/// The side that watches and passes push to.
pub struct Queue {
    bulk: UnboundedSender<Request>,
    urgent: UnboundedSender<Request>,
    /// The configs that were woken since their last pass began. It keeps the channels as short as this.
    woken: Mutex<HashMap<ConfigId, Lane>>,
    /// A request for "now" would wait for the timer's next tick; one for the past does not.
    past: Instant,
}

/// The side that starts the passes.
pub struct Dispatcher {
    queue: Arc<Queue>,
    /// In the order in which they are served.
    lanes: [(Lane, Schedule); 2],
    running: HashMap<ConfigId, Lane>,
    workers: usize,
}

impl Queue {
    /// With this many workers for each lane.
    pub fn new(workers: usize) -> (Arc<Self>, Dispatcher) {
        let ((bulk, of_bulk), (urgent, of_urgent)) = (unbounded(), unbounded());
        let queue = Arc::new(Self { bulk, urgent, woken: Mutex::default(), past: Instant::now() });
        let lanes =
            [(Lane::Urgent, of_urgent), (Lane::Bulk, of_bulk)].map(|(lane, of)| (lane, Box::pin(scheduler(of))));
        (queue.clone(), Dispatcher { queue, lanes, running: HashMap::new(), workers })
    }

    pub fn push(&self, id: &ConfigId, lane: Lane) {
        let mut woken = self.woken.lock();
        if woken.get(id).is_none_or(|known| *known < lane) {
            woken.insert(id.clone(), lane);
            METRICS.queue_depth.set(i64::try_from(woken.len()).unwrap_or(i64::MAX));
            self.send(id, lane, self.past);
        }
    }

    fn send(&self, id: &ConfigId, lane: Lane, at: Instant) {
        let sender = if lane == Lane::Urgent { &self.urgent } else { &self.bulk };
        // Fails only once the operator has stopped.
        let _ = sender.unbounded_send(ScheduleRequest { message: id.clone(), run_at: at.into() });
    }
}

impl Dispatcher {
    /// Cancel-safe. Each config that it gives must be handed back through [`Self::done`].
    pub async fn next(&mut self) -> ConfigId {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<ConfigId> {
        for (lane, scheduler) in &mut self.lanes {
            let running = &self.running;
            if running.values().filter(|other| *other == lane).count() >= self.workers {
                // So that the requests keep the order in which they came.
                let _ = scheduler.as_mut().hold().poll_next_unpin(context);
            } else if let Poll::Ready(Some(id)) =
                scheduler.as_mut().hold_unless(|id| !running.contains_key(id)).poll_next_unpin(context)
            {
                let mut woken = self.queue.woken.lock();
                woken.remove(&id);
                METRICS.queue_depth.set(i64::try_from(woken.len()).unwrap_or(i64::MAX));
                self.running.insert(id.clone(), *lane);
                return Poll::Ready(id);
            }
        }
        Poll::Pending
    }

    pub fn done(&mut self, id: &ConfigId, again: Option<Instant>) {
        self.running.remove(id);
        again.into_iter().for_each(|at| self.queue.send(id, Lane::Bulk, at));
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    async fn next(dispatcher: &mut Dispatcher) -> Option<String> {
        tokio::time::timeout(Duration::from_millis(50), dispatcher.next()).await.ok().map(|id| id.name.to_string())
    }

    #[tokio::test]
    async fn a_full_bulk_lane_does_not_hold_up_a_correction_and_no_config_runs_twice_at_once() {
        let (queue, mut dispatcher) = Queue::new(1);
        let [a, b, c] = ["a", "b", "c"].map(|name| ConfigId::new("n", name));
        queue.push(&a, Lane::Bulk);
        assert_eq!(next(&mut dispatcher).await.unwrap(), "a");
        queue.push(&b, Lane::Bulk);
        assert_eq!(next(&mut dispatcher).await, None, "the bulk lane is full");
        queue.push(&a, Lane::Urgent);
        queue.push(&c, Lane::Urgent);
        assert_eq!(next(&mut dispatcher).await.unwrap(), "c");
        dispatcher.done(&c, None);
        assert_eq!(next(&mut dispatcher).await, None, "a is still running");
        dispatcher.done(&a, None);
        assert_eq!([next(&mut dispatcher).await.unwrap(), next(&mut dispatcher).await.unwrap()], ["a", "b"]);
        dispatcher.done(&b, Some(Instant::now()));
        assert_eq!([next(&mut dispatcher).await, next(&mut dispatcher).await], [Some("b".into()), None]);
    }
}
