//! The check of the namespace that is to be audited.

use anyhow::{Context, bail};

use crate::cluster::{ObjectClient, Resource};

/// Fails if the namespace does not exist, so that a misspelt name does not pass for a clean namespace. A user who may
/// not read the Namespace may still audit what is in it.
pub async fn check_namespace(actor: &ObjectClient, name: &str) -> anyhow::Result<()> {
    let namespaces = &Resource::known("v1", "Namespace", "namespaces", false);
    match actor.get(namespaces, &namespaces.key("", name)).await {
        Ok(Some(_)) => Ok(()),
        Ok(None) => bail!("there is no namespace {name}"),
        Err(error) if error.code == 403 => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot read the namespace {name}")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::Cluster;

    #[tokio::test]
    async fn a_namespace_that_could_not_be_read_is_audited_only_if_that_was_forbidden() {
        for (code, is_audited) in [(200, true), (403, true), (404, false), (500, false)] {
            let actor = ObjectClient::without_impersonation(&Cluster::mock(move |_| (code, json!({}))).await);
            assert_eq!(check_namespace(&actor, "team").await.is_ok(), is_audited, "{code}");
        }
    }
}
