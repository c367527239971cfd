//! The model as a pass sees it. Every request waits for its turn, so that anything can happen before and after it.

mod cluster;
mod config_store;
mod nodes;
mod other_configs;
mod snapshots;
mod sources;

use std::{
    cell::{Cell, RefCell, RefMut},
    future::poll_fn,
    rc::Rc,
    sync::Arc,
    task::Poll,
    time::Instant,
};

use jiff::Timestamp;

use super::{
    checks::Acting,
    faults::Request,
    operator::ModelWatch,
    server::Change,
    world::{InFlight, World},
};
use crate::{
    api::Status,
    model::{Config, Error, Severity},
    pass::ports::{Ports, Runner, Runtime},
};

/// The ports of one pass.
pub struct ModelPorts {
    world: Rc<RefCell<World>>,
    pub acting: Acting,
    /// The stored status that this pass has gone by. One that differs was written by someone else.
    known_status: RefCell<Option<Arc<Status>>>,
    /// The pass has been given a render that it can't use.
    has_flawed_render: Cell<bool>,
}

impl ModelPorts {
    pub fn new(world: Rc<RefCell<World>>, slot: usize, config: Arc<Config>) -> Self {
        let known_status = config.status.clone().into();
        let acting = Acting::new(&world.borrow(), slot, config);
        Self { world, acting, known_status, has_flawed_render: Cell::default() }
    }

    fn world(&self) -> RefMut<'_, World> {
        self.world.borrow_mut()
    }

    /// A set's objects are configs, which are at home.
    fn is_cluster_down(&self) -> bool {
        !self.acting.wish.settings.is_set && self.world().server.outage.is_some()
    }

    /// Waits until the run lets one message of this pass through. Concurrent requests may overtake each other.
    async fn turn(&self) {
        poll_fn(|context| {
            context.waker().wake_by_ref();
            let mut world = self.world();
            if !world.has_turn || world.one_in(8) {
                return Poll::Pending;
            }
            world.has_turn = false;
            Poll::Ready(())
        })
        .await
    }

    /// Waits until the request has reached the server, unless it is lost or refused.
    async fn request(&self, request: Request) -> Result<(), Error> {
        self.turn().await;
        if self.is_cluster_down() && matches!(request, Request::Discovery | Request::Read | Request::Write) {
            return Err(Error::new(Severity::Transient, "the cluster is down"));
        }
        self.world().admit(request)
    }

    /// Waits for the reply to a write that has been made. That can be lost too.
    async fn reply(&self) -> Result<(), Error> {
        self.turn().await;
        self.world().deliver(25)
    }

    /// Sends a write, and returns what `read_reply` finds just after it has landed.
    async fn send<T>(&self, change: Change, read_reply: impl FnOnce(&World) -> T) -> Result<T, Error> {
        let request = if matches!(change, Change::Object(_)) { Request::Write } else { Request::Config };
        let number = self.world().next_serial();
        self.world().in_flight.push(InFlight { number, slot: self.acting.slot, change });
        let arrival = self.request(request).await;
        let reply = {
            let mut world = self.world();
            let sent = world.in_flight.extract_if(.., |sent| sent.number == number).next().unwrap();
            arrival?;
            if !world.land(sent.change) {
                return Err(Error::new(Severity::Stale, "it has changed"));
            }
            read_reply(&world)
        };
        self.reply().await.map(|()| reply)
    }
}

impl Runtime for ModelPorts {
    fn runner(&self) -> Runner {
        Runner::Operator
    }

    fn now(&self) -> Instant {
        self.world().now()
    }

    fn timestamp(&self) -> Timestamp {
        Timestamp::UNIX_EPOCH + self.world().elapsed
    }

    async fn yield_if_busy(&self) {}

    fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

impl Ports for ModelPorts {
    type Watch = ModelWatch;
    type Cluster = Self;
    type Nodes = Self;
    type ConfigStore = Self;
    type Sources = Self;
    type Snapshots = Self;
    type OtherConfigs = Self;

    fn cluster(&self) -> &Self {
        self
    }

    fn nodes(&self) -> &Self {
        self
    }

    fn config_store(&self) -> &Self {
        self
    }

    fn sources(&self) -> &Self {
        self
    }

    fn snapshots(&self) -> &Self {
        self
    }

    fn other_configs(&self) -> &Self {
        self
    }
}
