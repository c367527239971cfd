//! Approve, roll back, pause, suspend and resume. Each is one patch, and returns the config as the server then has it.

use std::time::Duration;

use desiredconfig_core::{
    api::{
        Mode, Pending, PendingReason, Revision, RollbackRequest, RollbackState,
        names::{APPROVED, APPROVED_BY, APPROVED_NOW, ROLLBACK, ROLLBACK_STATE},
    },
    model::{ConfigId, Owner, SnapshotError},
    plan::revision::History,
    source::SnapshotSlot,
};
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::{Api, ResourceExt, api::PostParams};
use serde_json::{Value, json};

use super::{
    client::{ConfigClient, Error},
    configs::StoredConfig,
};
use crate::{cluster::ObjectClient, source::Snapshots};

/// How often, and how many times, a config is read again while its status is of an earlier spec.
const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(250);
const STATUS_POLLS: u32 = 40;

/// What a `resume` has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed {
    Pause,
    PauseButNotRollback,
    Rollback,
}

impl Resumed {
    pub fn message(self) -> &'static str {
        match self {
            Self::Pause => "resumed",
            Self::PauseButNotRollback => "resumed; it is still rolled back, which another `resume` ends",
            Self::Rollback => "resumed; the newest revision is enforced again",
        }
    }
}

impl ConfigClient {
    /// Returns the change that waits. A status of an earlier spec may name an earlier change, so it is not believed.
    pub async fn pending(&self, id: &ConfigId) -> Result<Pending, Error> {
        for _ in 0..STATUS_POLLS {
            let config = self.get(id).await?;
            if config.metadata.generation == Some(config.status.observed_generation) {
                let pending = config.status.pending.map(|pending| *pending);
                return pending.ok_or_else(|| Error::Refused(format!("no change of {} waits", id.command_name())));
            }
            tokio::time::sleep(STATUS_POLL_INTERVAL).await;
        }
        Err(Error::Refused(
            "the operator has not seen the last edit yet, so what waits is unknown. Does it run?".into(),
        ))
    }

    /// Lets the pending change with this id go, in the requester's name. With `now` it does not wait for a window.
    pub async fn approve(&self, id: &ConfigId, change: &str, now: bool) -> Result<StoredConfig, Error> {
        let pending = self.pending(id).await?;
        if pending.id != change {
            // The new id is left out, so that nobody pastes it without having seen its content.
            return Err(Error::Refused(format!(
                "{change} is not the change that waits now, so nothing was approved. `desiredconfig diff {} -n {}` \
                 shows the one that does",
                id.command_name(),
                id.namespace
            )));
        }
        if pending.reason == PendingReason::OutsideWindow && !now {
            let until = pending.until.map(|time| format!(" until {time}")).unwrap_or_default();
            return Err(Error::Refused(format!(
                "the change needs no further approval, and waits for a window{until}. With --now it starts at once"
            )));
        }
        let annotations =
            json!({APPROVED: change, APPROVED_BY: self.user_name().await?, APPROVED_NOW: now.then_some(change)});
        self.patch(id, json!({"metadata": {"annotations": annotations}})).await
    }

    /// Asks the server whom it takes the requests for, which every user may.
    pub async fn user_name(&self) -> Result<String, Error> {
        let reviews = Api::<SelfSubjectReview>::all(self.client.clone());
        let review = reviews.create(&PostParams::default(), &SelfSubjectReview::default()).await?;
        let name = review.status.and_then(|status| status.user_info?.username).filter(|name| !name.is_empty());
        name.ok_or_else(|| Error::Refused("the server does not say who you are, and an approval needs a name".into()))
    }

    /// The end is in `spec.pause_until` of the result.
    pub async fn pause(&self, id: &ConfigId, duration: Duration) -> Result<StoredConfig, Error> {
        // The end is rounded up to a whole second, so that the pause is never shorter than was asked.
        let end = Timestamp::now().checked_add(duration.saturating_add(Duration::from_nanos(999_999_999)));
        let end = end.map_err(|_| Error::Refused("the pause is too long".into()))?;
        self.patch(id, json!({"spec": {"pauseUntil": format!("{end:.0}")}})).await
    }

    pub async fn suspend(&self, id: &ConfigId) -> Result<StoredConfig, Error> {
        self.patch(id, json!({"spec": {"suspend": true}})).await
    }

    /// Ends a pause or a suspension if there is one, and otherwise a rollback. It never ends both at once, since whoever
    /// ends a pause may not want the failed revision back.
    pub async fn resume(&self, id: &ConfigId) -> Result<(StoredConfig, Resumed), Error> {
        let before = self.get(id).await?;
        let is_rolled_back = is_or_will_be_rolled_back(&before);
        if is_rolled_back && !before.spec.is_paused_or_suspended() {
            return Ok((self.patch(id, rollback_request(&before, None)).await?, Resumed::Rollback));
        }
        let config = self.patch(id, json!({"spec": {"pauseUntil": null, "suspend": null}})).await?;
        Ok((config, if is_rolled_back { Resumed::PauseButNotRollback } else { Resumed::Pause }))
    }

    /// Asks the operator to enforce the revision `to`, or else the last Ready one, and also returns its number. `reader`
    /// acts as the same user, and checks that the revision's snapshot is there.
    pub async fn rollback(
        &self,
        id: &ConfigId,
        to: Option<u32>,
        reader: ObjectClient,
    ) -> Result<(StoredConfig, u32), Error> {
        let config = self.get(id).await?;
        if config.spec.mode == Mode::Observe {
            return Err(Error::Refused("the config only observes, so there is nothing to roll back".into()));
        }
        let history = History::of(&config.status);
        let target = history.target(to).map_err(|reason| Error::Refused(format!("cannot roll back: {reason}")))?;
        check_snapshot(&config, target, reader).await?;
        Ok((self.patch(id, rollback_request(&config, Some(target.revision))).await?, target.revision))
    }
}

/// Fails if the revision's snapshot is known to be lost or altered, so that the user hears of it at once. A snapshot that
/// this user can't read passes, because the operator checks it too.
async fn check_snapshot(config: &StoredConfig, revision: &Revision, actor: ObjectClient) -> Result<(), Error> {
    let Some(snapshot) = &revision.kept else { return Ok(()) };
    let owner = Owner::new(config.id(), config.metadata.uid.as_deref().unwrap_or_default());
    let number = revision.revision;
    match (Snapshots { actor, config: &owner }).load(SnapshotSlot::Revision(number), snapshot).await {
        Err(SnapshotError::Lost(reason)) => {
            Err(Error::Refused(format!("cannot roll back: revision {number} can't be restored: {reason}")))
        }
        Ok(_) | Err(_) => Ok(()),
    }
}

/// A request that the operator has yet to handle counts for more than the status.
fn is_or_will_be_rolled_back(config: &StoredConfig) -> bool {
    let annotations = config.annotations();
    // After a restore there is no history, and only the annotations know of a rollback.
    let state: RollbackState = match annotations.get(ROLLBACK_STATE) {
        Some(text) if config.status.history.is_empty() => serde_json::from_str(text).unwrap_or_default(),
        _ => RollbackState::default(),
    };
    if let Some(text) = annotations.get(ROLLBACK)
        && Some(text) != state.handled.as_ref().or(config.status.last_handled_rollback.as_ref())
        // The operator does not act on a request that does not parse, either.
        && let Ok(request) = serde_json::from_str::<RollbackRequest>(text)
    {
        return request.to.is_some();
    }
    config.status.rollback.is_some() || state.from_content.is_some()
}

/// Returns the patch that asks for a rollback to the revision `to`. If that is `None`, it asks to end the rollback.
fn rollback_request(config: &StoredConfig, to: Option<u32>) -> Value {
    let from = config.status.history.first().map_or(0, |newest| newest.revision);
    let request = json!(RollbackRequest { from, to, time: Timestamp::now().to_string() });
    json!({"metadata": {"annotations": {ROLLBACK: request.to_string()}}})
}
