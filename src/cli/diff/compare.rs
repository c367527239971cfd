//! Compares one bundle with the cluster.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{Finding, Object, Report, State};
use crate::{
    api::{Entry, HandEdits, Json, Role, names},
    cli::bundles::{Bundle, Located, Session, Stored},
    cluster::Unresolved,
    diff::{Options, Secrecy, Stance, compare, first_violation},
    manifest::key::ObjectKey,
    plan::{
        claim::{Claimant, ConfigId, is_deleted},
        desired::{Item, Task, finish_manifest},
        live::{annotation, is_terminating, uid},
        outcome::{INVALID, Severity, Trouble},
        undo::Undo,
    },
    sync::{ATTEMPTS, Checked, PatchPlan, Subject, WIDTH, explain},
};

impl Finding {
    fn new(sync: State, message: &str) -> Self {
        Self { sync, message: message.to_owned(), ..Self::default() }
    }
}

impl From<Checked> for Finding {
    fn from(Checked { drift, doubt }: Checked) -> Self {
        Self {
            sync: if drift.is_empty() { State::InSync } else { State::Drifted },
            unconfirmed: doubt.as_ref().is_some_and(|doubt| doubt.severity != INVALID),
            message: doubt.map(|doubt| doubt.message).unwrap_or_default(),
            drift,
        }
    }
}

pub(super) async fn bundle(session: &Session, bundle: &Bundle, report: &mut Report) {
    let config = bundle.id.as_ref().map(ConfigId::to_string);
    let prefix = config.as_ref().map(|id| format!("DesiredConfig {id}: ")).unwrap_or_default();
    report.errors.extend(bundle.desired.problems.iter().map(|problem| format!("{prefix}{problem}")));
    let mut add = |api_version: &str, key: &ObjectKey, finding: Result<Finding, Trouble>| match finding {
        Err(trouble) => report.errors.push(format!("{prefix}{key}: {}", trouble.message)),
        Ok(finding) => report.objects.push(Object {
            api_version: api_version.to_owned(),
            kind: key.of.kind.to_string(),
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            config: config.clone(),
            finding,
        }),
    };

    let mut listed = HashSet::new();
    let mut findings = stream::iter(&bundle.desired.items)
        .map(|item| async move { (item, listed_item(session, bundle, item).await) })
        .buffered(WIDTH);
    while let Some((item, (key, finding))) = findings.next().await {
        let is_first = listed.insert(key.clone());
        add(&item.api_version, &key, if is_first { finding } else { Err(Trouble::invalid("it is listed twice")) });
    }
    let Some(stored) = &bundle.stored else { return };
    let mut unlisted: Vec<_> = stored.inventory.iter().filter(|(key, _)| !listed.contains(*key)).collect();
    unlisted.sort_by_key(|(key, _)| *key);
    for (key, entry) in unlisted {
        if let Some(finding) = unlisted_entry(session, bundle, stored, key, entry).await.transpose() {
            add(&entry.api_version, key, finding);
        }
    }
}

async fn listed_item(session: &Session, bundle: &Bundle, item: &Item) -> (ObjectKey, Result<Finding, Trouble>) {
    let located = match (session.locate(item).await, &item.task, bundle.desired.provider(item)) {
        (Ok(located), ..) => located,
        (Err(Unresolved::NotServed { .. }), Task::Absent { .. }, _) => {
            return (item.key.clone(), Ok(Finding::default()));
        }
        (Err(Unresolved::NotServed { .. }), _, Some(provided)) => {
            let namespace = if provided.namespaced { item.key.namespace.clone() } else { "".into() };
            return (ObjectKey { namespace, ..item.key.clone() }, Ok(Finding::new(State::Missing, "")));
        }
        (Err(unresolved), ..) => return (item.key.clone(), Err((&unresolved).into())),
    };
    let mut attempt = 1;
    loop {
        match (Look { session, bundle, item, located: &located }).once().await {
            Err(trouble) if trouble.severity == Severity::Stale && attempt < ATTEMPTS => attempt += 1,
            finding => return (located.key, finding),
        }
    }
}

async fn unlisted_entry(
    session: &Session,
    bundle: &Bundle,
    stored: &Stored,
    key: &ObjectKey,
    entry: &Entry,
) -> Result<Option<Finding>, Trouble> {
    let resource = match session.actor.cluster.catalog.resolve_any(&entry.api_version, &entry.kind).await {
        Ok(resource) => resource,
        Err(Unresolved::NotServed { .. }) => return Ok(None),
        Err(unavailable) => return Err((&unavailable).into()),
    };
    let live = session
        .actor
        .get_value(&resource, key)
        .await
        .map_err(|error| explain(&error, &session.actor, Secrecy::Secret))?;
    Ok(live.and_then(|live| match (entry.role, stored.claimant.origin(&live, Some(entry))) {
        (Some(Role::Patch), _) if !Undo::read(&live, &stored.claimant).is_empty() => {
            Some(Finding::new(State::Release, "its patch would be taken off"))
        }
        (None, Some(origin)) if is_deleted(&key.of, &live, entry.prune, origin, bundle.spec.prune_policy) => {
            Some(Finding::new(State::Prune, ""))
        }
        (None, Some(_)) => Some(Finding::new(State::Release, "")),
        _ => None,
    }))
}

/// One look at one listed object.
struct Look<'a> {
    session: &'a Session,
    bundle: &'a Bundle,
    item: &'a Item,
    located: &'a Located,
}

impl Look<'_> {
    fn subject<'s>(&'s self, manager: &'s str, secrecy: Secrecy) -> Subject<'s> {
        let Located { resource, info, key } = self.located;
        Subject { actor: &self.session.actor, resource, kind: &info.schema, key, secrecy, manager }
    }

    /// Whether `stored` has applied this very manifest.
    fn is_applied(&self, stored: &Stored, live: Option<&Value>) -> bool {
        let mark = stored.inventory.get(&self.located.key).and_then(|entry| entry.applied.as_deref());
        let on_object = live.and_then(|live| annotation(live, names::DIGEST));
        mark == Some(&self.item.digest) || on_object == Some(&self.item.salted_digest(&stored.claimant))
    }

    async fn once(&self) -> Result<Finding, Trouble> {
        if let Some(invalid) = &self.item.invalid {
            return Err(Trouble::invalid(invalid));
        }
        let subject = self.subject("desiredconfig", self.item.secrecy);
        let live = self
            .session
            .actor
            .get_value(subject.resource, subject.key)
            .await
            .map_err(|error| subject.explain(&error))?;
        let Some(live) = live else { return self.missing(subject).await };
        let stamp = Claimant::of(&live);
        let owner = match &stamp {
            Some(stamp) => self.session.stored(&stamp.id).await.ok().flatten(),
            None => self.bundle.stored.clone(),
        };
        let owner = owner.filter(|owner| {
            let entry = owner.inventory.get(subject.key).filter(|entry| entry.role.is_none());
            entry.is_some() && owner.claimant.origin(&live, entry).is_some()
        });
        let is_rival = |owner: &&Arc<Stored>| self.bundle.id.as_ref().is_some_and(|id| *id != owner.claimant.id);
        if let Some(rival) =
            owner.as_ref().filter(is_rival).filter(|_| self.bundle.spec.mode != crate::api::Mode::Observe)
        {
            return Ok(Finding::new(
                State::Conflict,
                &format!("it belongs to the DesiredConfig {}", rival.claimant.id),
            ));
        }
        match &self.item.task {
            Task::Absent { .. } => Ok(Finding::new(State::Prune, "it must not exist")),
            _ if is_terminating(&live) && !self.item.removes_itself => {
                Ok(Finding::new(State::Drifted, "it is being deleted"))
            }
            Task::Apply(json) => {
                self.existing(json, &live, owner.as_ref().filter(|owner| !is_rival(owner)).map(|owner| &**owner)).await
            }
            Task::Patch(patches) => {
                let ignore = self.bundle.desired.ignore(subject.key).map_err(Trouble::invalid)?;
                let nobody = Claimant { id: ConfigId::new("", ""), uid: "".into() };
                let stored = self.bundle.stored.as_deref();
                let edited = !stored.is_some_and(|stored| self.is_applied(stored, None));
                let plan = PatchPlan {
                    patches,
                    ignore: &ignore,
                    by: stored.map_or(&nobody, |stored| &stored.claimant),
                    edited,
                };
                let (patched, record) = subject.plan_patch(&plan, &live, &[])?;
                let finding = Finding::from(subject.check_patch(&plan, &patched, &live).await?);
                Ok(match plan.takes_something_off(&live, &record) {
                    true => Finding {
                        drift: finding.drift,
                        ..Finding::new(State::Drifted, "part of its patch would be taken off")
                    },
                    false => finding,
                })
            }
        }
    }

    async fn missing(&self, subject: Subject<'_>) -> Result<Finding, Trouble> {
        let json = match &self.item.task {
            Task::Absent { .. } => return Ok(Finding::default()),
            Task::Patch(_) => return Ok(Finding::new(State::Missing, "a patch never creates its target")),
            Task::Apply(json) => json,
        };
        let has_run =
            self.bundle.id.is_none() || self.bundle.stored.as_ref().is_some_and(|stored| self.is_applied(stored, None));
        if self.item.removes_itself && has_run {
            return Ok(Finding::new(State::InSync, "it is gone, as its TTL allows"));
        }
        let manifest = finish_manifest(json, subject.key, subject.kind).map_err(Trouble::invalid)?;
        if first_violation(&manifest, subject.kind).is_some()
            && let Err(refusal) = subject.dry_run_create(&manifest).await
            && refusal.severity == INVALID
        {
            return Err(refusal);
        }
        Ok(Finding::new(State::Missing, ""))
    }

    /// A plain manifest is compared as the config that owns the object would compare it.
    async fn existing(&self, json: &Json, live: &Value, owner: Option<&Stored>) -> Result<Finding, Trouble> {
        let key = &self.located.key;
        let (spec, rules) = match owner.filter(|_| self.bundle.id.is_none()) {
            Some(owner) => (&owner.spec, &owner.rules),
            None => (&self.bundle.spec, &self.bundle.desired),
        };
        // Without the right to read the config, the stamp is all there is to go by.
        let owner_id = owner
            .map(|owner| owner.claimant.id.clone())
            .or_else(|| Claimant::of(live).filter(|_| self.bundle.id.is_none()).map(|stamp| stamp.id));
        let manager = owner_id.as_ref().map_or_else(|| "desiredconfig".to_owned(), ConfigId::manager);
        let subject = self.subject(&manager, self.item.secrecy_beside(live));
        let entry =
            owner.and_then(|owner| owner.inventory.get(key)).filter(|entry| entry.uid.as_deref() == Some(uid(live)));
        let ignore = rules.ignore(key).map_err(Trouble::invalid)?;
        let options = Options {
            hand_edits: spec.hand_edits == HandEdits::Drift,
            settled: entry.is_some() && owner.is_some_and(|owner| self.is_applied(owner, Some(live))),
            mutated: entry.is_some_and(|entry| entry.mutated),
            ..Options::new(if owner_id.is_some() { Stance::Owned } else { Stance::Foreign }, &manager, &ignore)
        };
        let manifest = finish_manifest(json, key, subject.kind).map_err(Trouble::invalid)?;
        Ok(subject.check(&manifest, live, &options, &compare(&manifest, live, subject.kind, &options)).await?.into())
    }
}
