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
    pass::ports::VersionMatch,
    plan::{DesiredObject, Intent, finish_manifest},
};
use serde::Serialize;
use serde_json::Value;

use super::{
    connection::Connection,
    selection::{Selected, Selection},
    terminal::{self, BOLD, YELLOW, escape_controls},
};
use crate::cluster::{Audience, Kind, ObjectClient, Resource, explain_for, parse_object};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The form of the output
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

/// What one live object has beyond its manifest.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ExplainedObject {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    namespace: String,
    name: String,
    additions: Vec<Addition>,
    /// A manifest that declares the additions too. It is `None` for a secret object, whose values are never printed.
    #[serde(skip)]
    full_manifest: Option<Value>,
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let selected = args.selection.load(connection).await?;
    let mut errors = selected.input_errors();
    let Selected { session, input, .. } = selected;
    let mut objects = Vec::new();
    let of_configs = input.configs.iter().map(|given| (session.target(&given.config), &given.content.desired));
    let mut listed = Vec::new();
    for (actor, desired) in of_configs.chain([(Ok(session.actor.clone()), &input.plain)]) {
        let actor = actor.map_err(|error| anyhow::Error::msg(error.message))?;
        listed.extend(desired.objects.iter().map(|object| (actor.clone(), object)));
    }
    for (actor, object) in listed {
        let Intent::Apply(json) = &object.intent else { continue };
        match explain(&actor, object, json).await {
            Ok(Some(explained)) => objects.push(explained),
            Ok(None) => terminal::warn(&format!("{} does not exist", object.key)),
            Err(error) => errors.push(format!("{}: {}", object.key, error.message)),
        }
    }
    match args.output {
        Format::Text => terminal::print(&objects.iter().map(to_text).collect::<Vec<_>>().join("\n"))?,
        Format::Json => terminal::print_json(&serde_json::json!({"objects": objects}))?,
        Format::Yaml => terminal::print(&objects.iter().filter_map(to_yaml).collect::<Vec<_>>().join("---\n"))?,
    }
    Ok(terminal::report_errors(&errors, 0))
}

/// Returns `None` if the object does not exist.
async fn explain(actor: &ObjectClient, object: &DesiredObject, json: &Json) -> Result<Option<ExplainedObject>, Error> {
    let catalog = &actor.cluster.catalog;
    let Kind { resource, info } =
        catalog.look_up(&object.api_version, &object.key.of.kind, VersionMatch::Exact).await?;
    let key = resource.key(&object.key.namespace, &object.key.name);
    let live = actor
        .get_value(&resource, &key)
        .await
        .map_err(|error| explain_for(Audience::Caller, &error, actor, object.secrecy))?;
    let Some(live) = live else { return Ok(None) };
    let secrecy = object.secrecy_with_live(&live);
    let manifest = finish_manifest(json, &key, &info.schema).map_err(Error::invalid)?;
    let as_created = dry_run_create(actor, &resource, &key.namespace, manifest.clone()).await;
    Ok(Some(ExplainedObject {
        api_version: object.api_version.to_string(),
        kind: key.of.kind.to_string(),
        namespace: key.namespace.to_string(),
        name: key.name.to_string(),
        additions: additions(&manifest, &live, as_created.as_ref(), &info.schema, object.redaction(&manifest, &live)),
        full_manifest: (secrecy == Secrecy::Public).then(|| full_manifest(live)),
    }))
}

/// Returns what the server would make of the manifest alone, which shows its defaults. Returns `None` if the dry run
/// fails. The output then does not distinguish defaults from what admission added, and its heading says so.
async fn dry_run_create(
    actor: &ObjectClient,
    resource: &Resource,
    namespace: &str,
    mut manifest: Value,
) -> Option<Value> {
    // The object's own name is taken.
    if let Some(name) = manifest.pointer_mut("/metadata/name") {
        *name = format!("probe-{:08x}", fastrand::u32(..)).into();
    }
    let reply = actor.dry_run_create(resource, namespace, &manifest).await.ok()?;
    parse_object(resource, reply.live.json.text()).ok()
}

/// Returns the live object as a manifest. It declares every field, so that no default can change unnoticed.
fn full_manifest(mut live: Value) -> Value {
    strip_server_fields(&mut live);
    live
}

/// Returns `None` for a secret object, and warns that it is left out.
fn to_yaml(object: &ExplainedObject) -> Option<String> {
    if object.full_manifest.is_none() {
        let name = describe(&object.kind, &object.namespace, &object.name);
        terminal::warn(&format!("{name} is left out: its values are secret"));
    }
    object.full_manifest.as_ref().map(yaml::to_string)
}

/// Lists the additions, grouped by who made them.
fn to_text(object: &ExplainedObject) -> String {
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
