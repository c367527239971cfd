//! The nodes that a config's selectors pick. They are listed again only when the watch on nodes tells of a change.

use std::sync::Arc;

use desiredconfig_core::{api::Labels, plan::static_pods::Selected};

use super::context::Context;
use crate::{
    cluster::{
        ApiError,
        cache::{Query, Subscribed},
        signal::{Signal, Wake},
    },
    reconcile::nodes,
};

#[derive(Default)]
pub struct Selections(Vec<Selection>);

struct Selection {
    labels: Labels,
    signal: Arc<Signal>,
    subscribed: Subscribed,
    names: Option<Vec<String>>,
}

impl Selections {
    /// Also says whether a change would go unnoticed.
    pub async fn select(
        &mut self,
        context: &Context<'_>,
        wake: &Wake,
        selectors: &[Labels],
        fresh: bool,
    ) -> Result<(Selected, bool), ApiError> {
        let resource = nodes::resource();
        for labels in selectors {
            context.actor.require("list", &resource, "", "").await?;
            if self.0.iter().all(|known| known.labels != *labels) {
                let (signal, selector) = (Signal::new(wake), labels.clone().into_iter().collect());
                let query = Query { namespace: String::new(), name_prefix: String::new(), selector };
                let subscribed = context.shared.cache.subscribe(&resource, query, &signal);
                self.0.push(Selection { labels: labels.clone(), signal, subscribed, names: None });
            }
        }
        self.0.retain(|known| selectors.contains(&known.labels));
        let (mut selected, mut is_blind) = (Selected::new(), false);
        for Selection { labels, signal, subscribed, names } in &mut self.0 {
            let is_watched = subscribed.is_watched();
            let has_changed = signal.take();
            let picked = match names.take().filter(|_| is_watched && !has_changed && !fresh) {
                Some(known) => known,
                None => nodes::names(&context.actor, labels).await?,
            };
            selected.insert(labels.clone(), names.insert(picked).clone());
            is_blind |= !is_watched;
        }
        Ok((selected, is_blind))
    }
}
