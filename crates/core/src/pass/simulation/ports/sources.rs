//! The config's folder in its repository. No config of the model names a ConfigMap or a Secret.

use std::sync::Arc;

use kube_core::Selector;
use serde_json::Value;

use super::{
    super::operator::{ModelWatch, SourceWorker},
    ModelPorts,
};
use crate::{
    api::Spec,
    model::{Error, inputs::InputRef, provenance::RequiredRead},
    pass::ports::{ReadFrom, Sources},
    set::{Purpose, RemoteQuery, Resolved},
    source::{InputValue, InputValues, Renders, chart::Earlier},
};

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
        let slot = self.acting.slot;
        let mut world = self.world();
        let new_worker = SourceWorker::start(self.acting.wish.settings.repository.unwrap(), world.now());
        match world.operator.configs[slot].worker.get_or_insert(new_worker).published.clone() {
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
        panic!("a config that is no set listed Secrets")
    }

    async fn resolve(&self, _: Purpose, _: &[RemoteQuery], _: &InputValues) -> Result<Option<Vec<Resolved>>, Error> {
        panic!("a config that is no set resolved a remote")
    }

    fn set_earlier(&self, _: Arc<Earlier>) {}

    fn stop_rendering(&self) {
        self.world().operator.configs[self.acting.slot].worker = None;
    }
}
