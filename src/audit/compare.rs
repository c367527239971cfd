//! Puts one group and its live objects before the preview.

use std::collections::{BTreeMap, HashMap};

use desiredconfig_core::{
    compare::Secrecy,
    model::{ObjectKey, Owner},
    plan::DesiredObject,
};
use serde_json::Value;

use super::{
    gaps::Skipped,
    group::{Group, Origin},
    stock::Stock,
};
use crate::{
    cluster::{Unresolved, parse_object},
    preview::{Foretold, Session, observe},
};

/// When each field manager last changed an object. The server keeps no time for a single field.
pub type Times = BTreeMap<String, String>;

pub struct Judged {
    pub origin: Origin,
    pub foretold: Foretold,
    pub times: HashMap<ObjectKey, Times>,
    pub skipped: Vec<Skipped>,
}

enum Look {
    Read(ObjectKey, Option<Value>),
    /// The preview says what is wrong with its kind.
    Unresolved,
    Skipped(Skipped),
    Failed(String),
}

pub(super) async fn judge(session: &Session, stock: &Stock, Group { origin, mut desired }: Group) -> Judged {
    let (mut live, mut times, mut skipped) = (HashMap::new(), HashMap::new(), Vec::new());
    for item in std::mem::take(&mut desired.items) {
        match look(session, stock, &origin, &item).await {
            Look::Read(key, object) => {
                times.extend(object.as_ref().map(|object| (key.clone(), times_of(object))));
                live.insert(key, object);
                desired.items.push(item);
            }
            Look::Unresolved => desired.items.push(item),
            Look::Skipped(skip) => skipped.push(skip),
            Look::Failed(error) => desired.problems.push(error),
        }
    }
    let foretold = observe(session, desired, live).await;
    let differing = foretold.lines.iter().filter(|line| !line.finding.drift.is_empty());
    let times = differing.filter_map(|line| times.remove_entry(&line.key)).collect();
    Judged { origin, foretold, times, skipped }
}

async fn look(session: &Session, stock: &Stock, origin: &Origin, item: &DesiredObject) -> Look {
    let skip = |key: &ObjectKey, reason| Look::Skipped(Skipped { name: key.to_string(), reason });
    let resource = match session.actor.cluster.catalog.resolve(&item.api_version, &item.key.of.kind).await {
        Ok(resource) => resource,
        Err(Unresolved::NotServed { api_version, .. }) if origin.release().is_none() => {
            return skip(&item.key, format!("it was applied as {api_version}, which is no longer served"));
        }
        Err(_) => return Look::Unresolved,
    };
    let key = resource.key(&item.key.namespace, &item.key.name);
    let live = match stock.get(item, &key) {
        Some(json) => parse_object(&resource, json).map(Some),
        // It is missing, or the user may read it and not list it.
        None => session.actor.get_value(&resource, &key).await,
    };
    let live = match live {
        Ok(live) => live,
        Err(error) => return Look::Failed(format!("{key}: {}", session.explain(&error, Secrecy::Secret).message)),
    };
    // The release or the annotation is from before the adoption, and says nothing of what is intended now.
    if let Some(owner) = live.as_ref().and_then(Owner::of)
        && !matches!(session.stored(&owner.id).await, Ok(None))
    {
        return skip(&key, format!("it belongs to the DesiredConfig {}", owner.id));
    }
    Look::Read(key, live)
}

fn times_of(live: &Value) -> Times {
    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut times: Vec<_> = entries
        .filter(|entry| entry["subresource"] != "status")
        .filter_map(|entry| Some((entry["manager"].as_str()?.to_owned(), entry["time"].as_str()?.to_owned())))
        .collect();
    // Of one manager's entries, the last wins.
    times.sort();
    times.into_iter().collect()
}
