//! Creates the target namespace, where the [plan](crate::plan::namespace) says so.

use super::{
    backoff::{Backoff, UNWATCHED_POLL},
    batch::{Scope, sync_objects},
    context::Pass,
    memory::{Memory, NamespaceMemory},
    ports::{Cluster, Ports, Target, VersionMatch, Watch},
    resolve::ResolvedConfig,
};
use crate::{
    compare::Secrecy,
    model::{AppliedChange, Cause, Error, Findings, ObjectKey, Severity, Stall, Verb},
    plan::{
        namespace::{NamespaceAction, create, decide, to_create},
        object::Sequencing,
        waves::Gate,
    },
};

/// What is known of the namespace after the attempt to create it.
#[derive(Default)]
pub(super) struct NamespaceState {
    pub gate: Option<Gate>,
    /// The identity may neither read nor create this Namespace, so it may be why an object cannot be written.
    unknown: Option<ObjectKey>,
}

pub(super) async fn ensure<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> NamespaceState {
    let is_due = pass.options.writes() && !findings.lacks_dependency;
    let Some(key) = to_create(pass.options.spec, &pass.config.id().namespace).filter(|_| is_due) else {
        memory.namespace = None;
        return NamespaceState::default();
    };
    let mut own = memory.namespace.take().filter(|own| own.key == key).unwrap_or_else(|| {
        let watch = pass.ports.cluster().new_watch();
        Box::new(NamespaceMemory { key: key.clone(), watch, backoff: Backoff::default() })
    });
    // Boxed, since few configs come here.
    let state = match Box::pin(try_ensure(pass, resolved, &key, &mut own.watch, memory, findings)).await {
        Ok(state) => {
            own.backoff.reset();
            state
        }
        Err(error) => {
            findings.retry_by(Some(own.backoff.fail(pass.ports.now(), UNWATCHED_POLL)));
            findings.problems.push(error.context(format_args!("createNamespace: {key}")));
            NamespaceState { gate: Some(Gate::Namespace), unknown: None }
        }
    };
    memory.namespace = Some(own);
    state
}

async fn try_ensure<P: Ports>(
    pass: Pass<'_, P>,
    resolved: &ResolvedConfig<'_>,
    key: &ObjectKey,
    watch: &mut P::Watch,
    memory: &mut Memory<P::Watch>,
    findings: &mut Findings,
) -> Result<NamespaceState, Error> {
    let cluster = pass.ports.cluster();
    let kind = &cluster.kind("v1", &key.of, VersionMatch::Exact).await?;
    let target = Target { kind, key, secrecy: Secrecy::Public };
    watch.take_change();
    let live = cluster.read(watch, target, pass.read_from()).await;
    let action =
        decide(pass.options, resolved.desired, &resolved.objects.listed, key, live.as_ref().map(Option::as_ref));
    match action {
        NamespaceAction::Nothing => {}
        NamespaceAction::Fail(error) => return Err(error),
        NamespaceAction::ApplyManifest => {
            let manifest = resolved.ordinary_objects().filter(|object| object.key == *key);
            let batch = manifest.map(|object| (object, Sequencing::default())).collect();
            findings.applied_changes.extend(sync_objects(pass, resolved, batch, Scope::of(pass), memory).await);
            if let Some(finding) = memory.finding(key)
                && let Some(severity) = finding.severity
            {
                return Err(Error::new(severity, &finding.message));
            }
        }
        NamespaceAction::Create | NamespaceAction::TryCreate => {
            match cluster.write(pass.options, watch, target, None, &create(key)).await.map_err(|it| it.error) {
                Ok(_) => findings.applied_changes.push(AppliedChange {
                    api_version: "v1".into(),
                    key: key.clone(),
                    verb: Verb::Created,
                    cause: Cause::Edit,
                    drift: Default::default(),
                }),
                // It exists by now, perhaps through another config.
                Err(error) if error.severity == Severity::Stale => {}
                Err(error) if error.is(Stall::Forbidden) && action == NamespaceAction::TryCreate => {
                    return Ok(NamespaceState { gate: None, unknown: Some(key.clone()) });
                }
                Err(error) => return Err(error),
            }
        }
    }
    Ok(NamespaceState::default())
}

impl NamespaceState {
    /// Tells the objects that could not be created of a namespace that may be missing.
    pub fn add_to(&self, findings: &mut Findings) {
        let Some(key) = &self.unknown else { return };
        for outcome in &mut findings.outcomes {
            if outcome.record.key.namespace == key.name
                && outcome.record.uid.is_none()
                && outcome.finding.severity.is_some()
            {
                outcome.finding.note("createNamespace has no effect, since the identity may not create namespaces");
            }
        }
    }
}
