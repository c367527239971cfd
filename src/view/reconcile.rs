//! The request to reconcile, and the further requests that can come with it.

use anyhow::{Context, ensure};
use desiredconfig_core::{
    api::{
        Entry,
        names::{PRUNE_REQUESTED_AT, RECONCILE_REQUESTED_AT, REGENERATE_REQUESTED_AT, RERUN_REQUESTED_AT},
    },
    model::ConfigId,
};
use jiff::Timestamp;
use serde_json::json;

use super::{
    client::{ConfigClient, Error},
    configs::StoredConfig,
};

/// What is asked for besides the reconcile. Objects are named as `KIND/NAME`.
#[derive(Default)]
pub struct ReconcileRequest {
    /// The objects whose generated values are renewed. An empty list stands for all.
    pub regenerate: Option<Vec<String>>,
    pub rerun: Vec<String>,
    pub prune: bool,
}

impl ConfigClient {
    pub async fn reconcile(&self, id: &ConfigId, request: &ReconcileRequest) -> Result<StoredConfig, Error> {
        if id.is_set() && (request.regenerate.is_some() || !request.rerun.is_empty()) {
            let message =
                "a set has no generated values and no Jobs: give --regenerate or --rerun for one of its configs";
            return Err(Error::Refused(message.into()));
        }
        let regenerated = request.regenerate.as_deref().unwrap_or_default();
        if !regenerated.is_empty() || !request.rerun.is_empty() {
            let inventory = self.get(id).await?.status.resources;
            // A takeover that a generated value has stalled has no inventory yet.
            for object in if inventory.is_empty() { &[] } else { regenerated } {
                find(&inventory, object).map_err(|why| Error::Refused(format!("--regenerate: {why}")))?;
            }
            for object in &request.rerun {
                check_rerun(&inventory, object).map_err(|why| Error::Refused(format!("--rerun: {why}")))?;
            }
        }

        // The time has fractions of a second, so that two requests in a row differ.
        let now = Timestamp::now().to_string();
        let request_for = |objects: &[String]| [std::slice::from_ref(&now), objects].concat().join(" ");
        let mut annotations = json!({RECONCILE_REQUESTED_AT: now});
        if let Some(objects) = &request.regenerate {
            annotations[REGENERATE_REQUESTED_AT] = request_for(objects).into();
        }
        if !request.rerun.is_empty() {
            annotations[RERUN_REQUESTED_AT] = request_for(&request.rerun).into();
        }
        if request.prune {
            annotations[PRUNE_REQUESTED_AT] = now.as_str().into();
        }
        self.patch(id, json!({"metadata": {"annotations": annotations}})).await
    }
}

/// Returns the manifests in the inventory that `KIND/NAME` stands for, of which there is at least one.
fn find<'a>(inventory: &'a [Entry], object: &str) -> anyhow::Result<Vec<&'a Entry>> {
    let (kind, name) = object.split_once('/').with_context(|| format!("expected KIND/NAME, and not {object:?}"))?;
    ensure!(!object.contains(char::is_whitespace), "{object:?} has a space in it, which the request cannot hold");
    let is_named = |entry: &&Entry| entry.role.is_none() && entry.kind.eq_ignore_ascii_case(kind) && entry.name == name;
    let entries: Vec<_> = inventory.iter().filter(is_named).collect();
    ensure!(
        !entries.is_empty(),
        "the config has no {object:?} in its inventory; `desiredconfig status` lists what it has"
    );
    Ok(entries)
}

fn check_rerun(inventory: &[Entry], object: &str) -> anyhow::Result<()> {
    for entry in find(inventory, object)? {
        let is_job = entry.kind == "Job" && entry.api_version.starts_with("batch/");
        let is_hook_pod = entry.kind == "Pod" && entry.hook_run.is_some();
        ensure!(is_job || is_hook_pod, "{object:?} does not run to an end; name a Job, or a Pod that is a hook");
        ensure!(entry.applied.is_some() || entry.hook_run.is_some(), "{object:?} has not run yet");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_in_the_inventory_may_be_named_and_only_a_job_that_has_run_is_run_again() {
        let entry = |api_version: &str, kind: &str, name: &str| Entry {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            applied: (name != "new").then(|| "1".to_owned()),
            ..Entry::default()
        };
        let inventory =
            [entry("v1", "Secret", "db"), entry("batch/v1", "Job", "seed"), entry("batch/v1", "Job", "new")];
        for (object, is_found, may_rerun) in [
            ("secret/db", true, false),
            ("JOB/seed", true, true),
            ("Job/new", true, false),
            ("Secret/DB", false, false),
            ("seed", false, false),
        ] {
            let verdicts = (find(&inventory, object).is_ok(), check_rerun(&inventory, object).is_ok());
            assert_eq!(verdicts, (is_found, may_rerun), "{object}");
        }
    }
}
