//! `desiredconfig explain`: what live objects have beyond their manifests, and who put it there.

use std::{collections::BTreeMap, process::ExitCode};

use desiredconfig_core::{
    api::Json,
    compare::{
        Secrecy,
        additions::{Addition, AdditionOrigin, additions},
    },
    manifest::{prepare::strip_server_fields, yaml},
    model::{Error, describe},
    plan::{DesiredObject, Intent, finish_manifest},
};
use serde::Serialize;
use serde_json::Value;

use super::{
    bundles::Selection,
    connection::Connection,
    terminal::{self, BOLD, YELLOW, escape_controls},
};
use crate::{
    cluster::{Kind, parse_object},
    preview::Session,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Manifests that declare the additions too
    Yaml,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explained {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    additions: Vec<Addition>,
    /// `None` for a secret object, whose values are never printed.
    #[serde(skip)]
    pinned: Option<Value>,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (session, input, _) = args.selection.open(connection).await?;
    let mut errors: Vec<_> =
        input.errors.iter().chain(input.desired().flat_map(|desired| &desired.problems)).cloned().collect();
    let mut objects = Vec::new();
    for item in input.desired().flat_map(|desired| &desired.objects) {
        let Intent::Apply(json) = &item.intent else { continue };
        match explain(&session, item, json).await {
            Ok(Some(explained)) => objects.push(explained),
            Ok(None) => terminal::warn(&format!("{} does not exist", item.key)),
            Err(error) => errors.push(format!("{}: {}", item.key, error.message)),
        }
    }
    match args.output {
        Format::Text => terminal::print(&objects.iter().map(text).collect::<Vec<_>>().join("\n"))?,
        Format::Json => terminal::print_json(&serde_json::json!({"objects": objects}))?,
        Format::Yaml => terminal::print(&objects.iter().filter_map(manifest).collect::<Vec<_>>().join("---\n"))?,
    }
    Ok(terminal::report_errors(&errors, 0))
}

async fn explain(session: &Session, item: &DesiredObject, json: &Json) -> Result<Option<Explained>, Error> {
    let Kind { resource, info } =
        session.actor.cluster.catalog.look_up(&item.api_version, &item.key.of.kind, false).await?;
    let (key, kind) = (&resource.key(&item.key.namespace, &item.key.name), &info.schema);
    let live = session.actor.get_value(&resource, key).await.map_err(|error| session.explain(&error, item.secrecy))?;
    let Some(live) = live else { return Ok(None) };
    let secrecy = item.secrecy_with_live(&live);
    let manifest = finish_manifest(json, key, kind).map_err(Error::invalid)?;
    // Under another name, since its own is taken. A kind that refuses this goes without a probe.
    let mut renamed = manifest.clone();
    if let Some(name) = renamed.pointer_mut("/metadata/name") {
        *name = format!("probe-{:08x}", fastrand::u32(..)).into();
    }
    let probe = session.actor.dry_run_create(&resource, &key.namespace, &renamed).await;
    let probe = probe.and_then(|probe| parse_object(&resource, probe.live.json.text())).ok();
    Ok(Some(Explained {
        api_version: item.api_version.to_string(),
        kind: key.of.kind.to_string(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        additions: additions(&manifest, &live, probe.as_ref(), kind, secrecy),
        pinned: (secrecy == Secrecy::Public).then(|| pinned(&live)),
    }))
}

/// The live object as a manifest: everything declared, so that no default can change unnoticed.
fn pinned(live: &Value) -> Value {
    let mut pinned = live.clone();
    strip_server_fields(&mut pinned);
    pinned
}

fn manifest(object: &Explained) -> Option<String> {
    if object.pinned.is_none() {
        terminal::warn(&format!(
            "{} is left out: its values are secret",
            describe(&object.kind, &object.namespace, &object.name)
        ));
    }
    object.pinned.as_ref().map(yaml::to_string)
}

fn text(object: &Explained) -> String {
    let mut by_origin: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for addition in &object.additions {
        by_origin.entry((addition.origin, addition.manager.as_deref().unwrap_or_default())).or_default().push(addition);
    }
    let mut text =
        format!("{BOLD}{}{BOLD:#}\n", escape_controls(&describe(&object.kind, &object.namespace, &object.name)));
    if by_origin.is_empty() {
        text += "  nothing beyond its manifest\n";
    }
    for ((origin, manager), additions) in by_origin {
        let heading = match origin {
            AdditionOrigin::Default => "server defaults",
            AdditionOrigin::Admission => "added by admission, or allocated by the server",
            AdditionOrigin::Server => "added by the server or by admission",
            AdditionOrigin::Manager => "set by ",
        };
        text += &format!("  {YELLOW}{heading}{}{YELLOW:#}\n", escape_controls(manager));
        text.extend(additions.iter().map(|addition| {
            format!("    {}: {}\n", escape_controls(&addition.path), escape_controls(&addition.value))
        }));
    }
    text
}
