//! Has the [loader](desiredconfig_core::pass::load) give a config's content, with the rights of whoever runs the command.

use std::{collections::BTreeMap, sync::Arc};

use desiredconfig_core::{
    api::{InputName, Source, Spec},
    compare::Secrecy,
    model::{
        Config, ConfigId, Error, Fetch, Stall,
        inputs::{Input, InputKind, InputUse, inputs},
    },
    pass::{Memory, load},
    plan::{ReconcileOptions, acting_mode},
    source::Content,
};
use desiredconfig_render::{AccessPolicy, Location, check_location};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::shared::{Given, Loading, PreviewPorts};
use crate::{
    preview::{
        assumed::Assumed,
        checkout::git_location,
        identity::{Access, Failure, Identity},
        other_cluster::Chosen,
        session::Session,
    },
    source::{input_resource, location},
};

/// As much of a config's content as the caller may read.
pub struct Readable {
    pub content: Arc<Content>,
    /// Why each source that the content lacks was not read.
    pub unread_sources: Vec<Error>,
    /// Why the snapshot was not read, if a chart may have generated values in it.
    pub unread_snapshot: Option<Error>,
}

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
    load_newest(session, config, spec).await
}

/// Returns what the sources of a stored config give now.
pub async fn load_newest(session: &Session, config: &Config, spec: &Spec) -> Result<Arc<Content>, Error> {
    let config = &session.connect(config.clone().into(), Chosen::ByOthers).await?;
    let identity = &Identity::of(config.id(), spec, None);
    let loading = Loading { identity: Some(identity), ..Loading::default() };
    let Readable { content, unread_sources, .. } = load_readable(session, config, spec, loading).await?;
    unread_sources.into_iter().next().map_or(Ok(content), Err)
}

/// Returns what the sources give now, without those remote ones whose inputs the caller may not read.
pub async fn load_readable(
    session: &Session,
    config: &Config,
    whole_spec: &Spec,
    loading: Loading<'_>,
) -> Result<Readable, Failure> {
    let id = config.id();
    let mut spec = Spec { resources_from: Vec::new(), ..whole_spec.clone() };
    let mut withheld_credentials = Vec::new();
    let mut stand_in_index = None;
    let mut unread_sources = Vec::new();
    for (index, source) in whole_spec.resources_from.iter().enumerate() {
        let place = format!("resourcesFrom[{index}]");
        let has_stand_in = session.stand_in_of(id).is_some_and(|stand_in| stand_in.index == index);
        let mut source = source.clone();
        let is_withheld = withhold_credentials(session, id, &mut source, has_stand_in)
            .map_err(|why| Failure::invalid(why).context(&place))?;
        match require_inputs(session, id, &source, loading).await.map_err(|failure| failure.context(&place)) {
            Ok(()) => {}
            Err(Failure::Gap(error)) if source.is_remote() => {
                unread_sources.push(error);
                continue;
            }
            Err(failure) => return Err(failure),
        }
        let position = spec.resources_from.len();
        withheld_credentials.extend(is_withheld.then_some(position));
        stand_in_index = stand_in_index.or(has_stand_in.then_some(position));
        spec.resources_from.push(source);
    }

    let assumed = &Mutex::new(Assumed { unread: Some(BTreeMap::new()), ..Assumed::default() });
    let ports = PreviewPorts {
        loading,
        stand_in_index,
        withheld_credentials: &withheld_credentials,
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
    let content = match (loaded.fetch, loaded.content) {
        // The identity's rights to the inputs are known by now. This is about the caller, or about a chart's lookup.
        (Fetch::Failed(error), _) if error.is(Stall::Forbidden) => return Err(Failure::Gap(error)),
        (Fetch::Failed(error), _) => return Err(error.into()),
        (Fetch::Done, Some(content)) => content,
        _ => return Err(Error::new(Stall::InvalidSource, "resourcesFrom: the sources gave no content").into()),
    };
    let unread_snapshot = assumed.lock().unread.take().and_then(|unread| unread.into_values().next());
    let unread_snapshot = unread_snapshot.filter(|_| !content.desired.charts.is_empty());
    Ok(Readable { content, unread_sources, unread_snapshot })
}

/// Fails unless the caller can read each input of the source, and the config's identity may.
async fn require_inputs(
    session: &Session,
    id: &ConfigId,
    source: &Source,
    loading: Loading<'_>,
) -> Result<(), Failure> {
    for Input { object, used_for, .. } in inputs(std::slice::from_ref(source)) {
        let resource = input_resource(object.kind);
        let key = &object.key(&id.namespace);
        let is_release = object.kind == InputKind::HelmRelease;
        let is_given = loading.given_objects.is_some_and(|given| given.contains_key(key));
        // The user's own files may come with the roles for their config, which are not applied yet.
        let may_be_disclosed =
            matches!(used_for, InputUse::Values | InputUse::Variables) || key.namespace != id.namespace;
        if let Some(identity) = loading.identity
            && !session.reads_beyond_identity
            && (loading.is_pull_request || (may_be_disclosed && !is_given))
        {
            let access = Access::to("get", &resource, key);
            let access = if is_release { Access { verb: "list", name: "", ..access } } else { access };
            identity.require(session, loading.grants, access).await.map_err(|failure| failure.context(&object))?;
        }
        if source.is_remote() && !is_given {
            let read = session.actor.get(&resource, key).await;
            read.map_err(|error| Failure::of_request(session, &error, Secrecy::Secret).context(key))?;
        }
    }
    Ok(())
}

/// A pull request may point a source at its author's server, so a credential goes only to an allowed URL. Returns
/// whether one was withheld. What is read from this machine needs no credential, and has no signature yet.
fn withhold_credentials(
    session: &Session,
    id: &ConfigId,
    source: &mut Source,
    has_stand_in: bool,
) -> Result<bool, &'static str> {
    let access = AccessPolicy { prefixes: session.allowed_sources.clone(), is_trusted: false };
    let is_local = |location: &Location| session.renderer(id).reads_working_tree(location);
    let mut is_withheld = false;
    let mut withhold = |secret_ref: &mut Option<InputName>, location: &Location| {
        if is_local(location) {
            *secret_ref = None;
        } else if check_location(&access, location).is_err() {
            is_withheld |= secret_ref.take().is_some();
        }
    };
    let mut has_remote_values = false;
    for values in source.helm.iter_mut().flat_map(|helm| &mut helm.values_from) {
        if let Some(git) = &values.git {
            let location = git_location(git)?;
            has_remote_values |= !is_local(&location);
            withhold(&mut values.secret_ref, &location);
        }
    }
    if source.is_remote() {
        let location = location(source)?;
        if has_stand_in || is_local(&location) {
            source.secret_ref = None;
            // The renderer checks no signature on this machine's files, but a values repository must have one.
            source.verify = source.verify.take().filter(|_| has_remote_values);
        }
        withhold(&mut source.secret_ref, &location);
    }
    Ok(is_withheld)
}
