//! `desiredconfig reconcile`, and the further requests that can come with it.

use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use desiredconfig_core::api::{
    Entry,
    names::{PRUNE_REQUESTED_AT, RECONCILE_REQUESTED_AT, REGENERATE_REQUESTED_AT, RERUN_REQUESTED_AT},
};
use jiff::Timestamp;
use serde_json::json;

use super::Args;
use crate::cli::{
    arguments,
    connection::Connection,
    terminal::{self, OutputFormat},
};

#[derive(clap::Args)]
pub struct ReconcileArgs {
    /// The name of the DesiredConfig
    #[arg(value_parser = arguments::name, required_unless_present = "regenerate")]
    name: Option<String>,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// The form of the output
    #[arg(short, long, value_enum, default_value_t)]
    output: OutputFormat,
    /// Also renew the values that a chart generates, such as passwords and certificates: those of these objects, or all
    #[arg(long, value_name = "KIND/NAME", num_args = 0..)]
    regenerate: Option<Vec<String>>,
    /// Also run this Job again, although it has succeeded. It may be given several times
    #[arg(long, value_name = "KIND/NAME")]
    rerun: Vec<String>,
    /// Prune the dropped objects that are being kept because another config may take them over
    #[arg(long)]
    prune: bool,
}

pub async fn reconcile(mut args: ReconcileArgs, connection: &Connection) -> anyhow::Result<ExitCode> {
    let target = Args { name: args.take_name()?, namespace: args.namespace, output: args.output };
    let regenerated = args.regenerate.as_deref().unwrap_or_default();
    if !regenerated.is_empty() || !args.rerun.is_empty() {
        let inventory = target.get(connection).await?.status.resources;
        // A takeover that a generated value has stalled has no inventory yet.
        for object in if inventory.is_empty() { &[] } else { regenerated } {
            find(&inventory, object).context("--regenerate")?;
        }
        for object in &args.rerun {
            check_rerun(&inventory, object).context("--rerun")?;
        }
    }

    // The time has fractions of a second, so that two requests in a row differ.
    let now = Timestamp::now().to_string();
    let request_for = |objects: &[String]| [std::slice::from_ref(&now), objects].concat().join(" ");
    let mut annotations = json!({RECONCILE_REQUESTED_AT: now});
    if let Some(objects) = &args.regenerate {
        annotations[REGENERATE_REQUESTED_AT] = request_for(objects).into();
    }
    if !args.rerun.is_empty() {
        annotations[RERUN_REQUESTED_AT] = request_for(&args.rerun).into();
    }
    if args.prune {
        annotations[PRUNE_REQUESTED_AT] = now.as_str().into();
    }
    let config = target.patch(connection, json!({"metadata": {"annotations": annotations}})).await?;
    if config.spec.suspend {
        terminal::warn("the config is suspended, so nothing is checked until it is resumed");
    }
    target.report(&config, "reconcile requested")
}

impl ReconcileArgs {
    /// Returns the config's name. In `--regenerate NAME` the parser takes it for an object, but it has no slash.
    fn take_name(&mut self) -> anyhow::Result<String> {
        if let Some(name) = self.name.take() {
            return Ok(name);
        }
        let mut words = self.regenerate.iter_mut();
        let name = words.find_map(|words| words.pop_if(|last| !last.contains('/')));
        arguments::name(&name.context("give the name of the DesiredConfig")?).map_err(|why| anyhow!("{why}"))
    }
}

/// Returns the manifests in the inventory that `KIND/NAME` stands for, of which there is at least one.
fn find<'a>(inventory: &'a [Entry], object: &str) -> anyhow::Result<Vec<&'a Entry>> {
    let (kind, name) = object.split_once('/').with_context(|| format!("expected KIND/NAME, and not {object:?}"))?;
    ensure!(!object.contains(char::is_whitespace), "{object:?} has a space in it, which the request cannot hold");
    let is_named = |entry: &&Entry| entry.role.is_none() && entry.kind.eq_ignore_ascii_case(kind) && entry.name == name;
    let entries: Vec<_> = inventory.iter().filter(is_named).collect();
    ensure!(
        !entries.is_empty(),
        "the config has no {object:?} in its inventory; `desiredconfig status` lists what it has"
    );
    Ok(entries)
}

fn check_rerun(inventory: &[Entry], object: &str) -> anyhow::Result<()> {
    for entry in find(inventory, object)? {
        let is_job = entry.kind == "Job" && entry.api_version.starts_with("batch/");
        let is_hook_pod = entry.kind == "Pod" && entry.hook_run.is_some();
        ensure!(is_job || is_hook_pod, "{object:?} does not run to an end; name a Job, or a Pod that is a hook");
        ensure!(entry.applied.is_some() || entry.hook_run.is_some(), "{object:?} has not run yet");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        args: ReconcileArgs,
    }

    #[test]
    fn the_name_may_come_before_or_after_regenerate_and_its_objects() {
        for (line, expected) in [
            ("web", Some(None)),
            ("web --regenerate", Some(Some(vec![]))),
            ("--regenerate web", Some(Some(vec![]))),
            ("web --regenerate Secret/a secret/b", Some(Some(vec!["Secret/a".to_owned(), "secret/b".to_owned()]))),
            ("--regenerate Secret/a web", Some(Some(vec!["Secret/a".to_owned()]))),
            ("--regenerate Secret/a", None),
        ] {
            let mut args = Command::parse_from(["reconcile"].into_iter().chain(line.split(' '))).args;
            let parsed = args.take_name().ok().map(|name| (name, args.regenerate));
            assert_eq!(parsed, expected.map(|objects| ("web".to_owned(), objects)), "{line}");
        }
    }

    #[test]
    fn only_what_is_in_the_inventory_may_be_named_and_only_a_job_that_has_run_is_run_again() {
        let entry = |api_version: &str, kind: &str, name: &str| Entry {
            api_version: api_version.into(),
            kind: kind.into(),
            name: name.into(),
            applied: (name != "new").then(|| "1".to_owned()),
            ..Entry::default()
        };
        let inventory =
            [entry("v1", "Secret", "db"), entry("batch/v1", "Job", "seed"), entry("batch/v1", "Job", "new")];
        for (object, is_found, may_rerun) in [
            ("secret/db", true, false),
            ("JOB/seed", true, true),
            ("Job/new", true, false),
            ("Secret/DB", false, false),
            ("seed", false, false),
        ] {
            let verdicts = (find(&inventory, object).is_ok(), check_rerun(&inventory, object).is_ok());
            assert_eq!(verdicts, (is_found, may_rerun), "{object}");
        }
    }
}
