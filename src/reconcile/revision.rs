//! The revisions in a pass: which one it enforces, and afterwards what is kept and whether it is rolled back.

use std::{sync::Arc, time::Instant};

use desiredconfig_core::{
    api::{ObservedSource, READY, Revision, STALLED, Status},
    model::{Config, Error, Stall},
    plan::{
        Desired, ReconcileOptions, Run,
        revision::{History, Next, Request, conclude},
    },
    status::{budget::cut_message, seconds},
};

use super::{
    backoff::BLIND_POLL,
    memory::Memory,
    world::{Copies, Home, Objects},
};

/// What a pass enforces.
#[derive(Default)]
pub struct Chosen {
    pub history: History,
    /// The manifests of the revision that the config is rolled back to.
    pub earlier: Option<Arc<Desired>>,
    /// The history's newest revision has the present content. A config that may not write begins none.
    pub is_current: bool,
    /// It has just begun.
    pub is_new: bool,
    /// Why a rollback that was asked for is not made.
    pub refusal: Option<String>,
}

impl Chosen {
    /// The hooks to run.
    pub fn due(&self, options: &ReconcileOptions) -> Option<Run> {
        self.history.due_hooks().filter(|_| self.is_current && options.claims())
    }
}

/// Fails if that can't be told, or if the revision to enforce can't be had.
pub async fn choose<W: Objects + Copies>(
    world: &W,
    options: &ReconcileOptions<'_>,
    (config, previous): (&Config, &Status),
    (desired, sources): (&Desired, &[ObservedSource]),
    memory: &mut Memory<W::Watch>,
) -> Result<Chosen, Error> {
    let mut chosen = Chosen { history: History::of(previous), ..Chosen::default() };
    let (history, identity) = (&mut chosen.history, &desired.identity);
    if !is_newest(world, history.newest(), desired, memory).await? {
        if !options.writes() {
            let is_asked = !matches!(history.request(config.rollback_request.as_deref()), None | Some(Request::Resume));
            chosen.refusal = is_asked.then(|| "the desired content has changed since it was asked for".to_owned());
            history.handled = config.rollback_request.clone().or(history.handled.take());
            history.rollback.take_if(|_| !options.claims());
            return Ok(chosen);
        }
        history.begin(identity, sources, seconds(options.now));
        chosen.is_new = true;
    }
    chosen.is_current = true;
    if let Some(newest) = history.revisions.first_mut() {
        newest.hooks.retain(|_| options.spec.runs_hooks());
        newest.content.clone_from(&identity.shown);
        memory.newest = (identity.shown != identity.whole).then(|| (newest.revision, identity.whole.clone()));
    }
    if let Some(request) = history.request(config.rollback_request.as_deref()) {
        match request {
            Request::Resume => history.rollback = None,
            Request::Refused(why) => chosen.refusal = Some(why),
            Request::RollBack(to) => {
                chosen.refusal =
                    roll_back(world, options, config, history, (to, "it was asked for".into()), memory).await?;
            }
        }
        history.handled.clone_from(&config.rollback_request);
    }
    match history.rollback.as_ref().and_then(|rollback| history.get(rollback.to)) {
        Some(revision) => {
            chosen.earlier = Some(restore(world, options, config, revision, memory).await.map_err(|error| {
                let cause = format!("revision {}, which it is rolled back to, can't be restored", revision.revision);
                Error::new(error.severity, format!("{cause}: {}; nothing is applied or pruned", error.message))
            })?);
        }
        None => memory.restored = None,
    }
    Ok(chosen)
}

/// Where the status can't tell, a digest of the secret manifests is in memory or in the revision's copy.
async fn is_newest<W: Objects + Copies>(
    world: &W,
    newest: Option<&Revision>,
    desired: &Desired,
    memory: &Memory<W::Watch>,
) -> Result<bool, Error> {
    let Some(newest) = newest else { return Ok(false) };
    let remembered = memory.newest.as_ref().filter(|(number, _)| *number == newest.revision);
    match (desired.identity.is(&newest.content), remembered, &newest.kept) {
        (Some(is_same), ..) => Ok(is_same),
        (None, Some((_, whole)), _) => Ok(*whole == desired.identity.whole),
        (None, None, None) => Ok(false),
        (None, None, Some(kept)) => match world.fetch(newest.revision, kept).await {
            Err(error) if error.stall().is_none() => Err(error),
            copy => Ok(copy.is_ok_and(|copy| copy.whole == desired.identity.whole)),
        },
    }
}

/// Gives why not, if the revision's copy is not as it was kept.
async fn roll_back<W: Objects + Copies>(
    world: &W,
    options: &ReconcileOptions<'_>,
    config: &Config,
    history: &mut History,
    (to, cause): (u32, String),
    memory: &mut Memory<W::Watch>,
) -> Result<Option<String>, Error> {
    let Some(revision) = history.get(to) else { return Ok(None) };
    match restore(world, options, config, revision, memory).await {
        Ok(_) => history.roll_back(to, cut_message(&cause)),
        Err(error) if error.is(Stall::InvalidSource) => {
            history.lose(to, error.message);
            return Ok(history.target(Some(to)).err());
        }
        Err(error) => return Err(error),
    }
    Ok(None)
}

async fn restore<W: Objects + Copies>(
    world: &W,
    options: &ReconcileOptions<'_>,
    config: &Config,
    revision: &Revision,
    memory: &mut Memory<W::Watch>,
) -> Result<Arc<Desired>, Error> {
    let kept = revision.kept.as_ref().ok_or_else(|| Error::new(Stall::InvalidSource, &revision.message))?;
    let of = (revision.revision, config.generation);
    if let Some((_, desired)) = memory.restored.as_ref().filter(|(known, _)| *known == of) {
        return Ok(desired.clone());
    }
    let copy = world.fetch(revision.revision, kept).await?;
    let desired = copy.restore(options.spec, &config.id().namespace, &kept.digest, config.generation);
    Ok(memory.restored.insert((of, desired.into())).1.clone())
}

/// Notes what `status` makes of the newest revision, which has these manifests, and acts on that. Gives when the next
/// pass is due on this account.
pub(super) async fn settle<W: Objects + Home>(
    world: &W,
    options: &ReconcileOptions<'_>,
    (config, desired): (&Config, &Desired),
    (history, status): (&mut History, &mut Status),
    memory: &mut Memory<W::Watch>,
) -> Option<Instant> {
    let number = history.newest()?.revision;
    let done = match conclude(history, options.spec, status, world.time()) {
        Next::Nothing => Ok(None),
        Next::Wait(left) => return Some(world.now() + left),
        Next::Stay(why) => Ok(Some(why)),
        Next::RollBack(to, cause) => match roll_back(world, options, config, history, (to, cause), memory).await {
            Ok(None) => return Some(world.now()),
            other => other,
        },
        Next::Keep => match world.keep(number, desired).await {
            Ok(kept) => {
                history.revisions.iter_mut().take(1).for_each(|newest| newest.kept = Some(kept.clone()));
                Ok(None)
            }
            Err(error) if error.stall().is_some() => {
                history.lose(number, cut_message(&format!("it could not be kept: {}", error.message)));
                Ok(None)
            }
            Err(error) => Err(error),
        },
    };
    match done {
        Ok(obstacle) => {
            let told = status.conditions.iter_mut().filter(|it| [READY, STALLED].contains(&it.type_.as_str()));
            for (condition, why) in told.zip(std::iter::repeat_n(obstacle, 2).flatten()) {
                condition.message = format!("{}; it is not rolled back, because {why}", condition.message);
            }
            memory.revision_backoff.reset();
            None
        }
        Err(_) => Some(memory.revision_backoff.fail(world.now(), BLIND_POLL)),
    }
}

/// A copy that can't be deleted goes with the config, which owns it.
pub(super) async fn discard(world: &impl Home, revisions: &[Revision]) {
    for revision in revisions {
        if let Some(kept) = &revision.kept
            && let Err(error) = world.discard(revision.revision, kept).await
        {
            tracing::debug!(revision = revision.revision, error = error.message, "cannot delete the copy");
        }
    }
}
