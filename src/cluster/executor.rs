//! Carries out one planned write against the API server, or tries it as a dry run.

use desiredconfig_core::{
    api::{DeleteOptions, Propagation},
    compare::{Secrecy, versions},
    discovery::Resource,
    model::{Error, Refusal, Severity, Stall},
    pass::ports::Target,
    plan::{
        ReconcileOptions, Write, WriteResult, addresses,
        claims::{self, ClaimProtection, NamespaceClaims},
        may_resend_apply, may_resend_delete,
    },
};
use kube::api::PatchParams;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    actor::{ObjectClient, Precondition, WriteReply},
    error::ApiError,
    explain::{Audience, explain_for},
    resource::{LiveObject, parse_object},
};

/// How often a write is sent, if it keeps losing a race against changes that make no difference to it.
const SENDS: usize = 10;

pub struct Executor<'a> {
    pub actor: &'a ObjectClient,
    pub options: &'a ReconcileOptions<'a>,
    pub target: Target<'a>,
    pub audience: Audience,
}

impl Executor<'_> {
    /// `live` is what the write was decided on. `keep` gets the object as it is afterwards.
    pub async fn perform(
        &self,
        live: Option<&Value>,
        write: &Write,
        keep: impl Fn(&LiveObject),
    ) -> Result<WriteResult, Refusal> {
        let options = PatchParams::apply(&self.options.manager);
        let live = live.unwrap_or(&Value::Null);
        let written = match write {
            Write::Create(body) => self.create(body, &options).await?,
            Write::Patch(target) => self.patch(live, target, &options).await?,
            Write::Update { patch: Some(target), body, .. } => {
                let patched = self.parse(&self.patch(live, target, &options).await?)?;
                self.insist_on_apply(patched, body, &options).await?
            }
            Write::Update { body, has_live_values: true, .. } => self.apply(live, body, &options).await?,
            Write::Update { body, .. } => self.insist_on_apply(live.clone(), body, &options).await?,
            Write::Delete => {
                return Ok(if self.delete(live, &self.delete_options()).await? {
                    WriteResult::Gone
                } else {
                    WriteResult::Terminating
                });
            }
            Write::Recreate(body) => {
                // The live object stays unless its replacement would be accepted.
                self.try_replacement(body).await?;
                if !self.delete_but_claims(live, &options).await? {
                    return Ok(WriteResult::Terminating);
                }
                self.create(body, &options).await?
            }
        };
        keep(&written.live);
        Ok(WriteResult::Written(self.parse(&written)?, written.warnings))
    }

    /// What the server says to the write, without making it.
    pub async fn dry_run_write(&self, live: Option<&Value>, write: &Write) -> Result<WriteResult, Refusal> {
        let options = PatchParams::apply(&self.options.manager).dry_run();
        let live = live.unwrap_or(&Value::Null);
        let written = match write {
            Write::Create(body) => self.create(body, &options).await?,
            Write::Patch(target) => self.patch(live, target, &options).await?,
            Write::Update { patch: None, body, .. } => self.apply(live, body, &options).await?,
            Write::Update { patch: Some(target), body, .. } => {
                let patched = self.patch(live, target, &options).await?;
                // The apply would meet the patched object, so only what it says of the body alone holds.
                match self.apply(live, body, &options).await {
                    _ if versions::are_mixed(live) && !versions::are_mixed(target) => patched,
                    Err(refusal) if refusal.error.is(Stall::InvalidManifest) && refusal.fields.is_empty() => {
                        return Err(refusal);
                    }
                    _ => patched,
                }
            }
            Write::Recreate(body) => return self.try_replacement(body).await.map(|()| WriteResult::Assumed(None)),
            Write::Delete => return Ok(WriteResult::Assumed(None)),
        };
        Ok(WriteResult::Written(self.parse(&written)?, written.warnings))
    }

    /// What the server would store if the object were patched into `wanted`, or with a null `live` created as that, and
    /// what it would warn of.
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

    async fn try_replacement(&self, body: &Value) -> Result<(), Refusal> {
        let body = &addresses::without_addresses(body.clone());
        match self.actor.dry_run_create(&self.target.kind.resource, &self.target.key.namespace, body).await {
            // Storage is the last to be asked, after validation and admission, and says that the name is taken.
            Err(error) if error.code != 409 => Err(self.refusal(&error)),
            _ => Ok(()),
        }
    }

    async fn patch(&self, live: &Value, target: &Value, options: &PatchParams) -> Result<WriteReply, Refusal> {
        let patched = self.actor.replace(&self.target.kind.resource, self.target.key, (live, target), options).await;
        patched.map_err(|error| self.refusal_to_change(&error))
    }

    async fn apply(&self, live: &Value, body: &Value, options: &PatchParams) -> Result<WriteReply, Refusal> {
        let Target { kind, key, .. } = self.target;
        let applied = self.actor.apply(&kind.resource, key, body.clone(), options, Precondition::Unchanged(live)).await;
        applied.map_err(|error| self.refusal_to_change(&error))
    }

    async fn insist_on_apply(
        &self,
        mut live: Value,
        body: &Value,
        options: &PatchParams,
    ) -> Result<WriteReply, Refusal> {
        for _ in 1..SENDS {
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

    /// Says whether the object is gone. If not, a change to it brings the next step.
    async fn delete_but_claims(&self, live: &Value, options: &PatchParams) -> Result<bool, Refusal> {
        let (of, claims) =
            (&self.target.key.of, Resource::known("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true));
        let precaution = match claims::may_own_claims(of) {
            true => claims::protect_claims(of, live, self.volumes(&claims).await?.as_ref()),
            false => ClaimProtection::NotNeeded,
        };
        let mut deletion = self.delete_options();
        match precaution {
            ClaimProtection::WaitForController => return Ok(false),
            ClaimProtection::SetRetainPolicy(target) => {
                return self.patch(live, &target, options).await.map(|_| false);
            }
            ClaimProtection::OrphanDependents => deletion.propagation_policy = Propagation::Orphan,
            ClaimProtection::RemoveOwnerReferences(links) => {
                for claims::ClaimPatch { live: claim, target: unlinked } in &links {
                    let key =
                        claims.key(&self.target.key.namespace, claim["metadata"]["name"].as_str().unwrap_or_default());
                    self.actor
                        .replace(&claims, &key, (claim, unlinked), options)
                        .await
                        .map_err(|no| self.refusal(&no))?;
                }
            }
            ClaimProtection::NotNeeded => {}
        }
        self.delete(live, &deletion).await
    }

    /// Read as the operator, since nothing of it is shown. `None` if that may not list them.
    async fn volumes(&self, claims: &Resource) -> Result<Option<NamespaceClaims>, Refusal> {
        #[derive(Deserialize)]
        struct Head {
            metadata: Value,
        }
        let (operator, sets) = (
            ObjectClient::without_impersonation(&self.actor.cluster),
            Resource::known("apps/v1", "StatefulSet", "statefulsets", true),
        );
        let head = |_: &str, json: &str| Some(json!({"metadata": serde_json::from_str::<Head>(json).ok()?.metadata}));
        let list = async |resource| operator.list(resource, &self.target.key.namespace, "", head).await;
        match futures::future::try_join(list(claims), list(&sets)).await {
            Ok((claims, stateful_sets)) => Ok(Some(NamespaceClaims { claims, stateful_sets })),
            Err(error) if error.code == 403 => Ok(None),
            Err(error) => Err(self.refusal(&error)),
        }
    }

    async fn delete(&self, live: &Value, options: &DeleteOptions) -> Result<bool, Refusal> {
        let Target { kind, key, .. } = self.target;
        let mut live = live.clone();
        for _ in 1..SENDS {
            match self.actor.delete(&kind.resource, key, &live, options).await {
                Err(error) => live = self.read_again(&live, self.refusal(&error), may_resend_delete).await?,
                Ok(is_gone) => return Ok(is_gone),
            }
        }
        self.actor.delete(&kind.resource, key, &live, options).await.map_err(|error| self.refusal(&error))
    }

    /// The object as it is now, if the refused write may be sent to that as it is.
    async fn read_again(
        &self,
        before: &Value,
        refusal: Refusal,
        may_resend: fn(&Value, &Value) -> bool,
    ) -> Result<Value, Refusal> {
        if refusal.error.severity != Severity::Stale {
            return Err(refusal);
        }
        let now = self.actor.get_value(&self.target.kind.resource, self.target.key).await;
        now.ok().flatten().filter(|now| may_resend(before, now)).ok_or(refusal)
    }

    fn parse(&self, written: &WriteReply) -> Result<Value, Refusal> {
        parse_object(&self.target.kind.resource, written.live.json.text()).map_err(|error| self.refusal(&error))
    }

    fn refusal(&self, cause: &ApiError) -> Refusal {
        let error = explain_for(self.audience, cause, self.actor, self.target.secrecy);
        let is_validation = cause.code == 422 && error.severity != Severity::Stale;
        Refusal { error, fields: if is_validation { cause.refused_fields() } else { Vec::new() }, blame: cause.blame() }
    }

    /// For a write to an object that was there when it was read.
    fn refusal_to_change(&self, cause: &ApiError) -> Refusal {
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
