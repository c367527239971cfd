//! The content of a config with remote sources: what the operator kept of it, or else what the remotes have now.

use std::{collections::HashMap, sync::Arc};

use desiredconfig_core::{
    api::Spec,
    compare::Secrecy,
    model::{Config, Error, ObjectKey},
    plan::Desired,
};
use desiredconfig_render::Access;
use serde_json::Value;

use super::session::Session;
use crate::{
    reconcile::explain_copy,
    source::{
        Archive, Shelf, pinned_marks,
        remote::{Output, Wanted, assemble, inputs, render},
        unpack,
    },
};

/// The last good content, if it has a copy. With `current`, only if no later one was fetched.
pub(super) async fn kept(
    session: &Session,
    config: &Config,
    spec: &Spec,
    current: bool,
) -> Result<Option<Desired>, Error> {
    let fetched = config.status.as_ref().and_then(|status| status.fetched.as_ref());
    let copy = fetched.and_then(|it| it.copy.as_ref().filter(|copy| !current || copy.version == it.version));
    let Some(copy) = copy else { return Ok(None) };
    let archive = Archive { actor: session.actor.clone(), config: &config.owner };
    let snapshot = archive.fetch(Shelf::Fetched(copy.slot), &copy.kept).await.map_err(|error| {
        Error::invalid(format!("cannot read what the operator kept of its sources: {}", explain_copy(error).message))
    })?;
    Ok(Some(snapshot.restore(spec, &config.id().namespace, &copy.version, config.generation)))
}

pub(super) async fn fetched(
    session: &Session,
    config: &Config,
    spec: &Arc<Spec>,
    at_hand: &HashMap<ObjectKey, &Value>,
) -> Result<Desired, Error> {
    let (id, namespace) = (config.id(), &*config.id().namespace);
    let stored = unpack(spec, &session.sources(config, spec, at_hand).await?.0).map_err(|(error, _)| error)?;
    let access = Access { prefixes: session.allowed_sources.clone(), is_trusted: true };
    let (reachable, withheld) = without_stray_credentials(spec, &access)?;
    let mut objects = HashMap::new();
    for (resource, key) in inputs(&reachable, namespace) {
        let object = session.source(&resource, &key, at_hand).await?.0;
        objects.insert(key, object);
    }
    let mut outputs = Vec::new();
    for wanted in Wanted::all(&reachable, id, &objects, &access)? {
        let output = output(session, &wanted).await.map_err(|mut error| {
            if withheld.contains(&wanted.index) {
                error.message += "; its secretRef was not sent, since no --allow-source names that URL";
            }
            error
        });
        outputs.push(Arc::new(output?));
    }
    // Without it, generated fields go by the live objects.
    let earlier = kept(session, config, spec, false).await.ok().flatten();
    let status = config.status.clone().unwrap_or_default();
    let assembled =
        assemble(&session.actor, (spec, namespace), (stored, &outputs), Some((earlier.as_ref(), &status))).await;
    let desired = assembled.map_err(|(key, error)| {
        Error::invalid(format!("{key}: {}", session.explain(&error, Secrecy::Secret).message))
    })??;
    let same = earlier.filter(|earlier| earlier.identity.whole == desired.identity.whole);
    Ok(desired.marked(same.map_or_else(|| pinned_marks("new", config.generation), |same| same.marks)))
}

/// A pull request may point a source at its author's server. Also gives the sources that have lost their `secretRef`.
fn without_stray_credentials(spec: &Spec, access: &Access) -> Result<(Spec, Vec<usize>), Error> {
    let (mut spec, mut withheld) = (spec.clone(), Vec::new());
    let named = Access { is_trusted: false, ..access.clone() };
    for (index, source) in spec.resources_from.iter_mut().enumerate().filter(|(_, it)| it.secret_ref.is_some()) {
        let location =
            Wanted::location(source).map_err(|why| Error::invalid(format!("resourcesFrom[{index}]: {why}")))?;
        if desiredconfig_render::allows(&named, &location).is_err() {
            source.secret_ref = None;
            withheld.push(index);
        }
    }
    Ok((spec, withheld))
}

async fn output(session: &Session, wanted: &Wanted) -> Result<Output, Error> {
    let cluster = session.actor.cluster.catalog.capabilities().await;
    let cluster = cluster.map_err(|error| session.explain(&error, Secrecy::Public))?;
    let revision = session.revision_of(&wanted.remote).await.map_err(|failure| wanted.explain(&failure))?;
    render(&session.renderer, wanted, &revision, &cluster).await.map_err(|failure| wanted.explain(&failure))
}
