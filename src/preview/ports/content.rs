//! Has the [loader](desiredconfig_core::pass::load) give a config's content, with the rights of whoever runs the command.

use std::sync::Arc;

use desiredconfig_core::{
    api::Spec,
    model::{Config, Error, Fetch, Stall},
    pass::{Memory, load},
    plan::{ReconcileOptions, acting_mode},
    source::Content,
};
use desiredconfig_render::AccessPolicy;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::shared::{Given, GivenObjects, PreviewPorts};
use crate::{preview::session::Session, source::location};

/// Returns the content that the operator has: from its snapshot if that is current, and otherwise from the sources.
pub async fn load_as_operator(session: &Session, config: &Config, spec: &Spec) -> Result<Arc<Content>, Error> {
    let status = config.status.clone().unwrap_or_default();
    let fetched = status.fetched.as_deref();
    let has_current_snapshot =
        fetched.is_some_and(|fetched| fetched.copy.as_ref().is_some_and(|copy| copy.version == fetched.version));
    if spec.has_remote() && has_current_snapshot {
        let assumed = &Mutex::default();
        let ports = PreviewPorts::new(session, Given::default(), assumed).for_config(config);
        let content = load::load_last_good(&ports, config, spec, &status).await;
        let content =
            content.map_err(|error| Error::from(error).context("cannot read what the operator kept of its sources"));
        if let Some(content) = content? {
            return Ok(content);
        }
    }
    load_newest(session, config, spec, &GivenObjects::new()).await
}

/// Returns what the sources give now.
pub async fn load_newest(
    session: &Session,
    config: &Config,
    spec: &Spec,
    given_objects: &GivenObjects<'_>,
) -> Result<Arc<Content>, Error> {
    let mut spec = spec.clone();
    let withheld_credentials = &withhold_stray_credentials(&mut spec, &session.allowed_sources)?;
    let assumed = &Mutex::default();
    let ports = PreviewPorts {
        given_objects: Some(given_objects),
        withheld_credentials,
        ..PreviewPorts::new(session, Given::default(), assumed).for_config(config)
    };
    let now = Timestamp::now();
    let options = &ReconcileOptions {
        is_preview: true,
        now,
        ..ReconcileOptions::new(&config.owner, &spec, acting_mode(&spec, now))
    };
    let previous = &config.status.clone().unwrap_or_default();
    let loaded = Box::pin(load::load(&ports, config, options, previous, &mut Memory::default())).await;
    match (loaded.fetch, loaded.content) {
        (Fetch::Failed(error), _) => Err(error),
        (Fetch::Done, Some(content)) => Ok(content),
        _ => Err(Error::new(Stall::InvalidSource, "resourcesFrom: the sources gave no content")),
    }
}

/// A pull request may point a source at its author's server, so a credential goes only to an allowed URL. Returns the
/// positions of the sources that have lost their `secretRef`.
fn withhold_stray_credentials(spec: &mut Spec, allowed_prefixes: &[String]) -> Result<Vec<usize>, Error> {
    let access = AccessPolicy { prefixes: allowed_prefixes.to_vec(), is_trusted: false };
    let mut withheld = Vec::new();
    for (index, source) in spec.resources_from.iter_mut().enumerate().filter(|(_, source)| source.secret_ref.is_some())
    {
        let location = location(source).map_err(|why| Error::invalid(format!("resourcesFrom[{index}]: {why}")))?;
        if desiredconfig_render::check_location(&access, &location).is_err() {
            source.secret_ref = None;
            withheld.push(index);
        }
    }
    Ok(withheld)
}
