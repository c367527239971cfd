//! A set's generators and remotes, as a preview asks them: once, and with the rights of whoever runs the command.

use std::time::Instant;

use desiredconfig_core::{
    compare::Secrecy,
    model::{Error, LastConfirmed, inputs::InputKind},
    set::{RemoteQuery, Resolved},
    source::InputValues,
};
use desiredconfig_render::{AccessPolicy, check_location};
use kube::core::Selector;
use serde_json::Value;

use super::shared::PreviewPorts;
use crate::{
    preview::identity::Access,
    source::{QuerySpec, input_resource, list_secret_metadata, source_error},
};

impl PreviewPorts<'_> {
    pub(super) async fn select_secrets(&self, selector: &Selector) -> Result<Vec<Value>, Error> {
        let session = self.session;
        let namespace = &self.own()?.id().namespace;
        // A template can show any label or annotation, and may come from someone who could not read those.
        if let Some(identity) = self.loading.identity.filter(|_| !session.reads_beyond_identity) {
            let resource = input_resource(InputKind::Secret);
            let key = resource.key(namespace, "");
            let allowed = identity.require(session, self.loading.grants, Access::to("list", &resource, &key)).await;
            allowed?;
        }
        list_secret_metadata(&session.actor, namespace, selector)
            .await
            .map_err(|it| session.explain(&it, Secrecy::Secret))
    }

    pub(super) async fn answer(&self, query: &RemoteQuery, inputs: &InputValues) -> Result<Resolved, Error> {
        let session = self.session;
        let id = self.own()?.id();
        let access = AccessPolicy { prefixes: session.allowed_sources.clone(), is_trusted: !self.loading.is_secret };
        let mut spec = QuerySpec::new(query, &id.namespace, inputs, &access)?;
        // A pull request may point a set at its author's server, so a credential goes only to an allowed URL.
        let is_allowed = check_location(&AccessPolicy { is_trusted: false, ..access }, &spec.remote.location).is_ok();
        let is_withheld = !is_allowed && !std::mem::take(&mut spec.remote.credential).is_empty();
        let answer = async {
            let revision = session.revision_of(id, &spec.remote).await.map_err(source_error)?;
            spec.answer(session.renderer(id), &revision, LastConfirmed::new(Instant::now())).await
        };
        answer.await.map_err(|mut error| {
            if is_withheld {
                error.message += "; its secretRef was not sent, since no --allow-source names that URL";
            }
            error
        })
    }
}
