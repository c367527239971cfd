//! Finds what the configs that a deleted config releases still need of its objects.

use serde_json::Value;

use super::ports::{Cluster, Target, VersionMatch};
use crate::{
    compare::Secrecy,
    model::{Config, Error, Record, Stall},
    plan::children::{ChildNeeds, is_released_child, is_undecided_binding},
};

/// Marks those objects to be kept.
pub(super) async fn keep_what_children_need(cluster: &impl Cluster, records: &mut [Record]) -> Result<(), Error> {
    if !records.iter().any(is_released_child) {
        return Ok(());
    }
    let mut needs = ChildNeeds::default();
    for record in records.iter().filter(|record| is_released_child(record)) {
        if let Some(child) = read(cluster, record).await?.and_then(|live| Config::decode(&live.to_string(), None)) {
            needs.add_child(&child);
        }
    }
    for record in records.iter().filter(|record| is_undecided_binding(record)) {
        if let Some(binding) = read(cluster, record).await? {
            needs.add_binding(&record.key, &binding);
        }
    }
    needs.keep(records);
    Ok(())
}

/// An object that the identity may not read is passed over here. Its own removal reports that, and holds back the
/// accounts and roles, which are removed later.
async fn read(cluster: &impl Cluster, record: &Record) -> Result<Option<Value>, Error> {
    let kind = cluster.kind(&record.api_version, &record.key.of, VersionMatch::Any).await?;
    match cluster.get(Target { kind: &kind, key: &record.key, secrecy: Secrecy::Secret }).await {
        Err(error) if error.is(Stall::Forbidden) => Ok(None),
        result => result.map_err(|error| error.context(&record.key)),
    }
}
