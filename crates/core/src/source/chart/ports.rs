//! What rendering one chart can see and do, and what it is told.

#![allow(async_fn_in_trait, reason = "each caller knows the implementation, and so whether its futures are Send")]

use jiff::Timestamp;
use serde_json::Value;

use crate::{
    api::Json,
    manifest::CompactDocument,
    model::{
        Error,
        chart::{ChartOrigin, ChartState, Draw, Lookup, TemplateRun},
    },
};

/// Everything is read as the config's identity.
pub trait ChartPorts {
    /// The manifests are post-rendered, as are those in Helm's records, so their names are those in the cluster.
    async fn run_templates(&self, run: &TemplateRun) -> Result<TemplateOutput, Error>;
    /// Returns the objects that the lookup finds. A kind that is not served has none.
    async fn read(&self, lookup: &Lookup) -> Result<Vec<Json>, Error>;
    /// Returns what Helm has deployed under the release's name.
    async fn helm_release(&self) -> Result<Option<HelmRelease>, Error>;
    fn timestamp(&self) -> Timestamp;
}

#[derive(Clone)]
pub struct TemplateOutput {
    /// It is `None` if the run failed after a lookup that had no answer, since that may be the cause.
    pub manifests: Option<Vec<CompactDocument>>,
    pub lookups: Vec<Lookup>,
    pub draws: Vec<Draw>,
}

pub struct HelmRelease {
    /// The number of the deployed revision.
    pub revision: u32,
    /// The number of the newest revision, which may have failed.
    pub newest_revision: u32,
    /// The values that Helm was given.
    pub values: Value,
    /// Hooks and `crds/` are not among these.
    pub manifests: Vec<Value>,
    pub chart_version: String,
}

/// One chart with its values.
pub struct Chart {
    /// Tells this release from the config's others, in every revision.
    pub release: String,
    /// The release's name and namespace, as the templates see them.
    pub name: String,
    pub namespace: String,
    /// A digest of the templates and the values.
    pub input_digest: String,
    /// A digest of the settings of the post-render. It is empty if there is none.
    pub post_render_digest: String,
    /// The values that the config gives, merged. It is `None` if only the renderer can read them.
    pub values: Option<Value>,
    /// The config takes over or observes what Helm may have installed.
    pub follows_helm: bool,
    pub origin: Option<ChartOrigin>,
}

impl Chart {
    /// Whether the templates make the calls that they made for this state, while their objects may have other names.
    pub(super) fn differs_only_in_post_render(&self, state: &ChartState) -> bool {
        self.input_digest == state.input_digest && self.post_render_digest != state.post_render_digest
    }
}
