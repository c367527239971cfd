//! Carries out one planned write against the API server, or tries it as a dry run.

use desiredconfig_core::{
    api::{DeleteOptions, Propagation},
    compare::{Secrecy, versions},
    discovery::Resource,
    model::{Error, Refusal, Severity, Stall},
    pass::ports::Target,
    plan::{
        ReconcileOptions, Write, WriteResult, addresses,
        claims::{self, ClaimPatch, ClaimProtection, NamespaceClaims},
        may_resend_apply, may_resend_delete,
    },
};
use kube::api::PatchParams;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    actor::{Deletion, ObjectClient, Precondition, WriteReply},
    error::ApiError,
    explain::{Audience, explain_for},
    resource::{LiveObject, parse_object},
};

/// A write is sent at most this often, if it keeps losing the race against changes that make no difference to it.
const MAX_WRITE_ATTEMPTS: usize = 10;

/// Sends the requests for the writes to one object, and turns their errors into refusals.
pub struct Executor<'a> {
    pub actor: &'a ObjectClient,
    pub options: &'a ReconcileOptions<'a>,
    pub target: Target<'a>,
    pub audience: Audience,
}

impl Executor<'_> {
    /// Makes the write. `live` is the object that the write was decided on, and `on_written` is called with the object
    /// as it is afterwards.
    pub async fn perform(
        &self,
        live: Option<&Value>,
        write: &Write,
        on_written: impl Fn(&LiveObject),
    ) -> Result<WriteResult, Refusal> {
        let options = PatchParams::apply(&self.options.manager);
        let live = live.unwrap_or(&Value::Null);
        let written = match write {
            Write::Create(body) => self.create(body, &options).await?,
            Write::CreateUnowned(body) => {
                let created = self.actor.create(&self.target.kind.resource, &self.target.key.namespace, body).await;
                created.map_err(|error| self.refusal(&error))?
            }
            Write::Patch(target) => self.patch(live, target, &options).await?,
            Write::Update { patch: Some(target), body, .. } => {
                let patched = self.parse(&self.patch(live, target, &options).await?)?;
                self.apply_with_retries(patched, body, &options).await?
            }
            // A body with values from the live object is out of date once that has changed, so it is sent only once.
            Write::Update { body, has_live_values: true, .. } => self.apply(live, body, &options).await?,
            Write::Update { body, .. } => self.apply_with_retries(live.clone(), body, &options).await?,
            Write::Delete => {
                return Ok(match self.delete_with_retries(live, &self.delete_options()).await? {
                    Deletion::Gone => WriteResult::Gone,
                    Deletion::Terminating => WriteResult::Terminating,
                });
            }
            Write::Recreate(body) => {
                // The live object stays unless its replacement would be accepted.
                self.dry_run_replacement(body).await?;
                if self.delete_keeping_claims(live, &options).await? == Deletion::Terminating {
                    return Ok(WriteResult::Terminating);
                }
                self.create(body, &options).await?
            }
        };
        on_written(&written.live);
        Ok(WriteResult::Written(self.parse(&written)?, written.warnings))
    }

    /// Returns the server's answer to the write, without making it.
    pub async fn dry_run_write(&self, live: Option<&Value>, write: &Write) -> Result<WriteResult, Refusal> {
        let options = PatchParams::apply(&self.options.manager).dry_run();
        let live = live.unwrap_or(&Value::Null);
        let written = match write {
            Write::Create(body) => self.create(body, &options).await?,
            Write::Patch(target) => self.patch(live, target, &options).await?,
            Write::Update { patch: None, body, .. } => self.apply(live, body, &options).await?,
            Write::Update { patch: Some(target), body, .. } => {
                let patched = self.patch(live, target, &options).await?;
                // The real apply would meet the patched object, but its dry run meets the live one. So a refusal counts
                // only if it is about the body alone.
                match self.apply(live, body, &options).await {
                    _ if versions::are_mixed(live) && !versions::are_mixed(target) => patched,
                    Err(refusal) if refusal.error.is(Stall::InvalidManifest) && refusal.fields.is_empty() => {
                        return Err(refusal);
                    }
                    _ => patched,
                }
            }
            Write::CreateUnowned(body) | Write::Recreate(body) => {
                return self.dry_run_replacement(body).await.map(|()| WriteResult::Assumed(None));
            }
            Write::Delete => return Ok(WriteResult::Assumed(None)),
        };
        Ok(WriteResult::Written(self.parse(&written)?, written.warnings))
    }

    /// Returns what the server would store if the object were patched into `wanted`, and the server's warnings. If
    /// `live` is null, the dry run creates the object.
    pub async fn dry_run(&self, live: &Value, wanted: &Value) -> Result<(Value, Vec<String>), Refusal> {
        let options = PatchParams::apply(&self.options.manager).dry_run();
        let written = if live.is_null() {
            self.create(wanted, &options).await?
        } else {
            self.patch(live, wanted, &options).await?
        };
        Ok((self.parse(&written)?, written.warnings))
    }

    async fn create(&self, body: &Value, options: &PatchParams) -> Result<WriteReply, Refusal> {
        let Target { kind, key, .. } = self.target;
        let created = self.actor.apply(&kind.resource, key, body.clone(), options, Precondition::Absent).await;
        created.map_err(|error| self.refusal(&error))
    }

    /// Fails unless the server would create this object once the live one is gone.
    async fn dry_run_replacement(&self, body: &Value) -> Result<(), Refusal> {
        let body = &addresses::without_addresses(body.clone());
        match self.actor.dry_run_create(&self.target.kind.resource, &self.target.key.namespace, body).await {
            // A 409 says that the name is taken, which the server finds only after validation and admission have passed.
            Err(error) if error.code != 409 => Err(self.refusal(&error)),
            _ => Ok(()),
        }
    }

    async fn patch(&self, live: &Value, target: &Value, options: &PatchParams) -> Result<WriteReply, Refusal> {
        let patched = self.actor.replace(&self.target.kind.resource, self.target.key, live, target, options).await;
        patched.map_err(|error| self.update_refusal(&error))
    }

    async fn apply(&self, live: &Value, body: &Value, options: &PatchParams) -> Result<WriteReply, Refusal> {
        let Target { kind, key, .. } = self.target;
        let applied = self.actor.apply(&kind.resource, key, body.clone(), options, Precondition::Unchanged(live)).await;
        applied.map_err(|error| self.update_refusal(&error))
    }

    /// Applies the body, and sends it again if the object has changed in a way that makes no difference to it.
    async fn apply_with_retries(
        &self,
        mut live: Value,
        body: &Value,
        options: &PatchParams,
    ) -> Result<WriteReply, Refusal> {
        for _ in 1..MAX_WRITE_ATTEMPTS {
            match self.apply(&live, body, options).await {
                Err(refusal) => live = self.read_again(&live, refusal, may_resend_apply).await?,
                written => return written,
            }
        }
        self.apply(&live, body, options).await
    }

    fn delete_options(&self) -> DeleteOptions {
        self.options.spec.delete_options.clone().unwrap_or_default()
    }

    /// Deletes the object in such a way that its PersistentVolumeClaims stay. That may take several steps. The result is
    /// `Terminating` after each but the last, and the next change to the object brings the next step.
    async fn delete_keeping_claims(&self, live: &Value, options: &PatchParams) -> Result<Deletion, Refusal> {
        let key = self.target.key;
        let claim_resource = Resource::known("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
        let protection = if claims::may_own_claims(&key.of) {
            claims::protect_claims(&key.of, live, self.list_claims(&claim_resource).await?.as_ref())
        } else {
            ClaimProtection::NotNeeded
        };
        let mut delete_options = self.delete_options();
        match protection {
            ClaimProtection::WaitForController => return Ok(Deletion::Terminating),
            ClaimProtection::SetRetainPolicy(target) => {
                self.patch(live, &target, options).await?;
                return Ok(Deletion::Terminating);
            }
            ClaimProtection::OrphanDependents => delete_options.propagation_policy = Propagation::Orphan,
            ClaimProtection::RemoveOwnerReferences(patches) => {
                for ClaimPatch { live: claim, target } in &patches {
                    let name = claim["metadata"]["name"].as_str().unwrap_or_default();
                    let claim_key = claim_resource.key(&key.namespace, name);
                    let patched = self.actor.replace(&claim_resource, &claim_key, claim, target, options).await;
                    patched.map_err(|error| self.refusal(&error))?;
                }
            }
            ClaimProtection::NotNeeded => {}
        }
        self.delete_with_retries(live, &delete_options).await
    }

    /// Lists the metadata of the namespace's claims and StatefulSets. It reads as the operator, since none of that is
    /// shown to the config's author. Returns `None` if the operator may not list them.
    async fn list_claims(&self, claim_resource: &Resource) -> Result<Option<NamespaceClaims>, Refusal> {
        #[derive(Deserialize)]
        struct PartialObject {
            metadata: Value,
        }
        let only_metadata = |_: &str, json: &str| {
            let object: PartialObject = serde_json::from_str(json).map_err(|error| ApiError::unreadable(&error))?;
            Ok(Some(json!({"metadata": object.metadata})))
        };
        let operator = ObjectClient::without_impersonation(&self.actor.cluster);
        let set_resource = Resource::known("apps/v1", "StatefulSet", "statefulsets", true);
        let list = async |resource| operator.list(resource, &self.target.key.namespace, "", only_metadata).await;
        match futures::future::try_join(list(claim_resource), list(&set_resource)).await {
            Ok((claims, stateful_sets)) => Ok(Some(NamespaceClaims { claims, stateful_sets })),
            Err(error) if error.code == 403 => Ok(None),
            Err(error) => Err(self.refusal(&error)),
        }
    }

    /// Deletes the object, and tries again if it has changed in a way that makes no difference to the delete.
    async fn delete_with_retries(&self, live: &Value, options: &DeleteOptions) -> Result<Deletion, Refusal> {
        let Target { kind, key, .. } = self.target;
        let mut live = live.clone();
        for _ in 1..MAX_WRITE_ATTEMPTS {
            match self.actor.delete(&kind.resource, key, &live, options).await {
                Err(error) => live = self.read_again(&live, self.refusal(&error), may_resend_delete).await?,
                Ok(deletion) => return Ok(deletion),
            }
        }
        self.actor.delete(&kind.resource, key, &live, options).await.map_err(|error| self.refusal(&error))
    }

    /// Returns the object as it is now, if the refused write may be sent again unchanged. Otherwise it returns the refusal.
    async fn read_again(
        &self,
        before: &Value,
        refusal: Refusal,
        may_resend: fn(&Value, &Value) -> bool,
    ) -> Result<Value, Refusal> {
        if refusal.error.severity != Severity::Stale {
            return Err(refusal);
        }
        match self.actor.get_value(&self.target.kind.resource, self.target.key).await {
            Ok(Some(current)) if may_resend(before, &current) => Ok(current),
            // The refusal makes the caller read the object again, and that read reports an error that lasts.
            Ok(_) | Err(_) => Err(refusal),
        }
    }

    fn parse(&self, written: &WriteReply) -> Result<Value, Refusal> {
        parse_object(&self.target.kind.resource, written.live.json.text()).map_err(|error| self.refusal(&error))
    }

    fn refusal(&self, cause: &ApiError) -> Refusal {
        let error = explain_for(self.audience, cause, self.actor, self.target.secrecy);
        let is_validation = cause.code == 422 && error.severity != Severity::Stale;
        Refusal { error, fields: if is_validation { cause.refused_fields() } else { Vec::new() }, blame: cause.blame() }
    }

    /// Returns the refusal of a write to an object that existed when it was read.
    fn update_refusal(&self, cause: &ApiError) -> Refusal {
        let Refusal { error, fields, blame } = self.refusal(cause);
        let immutable = cause.immutable_fields();
        let error = match error.severity {
            Severity::Stale => error,
            _ if cause.is_not_found() => Error::new(Severity::Stale, error.message),
            _ if immutable.is_empty() => error,
            _ if self.target.secrecy == Secrecy::Secret => Error::new(Stall::Immutable, error.message),
            _ => Error::new(Stall::Immutable, format!("the edit changes what is immutable: {}", immutable.join("; "))),
        };
        Refusal { error, fields, blame }
    }
}
