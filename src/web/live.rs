//! Keeps an open page current, with server-sent events.
//!
//! Each update is the whole page, rendered anew in its user's name, and is sent only if it differs. A right that is taken
//! away therefore ends the updates like any other change, and not even their timing tells of what the user may not see.

use std::{convert::Infallible, time::Duration};

use axum::response::{
    IntoResponse, Response,
    sse::{Event, Sse},
};
use futures::stream;
use http::{StatusCode, header};
use serde_json::{Value, json};
use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    time::{Instant, sleep_until},
};

use super::{
    app::Context,
    auth::NoSession,
    pages::{self, Page},
    problem::Problem,
    route::Route,
};

/// A page is rendered this often even if no config changes, since rights, pods and Events are not watched.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5);
/// However much changes, a page is rendered at most this often, and takes at most a third of the time.
const MIN_INTERVAL: Duration = Duration::from_millis(250);
const REST_FACTOR: u32 = 3;

struct OpenPage {
    context: Context,
    route: Route,
    configs_changed: watch::Receiver<()>,
    jobs_changed: watch::Receiver<()>,
    /// What the browser has.
    sent: String,
    /// The version of the page's config, when it was last rendered.
    version: u64,
    not_before: Instant,
    refresh_at: Instant,
    _permit: OwnedSemaphorePermit,
}

pub fn updates(context: Context, route: Route) -> Response {
    // The script tries again, until another page has been closed.
    let Ok(permit) = context.user.open_pages.clone().try_acquire_owned() else {
        return (StatusCode::TOO_MANY_REQUESTS, "This session has too many open pages.\n").into_response();
    };
    let page = OpenPage {
        _permit: permit,
        configs_changed: context.app.index.changed.subscribe(),
        jobs_changed: context.user.jobs.changed.subscribe(),
        context,
        route,
        sent: String::new(),
        version: 0,
        not_before: Instant::now(),
        refresh_at: Instant::now(),
    };
    let events = stream::unfold(Some(page), |page| async move {
        let mut page = page?;
        let (event, next) = match page.next_event().await {
            Some(event) => (event, Some(page)),
            None => (end_event(&page.context.app.login.signed_out(NoSession::Ended)), None),
        };
        Some((Ok::<_, Infallible>(event), next))
    });
    // The header keeps nginx from holding events back.
    ([("x-accel-buffering", "no")], Sse::new(events)).into_response()
}

/// Answers a page that asks for updates without a session, with what it is to show in its place. If a restart is the
/// only reason, the page may instead load itself again, which logs its user in again.
pub fn refusal(problem: &Problem, reason: NoSession) -> Response {
    let mut page = to_json(Page::of_problem(problem));
    page["mayReload"] = (reason == NoSession::Restarted).into();
    (problem.status, [(header::CONTENT_TYPE, "application/json")], page.to_string()).into_response()
}

fn end_event(problem: &Problem) -> Event {
    Event::default().event("end").data(to_json(Page::of_problem(problem)).to_string())
}

fn to_json(page: Page) -> Value {
    json!({"title": page.full_title(), "html": page.main.into_string()})
}

impl OpenPage {
    /// Returns `None` once the session has ended.
    async fn next_event(&mut self) -> Option<Event> {
        loop {
            self.wait_for_change().await;
            if self.context.user.is_signed_out() {
                return None;
            }
            let started_at = Instant::now();
            self.version = self.current_version();
            let page = pages::render(&self.context, &self.route).await;
            self.not_before = started_at + (started_at.elapsed() * REST_FACTOR).clamp(MIN_INTERVAL, REFRESH_INTERVAL);
            let is_refresh = started_at >= self.refresh_at;
            if is_refresh {
                self.refresh_at = started_at + REFRESH_INTERVAL;
            }
            // During an outage, what was last known is of more use than an error in its place.
            if page.status == StatusCode::BAD_GATEWAY {
                self.sent.clear();
                return Some(Event::default().event("stale").data("{}"));
            }
            let rendered = to_json(page).to_string();
            if rendered != self.sent {
                self.sent = rendered;
                return Some(Event::default().event("page").data(&self.sent));
            }
            if is_refresh {
                return Some(Event::default().event("unchanged").data("{}"));
            }
        }
    }

    async fn wait_for_change(&mut self) {
        sleep_until(self.not_before).await;
        loop {
            // The senders live as long as the context, so neither wait can fail.
            tokio::select! {
                () = sleep_until(self.refresh_at) => return,
                _ = self.jobs_changed.changed() => return,
                _ = self.configs_changed.changed() => {}
            }
            if self.route == Route::List || self.current_version() != self.version {
                return;
            }
            tokio::time::sleep(MIN_INTERVAL).await;
        }
    }

    fn current_version(&self) -> u64 {
        match &self.route {
            Route::Config(id) | Route::Rollback(id) => self.context.app.index.version_of(id),
            Route::List | Route::Audit => 0,
        }
    }
}
