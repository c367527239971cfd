//! The arguments with which `diff`, `explain` and `rights` select their input: configs from files or from the cluster, and
//! plain manifests.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use desiredconfig_core::{api::names, manifest::flatten::flatten_documents, model::ConfigId};
use desiredconfig_render::Release;

use super::{
    arguments::{self, ConfigName},
    checkout,
    connection::Connection,
    folders::{self, ChartArgs},
    input, terminal,
};
use crate::{
    cluster::other,
    preview::{Chosen, Input, Session},
    view::ConfigKind,
};

#[derive(clap::Args)]
pub struct Selection {
    /// A DesiredConfig in the cluster, or set/NAME. With -f, a folder stands in for its remote source, and other manifests for all it has. Of a set, -f has an edited version
    #[arg(value_parser = arguments::config_name, required_unless_present = "paths")]
    pub name: Option<ConfigName>,
    /// DesiredConfigs or plain manifests: a file, a folder, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// The namespace of NAME, and of configs and manifests that name none [default: the context's]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    chart: ChartArgs,
    /// Only a remote source whose URL begins with this is sent its secretRef, or reached over plain HTTP
    #[arg(long = "allow-source", value_name = "PREFIX", value_parser = desiredconfig_render::parse_prefix)]
    allowed_sources: Vec<String>,
    /// Only another cluster whose server URL begins with this is reached [default: those that the operator has accepted]
    #[arg(long = "allow-cluster", value_name = "PREFIX", value_parser = other::parse_prefix)]
    allowed_clusters: Vec<String>,
}

/// The selected configs and manifests, with the connection to their cluster.
pub struct Selected {
    pub session: Session,
    pub input: Input,
    /// The namespace from `-n`, or else that of the context.
    pub namespace: String,
}

impl Selected {
    /// Returns what is wrong with the configs and with their manifests.
    pub fn input_errors(&self) -> Vec<String> {
        let problems = self.input.desired().flat_map(|desired| &desired.problems);
        self.input.errors.iter().chain(&self.input.gaps).chain(problems).cloned().collect()
    }
}

impl Selection {
    /// Connects to the cluster, and reads and renders what is selected.
    pub async fn load(self, connection: &Connection) -> anyhow::Result<Selected> {
        let (session, namespace) = self.connect(connection).await?;
        self.load_in(session, namespace).await
    }

    /// Does the same, but lets a chart look up what the config's identity may not read yet.
    pub async fn load_for_rights(self, connection: &Connection) -> anyhow::Result<Selected> {
        let (mut session, namespace) = self.connect(connection).await?;
        session.reads_beyond_identity = true;
        self.load_in(session, namespace).await
    }

    /// Returns the session and the namespace. The session has a stand-in if `-f` names a folder for a remote source.
    pub async fn connect(&self, connection: &Connection) -> anyhow::Result<(Session, String)> {
        let access = connection.access().await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| access.default_namespace.clone());
        let mut session = connection.session().await?;
        session.allowed_sources.clone_from(&self.allowed_sources);
        session.allowed_clusters.clone_from(&self.allowed_clusters);
        self.set_stand_in(&mut session, &namespace).await?;
        Ok((session, namespace))
    }

    /// Whether `-f` has the set that is named, in place of the stored one.
    pub fn has_edited_set(&self) -> bool {
        !self.paths.is_empty() && self.name.as_ref().is_some_and(|name| name.kind == ConfigKind::Set)
    }

    async fn set_stand_in(&self, session: &mut Session, namespace: &str) -> anyhow::Result<()> {
        let (Some(name), [folder]) = (&self.name, &self.paths[..]) else { return Ok(()) };
        if !folder.is_dir() || self.has_edited_set() {
            return Ok(());
        }
        let id = name.in_namespace(namespace);
        // A config that is missing or does not decode is reported when it is loaded.
        let Some(spec) = session.stored(&id).await?.and_then(|config| config.spec.clone().ok()) else { return Ok(()) };
        let canonical = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        let Some(index) = checkout::source_of_folder(&spec, &canonical)? else { return Ok(()) };
        session.stand_in = Some(self.chart.stand_in_for(id, index, folder)?);
        if let Some(checkout) = checkout::checkout_around(&spec.resources_from[index], &canonical)? {
            session.use_checkouts(vec![checkout]);
        }
        Ok(())
    }

    /// Reads and renders what is selected.
    pub async fn load_in(self, session: Session, namespace: String) -> anyhow::Result<Selected> {
        if let Some(stand_in) = &session.stand_in {
            let input = Input::named(&session, &stand_in.config, None).await.map_err(anyhow::Error::msg)?;
            return Ok(Selected { session, input, namespace });
        }
        let parts = input::read_paths(&self.paths)?;
        let release = if folders::has_chart(&parts) {
            helm_release(&session, &namespace, self.name.as_ref().map(|name| name.name.as_str())).await?
        } else {
            Release::default()
        };
        let documents = folders::render_parts(parts, &self.chart, release, &session.allowed_sources).await?;
        let flattened = flatten_documents(documents);
        for warning in &flattened.warnings {
            terminal::warn(&warning.to_string());
        }
        let input = match &self.name {
            Some(ConfigName { name, .. }) if self.has_edited_set() => {
                let mut documents = flattened.documents;
                documents.retain(|document| {
                    let metadata = &document.value["metadata"];
                    document.value["kind"] == names::SET_KIND
                        && metadata["name"] == *name
                        && metadata["namespace"].as_str().is_none_or(|own| own == namespace)
                });
                ensure!(!documents.is_empty(), "the files have no {} {name} in namespace {namespace}", names::SET_KIND);
                Input::given(&session, documents, &namespace).await
            }
            Some(name) => {
                let documents = (!self.paths.is_empty()).then_some(flattened.documents);
                Input::named(&session, &name.in_namespace(&namespace), documents).await.map_err(anyhow::Error::msg)?
            }
            None => Input::given(&session, flattened.documents, &namespace).await,
        };
        Ok(Selected { session, input, namespace })
    }
}

/// Returns the release for which the config of this name would render a chart.
async fn helm_release(session: &Session, namespace: &str, name: Option<&str>) -> anyhow::Result<Release> {
    let stored = match name {
        Some(name) => session.stored(&ConfigId::new(namespace, name)).await?,
        None => None,
    };
    let mut actor = session.actor.clone();
    if let Some(config) = &stored {
        let target = async { session.target(&*session.connect(config.clone(), Chosen::ByOthers).await?) };
        actor = target.await.map_err(|error| anyhow::Error::msg(error.message))?;
    }
    let capabilities = actor.cluster.catalog.capabilities().await?;
    // A stored spec that does not decode is reported when the config itself is loaded.
    let target_namespace = stored.and_then(|config| config.spec.as_ref().ok()?.target_namespace.clone());
    Ok(Release {
        name: name.unwrap_or_default().to_owned(),
        namespace: target_namespace.unwrap_or_else(|| namespace.to_owned()),
        kube_version: capabilities.version.clone(),
        api_versions: capabilities.api_versions.clone(),
        ..Release::default()
    })
}
