//! Previews a set together with its configs, as they would be once the rollout has reached them all.

use std::collections::HashSet;

use desiredconfig_core::{
    api::Json,
    compare::Secrecy,
    model::{ConfigId, Verb},
    plan::Intent,
};
use futures::{StreamExt, stream};

use super::{
    identity::Failure,
    input::{Input, as_proposed, as_stored, decode, is_edit},
    other_cluster::Chosen,
    ports::{GivenConfig, Loading},
    result::Preview,
    run::preview,
    session::Session,
};

const LOAD_CONCURRENCY: usize = 4;

/// Previews the input, with the configs that its sets would write or delete. `chosen` says whose the templates are.
pub async fn preview_with_set_configs(session: &Session, input: &mut Input, chosen: Chosen) -> Preview {
    let alone = preview(session, input).await;
    let sets: Vec<_> = input.configs.iter().filter(|given| given.config.id().is_set()).cloned().collect();
    if sets.is_empty() {
        return alone;
    }
    let mut seen: HashSet<_> = input.configs.iter().map(|given| given.config.id().clone()).collect();
    let mut manifests = Vec::new();
    for object in sets.iter().flat_map(|set| &set.content.desired.objects) {
        if let (Some(id), Intent::Apply(json)) = (ConfigId::of_key(&object.key), &object.intent)
            && seen.insert(id.clone())
        {
            manifests.push((id, json));
        }
    }
    let loads = manifests.iter().map(|(id, json)| Box::pin(load(session, id, json, chosen)));
    let loaded: Vec<_> = stream::iter(loads).buffered(LOAD_CONCURRENCY).collect().await;
    for ((id, _), given) in manifests.iter().zip(loaded) {
        input.add(id, given);
    }

    let of_sets = alone.objects.iter().filter(|line| line.config.as_ref().is_some_and(ConfigId::is_set));
    let deleted = of_sets.filter(|line| line.verb() == Some(&Verb::Deleted));
    for id in deleted.filter_map(|line| ConfigId::of_key(&line.key)) {
        match session.stored(&id).await {
            Ok(stored) => input.deleted.extend(stored),
            Err(error) => input.add(&id, Err(Failure::of_request(session, &error, Secrecy::Public))),
        }
    }
    preview(session, input).await
}

async fn load(session: &Session, id: &ConfigId, manifest: &Json, chosen: Chosen) -> Result<GivenConfig, Failure> {
    let manifest = manifest.parse().map_err(|_| Failure::invalid("it is nested too deeply"))?;
    let spec = decode(&manifest).map_err(Failure::invalid)?;
    match session.stored(id).await {
        Ok(Some(stored)) if !is_edit(&stored, &spec) => {
            Ok(as_stored(session, session.connect(stored, Chosen::ByOthers).await?).await?)
        }
        // Somebody else's template is trusted no more than a pull request is.
        _ => {
            let loading = Loading { is_pull_request: chosen == Chosen::ByOthers, ..Loading::default() };
            as_proposed(session, id, spec.into(), loading).await
        }
    }
}
