//! The config's folder in its repository. No config of the model names a ConfigMap or a Secret.

use std::sync::Arc;

use kube_core::Selector;
use serde_json::Value;

use super::{
    super::{
        operator::{ModelWatch, SourceWorker},
        server::{NAMES, pin_of},
    },
    ModelPorts,
};
use crate::{
    api::Spec,
    model::{Error, inputs::InputRef, provenance::RequiredRead},
    pass::ports::{ReadFrom, Sources},
    set::{Found, Purpose, RemoteQuery, Resolved},
    source::{InputValue, InputValues, Render, Renders, chart::Earlier},
};

impl ModelPorts {
    /// Starts the config's worker, unless that runs for this spec.
    fn published(&self) -> Option<Result<Render, Error>> {
        let (pin, mut world) = (pin_of(&self.acting.config), self.world());
        let new_worker = SourceWorker::start(self.acting.wish.settings.repository.unwrap(), pin, world.now());
        let worker = &mut world.operator.configs[self.acting.slot].worker;
        worker.take_if(|worker| worker.pin != pin);
        worker.get_or_insert(new_worker).published.clone()
    }
}

impl Sources for ModelPorts {
    type Watch = ModelWatch;

    fn new_watch(&self) -> ModelWatch {
        panic!("a config without inputs watched one")
    }

    async fn read_input(&self, _: &mut ModelWatch, _: &InputRef, _: ReadFrom) -> Result<InputValue, Error> {
        panic!("a config without inputs read one")
    }

    async fn require_read(&self, _: &RequiredRead) -> Result<(), Error> {
        panic!("content without inputs required a read")
    }

    async fn render(&self, _: &Spec, _: &InputValues, _: Arc<Earlier>) -> Renders {
        let (slot, published) = (self.acting.slot, self.published());
        let world = self.world();
        match published {
            None => Renders::UnderWay,
            Some(Err(error)) => {
                self.has_flawed_render.set(error.stall().is_some());
                Renders::Failed(error)
            }
            Some(Ok(render)) => {
                let commit: usize = render.source.observed.revision.parse().unwrap();
                self.has_flawed_render.set(world.edits[commit].wishes[slot].flaw.is_some());
                Renders::Done(vec![render])
            }
        }
    }

    async fn list_secrets(&self, _: &mut ModelWatch, _: &Selector) -> Result<Vec<Value>, Error> {
        panic!("a config without a clusters generator listed Secrets")
    }

    async fn resolve(
        &self,
        _: Purpose,
        queries: &[RemoteQuery],
        _: &InputValues,
    ) -> Result<Option<Vec<Resolved>>, Error> {
        // The generator's repository is the only one, so nothing is left to ask for the pins.
        if queries.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let Some(Render { source, last_confirmed }) = self.published().transpose()? else { return Ok(None) };
        let observed = source.observed.clone();
        let wish = self.world().edits[observed.revision.parse::<usize>().unwrap()].wishes[self.acting.slot];
        let found = wish.listed().map(|(object, _)| Found { path: NAMES[object].to_owned(), text: String::new() });
        Ok(Some(vec![Resolved { observed, chart_digest: None, found: found.collect(), last_confirmed }]))
    }

    fn set_earlier(&self, _: Arc<Earlier>) {}

    fn stop_rendering(&self) {
        self.world().operator.configs[self.acting.slot].worker = None;
    }
}
