//! The frame around every page, and the page that stands for a problem.

use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::parts::form_token;
use crate::{
    view::html::Text,
    web::{
        app::Context,
        auth::Login,
        problem::Problem,
        route::{LOGOUT_PATH, Route},
    },
};

pub struct Page {
    pub status: StatusCode,
    pub title: String,
    /// This is the part that is kept current.
    pub main: Markup,
}

impl Page {
    pub(super) fn new(title: impl Into<String>, main: Markup) -> Self {
        Self { status: StatusCode::OK, title: title.into(), main }
    }

    pub fn of_problem(problem: &Problem) -> Self {
        let (label, address) = &problem.link;
        let main = html! {
            div.blank #problem role="alert" {
                h1 { (problem.title) }
                p.cause { (Text(&problem.cause)) }
                @if !problem.advice.is_empty() { p { (problem.advice) } }
                a.button href=(address) { (label) }
            }
        };
        Self { status: problem.status, title: problem.title.into(), main }
    }

    pub fn full_title(&self) -> String {
        format!("{} · desiredconfig", self.title)
    }

    /// Without a `context`, the frame says nothing about the cluster. Without a `route`, the page is not kept current.
    pub fn document(&self, context: Option<&Context>, route: Option<&Route>) -> Markup {
        let outcome = match (context, route) {
            (Some(context), Some(Route::Config(id))) => context.user.outcome.lock().take_if(|(own, _)| own == id),
            _ => None,
        };
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.full_title()) }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/base.css";
                    link rel="stylesheet" href="/assets/pages.css";
                    script defer src="/assets/live.js" {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    header.bar {
                        a.brand href="/" { img src="/assets/icon.svg" alt="" width="20" height="20"; span { "desiredconfig" } }
                        @if let Some(context) = context { (navigation(context, route)) }
                    }
                    p.disconnected role="alert" {
                        strong { "Disconnected." }
                        " This page may be out of date. It reconnects by itself: check that the server still runs."
                    }
                    p.stale role="alert" {
                        strong { "The cluster does not answer." }
                        " This page shows what was last known, and keeps trying. " a href="" { "Show the error" }
                    }
                    @if let Some((_, outcome)) = outcome { p.outcome role="status" { (Text(&outcome)) } }
                    main #main data-live[route.is_some()] { (self.main) }
                }
            }
        }
    }
}

fn navigation(context: &Context, route: Option<&Route>) -> Markup {
    let is_audit = route == Some(&Route::Audit);
    html! {
        nav aria-label="Main" {
            a href="/" aria-current=[(!is_audit).then_some("true")] { "Configs" }
            a href="/audit" aria-current=[is_audit.then_some("true")] { "Audit" }
        }
        span.live-mark { "Live" }
        span.who { (Text(&context.user.name)) @if let Some(cluster) = &context.app.cluster_name { span.muted { " on " (Text(cluster)) } } }
        @if matches!(context.app.login, Login::Oidc(_)) {
            form method="post" action=(LOGOUT_PATH) { (form_token(context)) button.plain { "Sign out" } }
        }
    }
}
