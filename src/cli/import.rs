//! `desiredconfig import`: prints configs for Flux's and Argo CD's objects, or [moves](crate::moving) a cluster over.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{bail, ensure};
use desiredconfig_core::{
    convert::{Class, ObjectName, classify},
    manifest::{flatten::flatten_documents, yaml},
    moving::{Forest, lifted_limits},
};
use desiredconfig_render::Release;

use super::{
    arguments,
    connection::{Connection, REQUEST_TIMEOUT},
    diff::render::report_text,
    folders::{self, ChartArgs},
    input, terminal,
};
use crate::{
    cluster::{Client, Cluster, ObjectClient, other},
    moving::{Imported, Importer, Mover, Outcome, read_forest},
    view::diff::Report,
};

#[derive(clap::Args)]
pub struct Args {
    /// The namespace of the roots to import. With -f, that of objects that name none [default: the context's; with -f, default]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// Import the roots of all namespaces
    #[arg(short = 'A', long, conflicts_with_all = ["namespace", "paths"])]
    all_namespaces: bool,
    /// Read the objects and their sources from a file, a folder, or - for standard input, and use no cluster
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// The ServiceAccount that the configs act as, in each root's namespace
    #[arg(long, value_name = "NAME", value_parser = arguments::name)]
    service_account: Option<String>,
    /// Move the cluster over, if no object would change. Run it again to go on after an interruption
    #[arg(long = "move", conflicts_with = "paths")]
    moves: bool,
    /// Give an unfinished move back to Flux or Argo CD
    #[arg(long, conflicts_with_all = ["paths", "moves", "service_account"])]
    undo: bool,
    /// Move even though hooks would run once more, as they do in a sync
    #[arg(long, requires = "moves")]
    allow_hooks: bool,
    /// Move even though the limits of Argo CD's projects would no longer hold
    #[arg(long, requires = "moves")]
    ignore_projects: bool,
    /// For the preview, only a remote source whose URL begins with this is sent its credential, or reached over plain HTTP
    #[arg(long = "allow-source", value_name = "PREFIX", requires = "moves", value_parser = desiredconfig_render::parse_prefix)]
    allowed_sources: Vec<String>,
    /// For the preview, only another cluster whose server URL begins with this is reached
    #[arg(long = "allow-cluster", value_name = "PREFIX", requires = "moves", value_parser = other::parse_prefix)]
    allowed_clusters: Vec<String>,
    /// How long a move may make no progress
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = arguments::duration)]
    timeout: Duration,
}

/// Exits with 1 if a move would change something or has timed out.
pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let service_account = args.service_account.as_deref();
    if !args.paths.is_empty() {
        return print(import_files(&args).await?, "the files");
    }
    let access = connection.access().await?;
    let namespace = args.namespace.clone().unwrap_or_else(|| access.default_namespace.clone());
    let namespace = (!args.all_namespaces).then_some(namespace.as_str());
    let scope = &namespace.map_or("any namespace".to_owned(), |name| format!("the namespace {name}"));
    let actor = &ObjectClient::without_impersonation(&Cluster::new(Client::connect(access, REQUEST_TIMEOUT)?));
    if !args.moves && !args.undo {
        let forest = read_forest(actor, namespace, terminal::warn).await?;
        lifted_limits(&forest, forest.members(namespace).iter()).iter().for_each(|it| terminal::warn(&it.message));
        let mut importer = Importer::of_cluster(actor, service_account);
        return print(importer.import(&forest, |root| namespace.is_none_or(|it| it == root.namespace)).await, scope);
    }
    if args.moves && service_account.is_none() {
        terminal::warn("without --service-account, the configs can write only if the operator trusts their namespace");
    }
    let mover = Mover {
        actor,
        configs: &connection.configs(None).await?.0,
        namespace,
        service_account,
        allowed_sources: &args.allowed_sources,
        allowed_clusters: &args.allowed_clusters,
        allows_hooks: args.allow_hooks,
        ignores_projects: args.ignore_projects,
        timeout: args.timeout,
        note: terminal::note,
        warn: terminal::warn,
    };
    report(mover.run(args.undo).await?, &args, scope)
}

async fn import_files(args: &Args) -> anyhow::Result<Imported> {
    let namespace = args.namespace.as_deref().unwrap_or("default");
    let release = Release { namespace: namespace.to_owned(), ..Release::default() };
    let documents = folders::render_parts(input::read_paths(&args.paths)?, &ChartArgs::default(), release, &[]).await?;
    let (mut former, mut sources, mut secrets) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for document in flatten_documents(documents).documents {
        let objects = match classify(&document.value) {
            Class::Config | Class::Set => &mut former,
            Class::Source => &mut sources,
            Class::Other if document.value["kind"] == "Secret" => &mut secrets,
            Class::Skipped | Class::Other => continue,
        };
        let name = ObjectName::of(&document.value, namespace);
        if objects.get(&name).is_some_and(|first| *first != document.value) {
            bail!("{}: the {name} is given twice, with different content", document.origin);
        }
        objects.insert(name, document.value);
    }
    let mut importer = Importer { cluster: None, sources, secrets, service_account: args.service_account.as_deref() };
    Ok(importer.import(&Forest::new(former.into_values(), namespace), |_| true).await)
}

fn print(Imported { manifests, warnings, errors }: Imported, scope: &str) -> anyhow::Result<ExitCode> {
    ensure!(
        !manifests.is_empty() || !errors.is_empty(),
        "found no Kustomization, HelmRelease, Application or ApplicationSet in {scope} that no other one manages"
    );
    warnings.iter().for_each(|warning| terminal::warn(warning));
    terminal::print(&manifests.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"))?;
    Ok(terminal::report_errors(&errors, 0))
}

fn report(outcome: Outcome, args: &Args, scope: &str) -> anyhow::Result<ExitCode> {
    const UNFINISHED: &str = "The move is not complete. Run the command again to go on, or `import --undo` to go back";
    match outcome {
        Outcome::NothingFound if args.undo => terminal::note(&format!("no move is under way in {scope}")),
        Outcome::NothingFound => terminal::note(&format!("nothing of Flux or Argo CD is left to move in {scope}")),
        Outcome::Done if args.undo => terminal::note("the move is undone"),
        Outcome::Done => {
            terminal::note("the move is complete. Keep the namespaces of the roots, since the configs are there")
        }
        Outcome::TimedOut(waits) => {
            waits.iter().for_each(|wait| terminal::note(wait));
            terminal::note(&format!("no progress for {:?}. {UNFINISHED}", args.timeout));
            return Ok(ExitCode::FAILURE);
        }
        Outcome::Refused { preview, has_begun } => {
            let mut report = Report::from(preview);
            if !report.objects.is_empty() {
                terminal::print(&report_text(&report))?;
            }
            if report.objects.iter().any(|object| object.hook.is_some()) {
                terminal::note("--allow-hooks lets the hooks run");
            }
            report.errors.extend(report.not_checked.iter().map(|gap| format!("not checked: {gap}")));
            let code = terminal::report_errors(&report.errors, 1);
            terminal::note(if has_begun { UNFINISHED } else { "The move has not begun, and nothing was changed" });
            return Ok(code);
        }
    }
    Ok(ExitCode::SUCCESS)
}
