//! What a set asks for beyond a config's sources: the Secrets that a selector matches, and the revisions of remotes.

use desiredconfig_core::{
    compare::Secrecy,
    model::{Error, inputs::InputKind},
    set::{Purpose, RemoteQuery, Resolved},
    source::InputValues,
};
use kube::core::Selector;
use serde_json::Value;

use super::{
    context::{Context, waker},
    watch::ObjectWatch,
};
use crate::{
    cluster::{cache::ObjectQuery, explain},
    operator::queue::Lane,
    source::{QuerySpec, input_resource, list_secret_metadata},
};

/// Lists as the set's identity. The watch only says when to.
pub(super) async fn list_secrets(
    context: &Context<'_>,
    watch: &mut ObjectWatch,
    selector: &Selector,
) -> Result<Vec<Value>, Error> {
    let Context { shared, config, actor, .. } = context;
    let (resource, namespace) = (&input_resource(InputKind::Secret), &*config.id().namespace);
    let list = async {
        if !watch.is_subscribed(resource) {
            actor.require_access("list", resource, namespace, "").await?;
            let query =
                ObjectQuery { namespace: namespace.to_owned(), name_prefix: String::new(), selector: selector.clone() };
            watch.subscribe(&shared.cache, resource, query);
        }
        list_secret_metadata(actor, namespace, selector).await
    };
    list.await.map_err(|error| explain(&error, actor, Secrecy::Secret))
}

pub(super) fn resolve(
    context: &Context<'_>,
    purpose: Purpose,
    queries: &[RemoteQuery],
    inputs: &InputValues,
) -> Result<Option<Vec<Resolved>>, Error> {
    let Context { shared, config, handles, .. } = context;
    let (id, remotes) = (config.id(), &shared.settings.remotes);
    let access = remotes.access(shared.trusts(id));
    let spec_of = |query: &RemoteQuery| {
        QuerySpec::new(query, &id.namespace, inputs, &access).map_err(|it| it.context(&query.place))
    };
    let specs: Result<Vec<_>, _> = queries.iter().map(spec_of).collect();
    let wake = || waker(shared, id, Lane::Bulk);
    let answers = handles.source_workers.lock().query(purpose, specs.as_deref().unwrap_or_default(), remotes, wake);
    specs?;
    let locate = |(answer, query): (Option<Result<_, Error>>, &RemoteQuery)| {
        answer.transpose().map_err(|it| it.context(&query.place))
    };
    let answers: Vec<_> = answers.into_iter().zip(queries).map(locate).collect::<Result<_, _>>()?;
    Ok(answers.into_iter().collect())
}
