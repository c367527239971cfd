//! Observes, plans and writes, until the plan has no step left.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow};
use desiredconfig_core::{
    api::{DeleteOptions, Propagation},
    convert::ObjectName,
    discovery::Resource,
    model::ConfigId,
    moving::{FIELD_MANAGER, HelmRecords, KINDS, Move, Step, lifted_limits},
};
use kube::api::PatchParams;
use serde_json::Value;

use super::{
    import::Importer,
    proof::{id_of, is_safe, objections, objections_to_pending},
    read::{read_forest, read_successors, resource},
};
use crate::{
    cluster::{ApiError, ObjectClient, Precondition},
    preview::{Preview, Session},
    source::helm,
    view::{self, ConfigClient},
};

/// The pause between two observations. It also lets the former tool's caches see a write before the next is made.
const PAUSE: Duration = Duration::from_secs(1);

pub struct Mover<'a> {
    pub actor: &'a ObjectClient,
    pub configs: &'a ConfigClient,
    /// The namespace of the roots. `None` stands for all.
    pub namespace: Option<&'a str>,
    pub service_account: Option<&'a str>,
    pub allowed_sources: &'a [String],
    pub allowed_clusters: &'a [String],
    pub allows_hooks: bool,
    pub ignores_projects: bool,
    /// How long the move may make no progress.
    pub timeout: Duration,
    pub note: fn(&str),
    pub warn: fn(&str),
}

pub enum Outcome {
    Done,
    NothingFound,
    /// The preview holds what would change, and the errors. `has_begun` says whether the former tool is stopped.
    Refused {
        preview: Preview,
        has_begun: bool,
    },
    /// The move waits for these things.
    TimedOut(Vec<String>),
}

impl Mover<'_> {
    pub async fn run(&self, is_undo: bool) -> anyhow::Result<Outcome> {
        let mut is_first = true;
        let (mut last_waits, mut progressed_at) = (Vec::new(), Instant::now());
        // A write that is only repeated is no progress, or a controller that kept undoing it would hold the move for ever.
        let mut taken = HashSet::new();
        loop {
            let forest = &read_forest(self.actor, None, self.warn).await?;
            let successors = &read_successors(self.actor, forest).await?;
            let observed = &Move { forest, members: forest.members(self.namespace), successors };
            let steps =
                if is_undo { observed.undo_steps().map_err(anyhow::Error::msg)? } else { observed.next_steps() };
            if steps.is_empty() {
                return Ok(if is_first { Outcome::NothingFound } else { Outcome::Done });
            }
            let creates = matches!(steps[..], [Step::Create(_)]);
            if !is_undo && (is_first || creates) {
                // Until the former tool has stopped, it may still apply a commit. So the proof is made twice.
                match self.prove(observed, is_first).await {
                    Ok(roots) if creates => self.create(&roots).await?,
                    Ok(_) => {}
                    Err(preview) => return Ok(Outcome::Refused { preview, has_begun: observed.has_begun() }),
                }
                if std::mem::take(&mut is_first) {
                    progressed_at = Instant::now();
                    continue;
                }
            }
            is_first = false;

            let (mut waits, mut repeated) = (Vec::new(), Vec::new());
            for step in steps {
                let done = match step {
                    Step::Wait(what) => {
                        waits.push(what);
                        None
                    }
                    Step::Approve(name) => match self.approve(observed, &name).await? {
                        Ok(done) => done,
                        Err(preview) => return Ok(Outcome::Refused { preview, has_begun: true }),
                    },
                    step => self.take(observed, step).await?,
                };
                if let Some(done) = done {
                    if taken.insert(done.clone()) {
                        (self.note)(&done);
                        progressed_at = Instant::now();
                    } else {
                        repeated.push(format!("something keeps undoing this: {done}"));
                    }
                }
            }
            if creates || waits.len() < last_waits.len() {
                progressed_at = Instant::now();
            }
            if let Some(first) = waits.first().filter(|first| last_waits.first() != Some(*first)) {
                (self.note)(&desiredconfig_core::api::and_more(format!("waiting for {first}"), waits.len() - 1));
            }
            if progressed_at.elapsed() > self.timeout {
                return Ok(Outcome::TimedOut([waits, repeated].concat()));
            }
            last_waits = waits;
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Returns the manifests of the roots that have no config yet, or what speaks against creating them.
    async fn prove(&self, observed: &Move<'_>, shows_warnings: bool) -> Result<Vec<Value>, Preview> {
        let roots = observed.new_roots();
        let mut importer = Importer::of_cluster(self.actor, self.service_account);
        let mut imported = importer.import(observed.forest, |root| roots.contains(root)).await;
        let mut preview = Preview { errors: [observed.refusals(), imported.errors].concat(), ..Preview::default() };
        let members: Vec<_> = observed.members.iter().filter(|member| roots.contains(&member.root)).collect();
        for lifted in lifted_limits(observed.forest, members.iter().copied()) {
            if lifted.is_of_a_team && !self.ignores_projects {
                preview.errors.push(format!("{}. --ignore-projects accepts that", lifted.message));
            } else {
                imported.warnings.push(lifted.message);
            }
        }
        if preview.errors.is_empty() && !roots.is_empty() {
            (self.note)(&format!("previewing the objects of {} applications", members.len()));
            preview = objections(&self.session(), &imported.manifests, &members, self.allows_hooks).await;
        }
        for warning in imported.warnings.into_iter().chain(preview.warnings.drain(..)).filter(|_| shows_warnings) {
            (self.warn)(&warning);
        }
        if is_safe(&preview) { Ok(imported.manifests) } else { Err(preview) }
    }

    /// A session keeps what it has read, so each preview needs a new one.
    fn session(&self) -> Session {
        let mut session = Session::new(self.actor.clone(), self.warn);
        session.allowed_sources = self.allowed_sources.to_vec();
        session.allowed_clusters = self.allowed_clusters.to_vec();
        session
    }

    /// Returns what was done, or what speaks against the approval.
    async fn approve(&self, observed: &Move<'_>, name: &ObjectName) -> anyhow::Result<Result<Option<String>, Preview>> {
        let Some(id) = observed.successors.get(name).and_then(|it| ConfigId::of_key(&it.key)) else {
            return Ok(Ok(None));
        };
        match objections_to_pending(&self.session(), &id, self.allows_hooks).await {
            None => Ok(Ok(None)),
            Some((_, objections)) if !is_safe(&objections) => Ok(Err(objections)),
            Some((change, _)) => match self.configs.approve(&id, &change, false).await {
                Ok(_) => Ok(Ok(Some(format!("approved the first revision of {}", id.key())))),
                // Another change waits by now.
                Err(view::Error::Refused(_)) => Ok(Ok(None)),
                Err(error) => Err(anyhow!(error).context(format!("cannot approve the {}", id.key()))),
            },
        }
    }

    async fn create(&self, roots: &[Value]) -> anyhow::Result<()> {
        // A later `kubectl apply --server-side` of what `import` prints then has no conflict.
        let options = PatchParams::apply("kubectl");
        for root in roots {
            let id = id_of(root);
            let (resource, key) = (Resource::of_config(&id), id.key());
            let created = self.actor.apply(&resource, &key, root.clone(), &options, Precondition::Absent).await;
            created.with_context(|| format!("cannot create the {key}"))?;
            (self.note)(&format!("created {key}"));
        }
        Ok(())
    }

    /// Returns what was done. That is nothing if the object has changed since it was observed.
    async fn take(&self, observed: &Move<'_>, step: Step) -> anyhow::Result<Option<String>> {
        let orphaning = DeleteOptions { propagation_policy: Propagation::Orphan, ..DeleteOptions::default() };
        let (verb, done, name, target) = match &step {
            Step::Stop(name, target) => ("stop", "stopped", name, Some(target)),
            Step::Resume(name, target) => ("resume", "resumed", name, Some(target)),
            Step::Disarm(name, target) => ("remove the finalizers of", "removed the finalizers of", name, Some(target)),
            Step::Delete(name, _) => ("remove", "removed", name, None),
            Step::Orphan(name) => {
                let Some(successor) = observed.successors.get(name) else { return Ok(None) };
                let Some(id) = ConfigId::of_key(&successor.key) else { return Ok(None) };
                let deleted =
                    self.actor.delete(&Resource::of_config(&id), &successor.key, &successor.object, &orphaning).await;
                let is_done =
                    unless_outdated(deleted).with_context(|| format!("cannot delete the {}", successor.key))?;
                return Ok(is_done.then(|| format!("removed {}", successor.key)));
            }
            Step::Create(_) | Step::Approve(_) | Step::Wait(_) => return Ok(None),
        };
        let live = observed.forest.get(name).ok_or_else(|| anyhow!("the {name} was not observed"))?;
        let resource = self.resource_of(name).await?;
        let key = &resource.key(&name.namespace, &name.name);
        if let Step::Delete(_, Some(records)) = &step {
            self.delete_records(records)
                .await
                .with_context(|| format!("cannot delete Helm's records of the {name}"))?;
        }
        let is_done = match target {
            Some(target) => {
                let options = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
                unless_outdated(self.actor.replace(&resource, key, live, target, &options).await)
            }
            // Only an ApplicationSet is known to have dependents. An orphaning delete waits for the garbage collector.
            None if name.kind == "ApplicationSet" => {
                unless_outdated(self.actor.delete(&resource, key, live, &orphaning).await)
            }
            None => unless_outdated(self.actor.delete(&resource, key, live, &DeleteOptions::default()).await),
        };
        Ok(is_done.with_context(|| format!("cannot {verb} the {name}"))?.then(|| format!("{done} {name}")))
    }

    async fn resource_of(&self, name: &ObjectName) -> anyhow::Result<std::sync::Arc<Resource>> {
        let (api_version, kind) = KINDS.iter().find(|(_, kind)| name.kind == *kind).context("an unknown kind")?;
        resource(self.actor, api_version, kind).await?.with_context(|| format!("the cluster no longer serves {kind}s"))
    }

    async fn delete_records(&self, HelmRecords { namespace, release }: &HelmRecords) -> Result<(), ApiError> {
        for store in helm::stores() {
            for record in self.actor.list_values(&store, namespace, &format!("owner=helm,name={release}")).await? {
                let key = store.key(namespace, record["metadata"]["name"].as_str().unwrap_or_default());
                self.actor.delete(&store, &key, &record, &DeleteOptions::default()).await?;
            }
        }
        Ok(())
    }
}

/// Returns whether the write was made. One that met another version of its object is planned again.
fn unless_outdated<T>(result: Result<T, ApiError>) -> Result<bool, ApiError> {
    match result {
        Ok(_) => Ok(true),
        Err(error) if error.is_stale() || error.is_not_found() => Ok(false),
        Err(error) => Err(error),
    }
}
