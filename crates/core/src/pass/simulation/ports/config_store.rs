//! The config's own object. Every write holds only for one version of it.

use std::sync::Arc;

use super::{
    super::{
        checks,
        faults::Request,
        server::{Change, ConfigChange},
    },
    ModelPorts,
};
use crate::{
    api::{Entry, RollbackState, Status, names},
    model::{Config, Error, Severity},
    pass::ports::ConfigStore,
    plan::deletion::Teardown,
};

const WRITE_ATTEMPTS: usize = 5;

impl ModelPorts {
    /// Stores `result`, which must have the resource version that it was made from.
    async fn store(&self, result: Config) -> Result<(), Error> {
        let slot = self.acting.slot;
        self.world().operator.configs[slot].expected_status.clone_from(&result.status);
        let change = Change::Config(ConfigChange { slot, expected_version: result.version(), result }.into());
        let reply = self.send(change, |world| world.server.configs[slot].clone()).await;
        let mut world = self.world();
        if let Ok(Some(stored)) = &reply {
            self.known_status.replace(stored.status.clone());
            world.cache_reply(slot, stored.clone());
        }
        world.operator.configs[slot].expected_status = None;
        reply.map(drop)
    }

    async fn read_again(&self) -> Result<(), Error> {
        self.request(Request::Config).await?;
        let mut world = self.world();
        if let Some(stored) = world.server.configs[self.acting.slot].clone() {
            world.cache_reply(self.acting.slot, stored);
        }
        Ok(())
    }
}

impl ConfigStore for ModelPorts {
    async fn add_finalizer(&self, first_inventory: &[Entry]) -> Result<(), Error> {
        let mut config = Config::clone(&self.acting.config);
        if config.has_finalizer() && config.has_orphan_record == Some(true) {
            return Ok(());
        }
        config.finalizers = vec![names::FINALIZER.into()];
        config.has_orphan_record = Some(true);
        if !first_inventory.is_empty() {
            let stored = config.status.as_deref().cloned().unwrap_or_default();
            config.status = Some(Status { resources: first_inventory.to_vec(), ..stored }.into());
        }
        self.store(config).await
    }

    async fn remove_finalizer(&self) -> Result<(), Error> {
        self.store(Config { finalizers: Vec::new(), ..Config::clone(&self.acting.config) }).await
    }

    async fn write_status(&self, status: &Arc<Status>) -> Result<(), Error> {
        checks::on_status(&mut self.world(), &self.acting, status, self.has_flawed_render.get());
        for _ in 0..WRITE_ATTEMPTS {
            let cached = self.world().operator.configs[self.acting.slot].config.clone();
            let Some(stored) = cached.filter(|stored| stored.owner == self.acting.config.owner) else { return Ok(()) };
            if stored.status.as_ref() == Some(status) {
                return Ok(());
            }
            if stored.status != *self.known_status.borrow() {
                break;
            }
            match self.store(Config { status: Some(status.clone()), ..Config::clone(&stored) }).await {
                Err(error) if error.severity == Severity::Stale => self.read_again().await?,
                result => return result,
            }
        }
        Err(Error::new(Severity::Stale, "the config has changed"))
    }

    async fn write_rollback_state(&self, state: Option<&RollbackState>) -> Result<(), Error> {
        let cached = self.world().operator.configs[self.acting.slot].config.clone();
        let Some(stored) = cached.filter(|stored| stored.owner == self.acting.config.owner) else { return Ok(()) };
        let known_status = self.known_status.borrow().clone();
        let result =
            self.store(Config { rollback_state: state.cloned().map(Box::new), ..Config::clone(&stored) }).await;
        self.known_status.replace(known_status);
        result
    }

    async fn teardown(&self) -> Result<Teardown, Error> {
        self.request(Request::Read).await.map(|()| Teardown::default())
    }
}
