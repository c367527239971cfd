//! What the buttons do. Each is the command line's own action, in the user's name.

use std::{num::NonZeroU16, time::Duration};

use axum::response::Response;
use desiredconfig_core::model::ConfigId;
use http::StatusCode;

use super::{
    app::Context,
    pages::Page,
    problem::Problem,
    reply,
    route::{Params, path_of},
    user::User,
};
use crate::view::{Error, ReconcileRequest, Resumed};

/// Takes the action that the form names, and leads back to the config's page.
pub async fn take(context: &Context, id: &ConfigId, form: &Params) -> Response {
    let user = &context.user;
    match perform(user, id, form).await {
        Ok(outcome) => {
            tracing::info!(user = user.name, config = %id, action = form.get("action"), "an action was taken");
            *user.outcome.lock() = Some((id.clone(), outcome));
            reply::redirect(&path_of(id), &[])
        }
        Err(error) => {
            let Problem { status, cause, .. } = error;
            // A request that got no answer may still have been carried out.
            let title = if status.is_client_error() { "Nothing was changed" } else { "That may not have worked" };
            let problem = Problem::new(status, title, cause).link("Back to the config", path_of(id));
            reply::html(status, Page::of_problem(&problem).document(Some(context), None))
        }
    }
}

async fn perform(user: &User, id: &ConfigId, form: &Params) -> Result<String, Problem> {
    let configs = &user.configs;
    let malformed = |why: &str| Problem::new(StatusCode::BAD_REQUEST, "", why);
    match form.get("action") {
        "approve" => {
            configs.approve(id, form.get("change"), form.get("now") == "true").await?;
            Ok("You have approved the change.".into())
        }
        "pause" => {
            let minutes = form.get("minutes").parse::<NonZeroU16>();
            let minutes = minutes.map_err(|_| malformed("The form does not say how long to pause."))?;
            let config = configs.pause(id, Duration::from_mins(minutes.get().into())).await?;
            Ok(format!("It is paused until {}.", config.spec.pause_until.unwrap_or_default()))
        }
        "reconcile" => {
            configs.reconcile(id, &ReconcileRequest::default()).await?;
            Ok("The operator has been asked to poll the sources and check every object.".into())
        }
        "resume" => {
            // If the pause has ended meanwhile, a resume would end the rollback instead.
            if !configs.get(id).await?.spec.is_paused_or_suspended() {
                return Err(Error::Refused("It is no longer paused or suspended.".into()).into());
            }
            Ok(match configs.resume(id).await?.1 {
                Resumed::PauseButNotRollback => "It is resumed, and still rolled back.".into(),
                Resumed::Pause | Resumed::Rollback => "It is resumed.".into(),
            })
        }
        "rollback" => {
            let to = form.get("to").parse().map_err(|_| malformed("The form names no revision."))?;
            roll_back(user, id, to, form.get("newest")).await
        }
        _ => Err(malformed("The form names no known action.")),
    }
}

/// Goes to an earlier revision, or from a rollback to the newest. `reviewed_newest` was the newest when the user saw what
/// would change.
async fn roll_back(user: &User, id: &ConfigId, to: u32, reviewed_newest: &str) -> Result<String, Problem> {
    let refused = |why: &str| Err(Error::Refused(why.into()).into());
    let config = user.configs.get(id).await?;
    let newest = config.status.history.first().map_or(0, |newest| newest.revision);
    if reviewed_newest != newest.to_string() {
        return refused("There is a newer revision since you saw what would change. Review the rollback again.");
    }
    if to != newest {
        let (config, _) = user.configs.rollback(id, Some(to), user.reader()).await?;
        let delay = if config.spec.is_paused_or_suspended() { " It starts once the config is resumed." } else { "" };
        return Ok(format!("The rollback to revision {to} is requested.{delay}"));
    }
    if config.status.rollback.is_none() || config.spec.is_paused_or_suspended() {
        return refused("There is no rollback to end, or the config is paused and must be resumed first.");
    }
    user.configs.resume(id).await?;
    Ok(format!("The rollback is ended, and revision {to} is enforced again."))
}
