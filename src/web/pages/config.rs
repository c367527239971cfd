//! The page of one config or set: the verdict and the next step, and then the evidence.

use desiredconfig_core::{api::Mode, model::ConfigId};
use maud::{Markup, html};

use super::{buttons, change, drift, history, layout::Page, objects, parts::time, related, rollout, set, verdict};
use crate::{
    view::{ConfigReport, StoredConfig, html::Text},
    web::{
        app::Context,
        problem::Problem,
        route::Params,
        row::{Verdict, during_pause},
    },
};

pub async fn page(context: &Context, id: &ConfigId) -> Result<Page, Problem> {
    let Context { app, user, .. } = context;
    let config = &user.configs.get(id).await?;
    app.index.include(&id.namespace).await?;
    let (report, missing) = tokio::join!(user.configs.report(config), user.rights.missing_for(config));
    let (report, missing) = (&report?, &missing?);
    let (pending, rollouts, drift, related, events) = tokio::join!(
        change::pending(context, config, report, missing),
        rollout::sections(context, report),
        drift::current(context, report),
        related::section(context, config),
        history::events(context, config),
    );
    let contents = if id.is_set() { set::sections(context, report).await? } else { objects::section(context, report) };

    let mut verdict = Verdict::unpaused(report);
    if report.pause_until.is_some() {
        verdict.state = during_pause(verdict.state);
    }
    let main = html! {
        div.title #title {
            div { (breadcrumbs(id)) (heading(id)) }
            (buttons::toolbar(context, config, missing))
        }
        (buttons::missing_rights(missing))
        (verdict::card(report, &verdict))
        (facts(config, report))
        (pending) (rollouts) (drift) (related) (contents)
        (drift::corrections(&report.status))
        (history::revisions(report, missing))
        (events)
    };
    Ok(Page::new(format!("{}: {}", id.command_name(), verdict.state.label()), main))
}

fn breadcrumbs(id: &ConfigId) -> Markup {
    html! {
        nav.crumbs aria-label="Breadcrumbs" {
            a href="/" { "Configs" } " / "
            a href=(Params::default().with("namespace", &id.namespace).url("/")) { (id.namespace) }
        }
    }
}

fn heading(id: &ConfigId) -> Markup {
    html! { h1 { (id.object_name()) @if id.is_set() { " " span.tag { "set" } } } }
}

fn facts(config: &StoredConfig, report: &ConfigReport) -> Markup {
    let status = &report.status;
    let mode = match report.mode {
        Mode::Enforce => "Enforce: corrects drift",
        Mode::Apply => "Apply: reports drift",
        Mode::Observe => "Observe: writes nothing",
    };
    let fact = |name: &str, value: Markup| html! { div data-key=(name) { dt { (name) } dd { (value) } } };
    html! {
        dl.facts #facts {
            @if let Some(summary) = status.summary { (fact("Ready", html! { (summary.ready) " of " (summary.total) })) }
            @if let Some(updated) = status.summary.and_then(|summary| summary.updated) { (fact("Updated", html! { (updated) })) }
            @if let Some(revision) = status.revision { (fact("Revision", html! { a href="#history" { (revision) } })) }
            @if !config.id().is_set() { (fact("Mode", html! { (mode) })) }
            @if let Some(until) = &report.pause_until { (fact("Pause ends", time(until))) }
            @if let Some(cluster) = &report.cluster {
                (fact("Cluster", html! { a href=(Params::default().with("cluster", cluster).url("/")) { (Text(cluster)) } }))
            }
            @if let Some(account) = &config.spec.service_account_name { (fact("Acts as", html! { (Text(account)) })) }
            @for source in status.observed_sources.iter().filter(|source| source.is_remote()) {
                (fact(&source.kind, html! { (Text(&source.name)) " at " (history::source_revision(source)) }))
            }
        }
    }
}
