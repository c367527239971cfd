//! `desiredconfig pack`: prints a config for a set of manifests. It needs no cluster.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, bail, ensure};
use desiredconfig_core::{
    api::Spec,
    manifest::{
        Document,
        flatten::{HookWarning, flatten_documents},
        pack::{PACKED_SPEC_FIELDS, PackTarget, pack},
        read, yaml,
    },
};
use desiredconfig_render::Release;
use serde_json::{Map, Value};

use super::{
    arguments,
    folders::{self, ChartArgs},
    input, terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the DesiredConfig
    #[arg(value_parser = arguments::name)]
    name: String,
    /// A file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1.., required = true)]
    paths: Vec<PathBuf>,
    /// The namespace of the config and its parts [default: none is written]. A chart that uses its namespace needs one
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// The namespace of manifests that name none [default: the config's]
    #[arg(long, value_name = "NAMESPACE", value_parser = arguments::namespace)]
    target_namespace: Option<String>,
    /// A YAML file with other fields of the spec, such as mode and serviceAccountName
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// A URL prefix under which remote bases, files and charts may use plain HTTP
    #[arg(long = "allow-source", value_name = "PREFIX", value_parser = desiredconfig_render::parse_prefix)]
    allowed_sources: Vec<String>,
    #[command(flatten)]
    chart: ChartArgs,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut spec = match &args.spec {
        Some(path) => read_spec_fields(path)?,
        None => Map::new(),
    };
    if let Some(namespace) = args.target_namespace {
        spec.insert("targetNamespace".into(), namespace.into());
    }
    let target_namespace = spec.get("targetNamespace").and_then(Value::as_str).filter(|name| !name.is_empty());
    let namespace = target_namespace.or(args.namespace.as_deref());
    let release =
        Release { name: args.name.clone(), namespace: namespace.unwrap_or_default().into(), ..Release::default() };
    let parts = input::read_paths(&args.paths)?;
    let documents = folders::render_parts(parts, &args.chart, release, &args.allowed_sources).await?;
    let mut flattened = flatten_documents(documents);
    flattened.name_unnamed_hooks();
    if spec.get("hooks") == Some(&Value::Bool(false)) {
        let documents = flattened.documents.iter();
        flattened.warnings.extend(documents.filter_map(|document| HookWarning::with_hooks_off(&document.value)));
    }
    for warning in &flattened.warnings {
        terminal::warn(&warning.to_string());
    }
    let objects = pack(&PackTarget { name: args.name, namespace: args.namespace, spec }, &flattened.documents)?;
    terminal::print(&objects.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// Reads the file of `--spec`, and checks each of its fields.
fn read_spec_fields(path: &Path) -> anyhow::Result<Map<String, Value>> {
    let name = path.display().to_string();
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let documents = read::documents(&bytes, &name)?;
    let [Document { value: Value::Object(fields), .. }] = documents.as_slice() else {
        bail!("{name} must hold one mapping, with fields of a DesiredConfig's spec");
    };
    let schema = schemars::schema_for!(Spec);
    for (field, value) in fields {
        let is_known = schema.get("properties").is_some_and(|properties| properties.get(field).is_some());
        ensure!(is_known, "{name}: a DesiredConfig's spec has no field {field:?}; give only what goes under `spec:`");
        ensure!(
            !PACKED_SPEC_FIELDS.contains(&field.as_str()),
            "{name}: pack writes {field} itself; give manifests with -f"
        );
        // serde's own message would quote the value, and a patch may hold a Secret's.
        let is_valid = serde_json::from_str::<Spec>(&serde_json::json!({field: value}).to_string()).is_ok();
        ensure!(is_valid, "{name}: {field} is not valid; see `kubectl explain desiredconfig.spec.{field}`");
    }
    Ok(fields.clone())
}
