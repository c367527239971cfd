//! The audit, which needs no operator. Its report is that of `audit -o html`.

use futures::FutureExt;
use http::StatusCode;
use jiff::Timestamp;
use maud::html;

use super::{
    layout::Page,
    parts::{job, notice},
};
use crate::{
    audit::{check_namespace, gather},
    view::{audit::AuditReport, html::audit::contents, names},
    web::{
        app::Context,
        jobs::{Progress, Rendered},
        problem::Problem,
    },
};

pub async fn page(context: &Context) -> Result<Page, Problem> {
    let asked = context.params.get("namespace");
    let namespace = (!asked.is_empty()).then(|| names::namespace(asked)).transpose();
    let namespace = namespace.map_err(|why| {
        Problem::new(StatusCode::BAD_REQUEST, "That is no namespace", why).link("Audit all namespaces", "/audit")
    })?;
    let own_context = context.clone();
    let key = format!("audit {asked}");
    let report =
        context.user.jobs.run(key, context.visit, |progress| audit(own_context, namespace, progress).boxed_local());
    let report = report.await;
    let title =
        if asked.is_empty() { "Audit of all namespaces".into() } else { format!("Audit of the namespace {asked}") };
    let main = html! {
        div.title #title {
            h1 { (title) }
            form.toolbar action="/audit" {
                input #namespace name="namespace" value=(asked) aria-label="Namespace" placeholder="All namespaces";
                button { "Audit again" }
            }
        }
        p.muted { "This finds what was changed by hand in Helm releases, and in what kubectl applied. It changes nothing." }
        div #report { (job(&report, "Comparing the cluster with its records")) }
    };
    Ok(Page::new(title, main))
}

async fn audit(context: Context, namespace: Option<String>, progress: Progress<'_>) -> Result<Rendered, Problem> {
    let session = context.preview_session();
    if let Some(name) = &namespace {
        check_namespace(&session.actor, name).await?;
    }
    let audit = gather(&session, namespace.as_deref(), &progress).await?;
    let report = AuditReport::new(audit.compare(&session, &progress).await);
    let is_complete = report.gaps.errors.is_empty() && report.gaps.unsearched.is_empty();
    let markup = html! {
        @if namespace.is_none() && !report.gaps.unsearched.is_empty() {
            (notice("warning", "This audit is incomplete.", "If you have rights only in some namespaces, name one above."))
        }
        (contents(&report, Timestamp::now()))
    };
    Ok(Rendered { markup, is_complete })
}
