//! The arguments with which `diff`, `explain` and `rights` select their input: configs from files or from the cluster, and
//! plain manifests.

use std::path::PathBuf;

use desiredconfig_core::{manifest::flatten::flatten_documents, model::ConfigId};
use desiredconfig_render::Release;

use super::{
    arguments,
    connection::{Connection, REQUEST_TIMEOUT},
    folders::{self, ChartArgs},
    input::{self, InputPart},
    terminal,
};
use crate::{
    cluster::{Client, Cluster, ObjectClient},
    preview::{Input, Session},
};

#[derive(clap::Args)]
pub struct Selection {
    /// A DesiredConfig in the cluster. With -f, the manifests stand in for its resources
    #[arg(value_parser = arguments::name, required_unless_present = "paths")]
    name: Option<String>,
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
        self.input.errors.iter().chain(problems).cloned().collect()
    }
}

impl Selection {
    /// Connects to the cluster, and reads and renders what is selected.
    pub async fn load(self, connection: &Connection) -> anyhow::Result<Selected> {
        self.load_with(connection, |_| ()).await
    }

    /// Does the same, but lets a chart look up what the config's identity may not read yet.
    pub async fn load_for_rights(self, connection: &Connection) -> anyhow::Result<Selected> {
        self.load_with(connection, |session| session.reads_beyond_identity = true).await
    }

    async fn load_with(
        self,
        connection: &Connection,
        configure: impl FnOnce(&mut Session),
    ) -> anyhow::Result<Selected> {
        let parts = input::read_paths(&self.paths)?;
        let access = connection.access().await?;
        let namespace = self.namespace.unwrap_or_else(|| access.default_namespace.clone());
        let cluster = Cluster::new(Client::connect(access, REQUEST_TIMEOUT)?);
        // This request makes a cluster that is out of reach fail once, and not once for each object.
        cluster.catalog.resolve("v1", "Namespace").await?;
        let mut session = Session::new(ObjectClient::without_impersonation(&cluster), terminal::warn);
        session.allowed_sources = self.allowed_sources;
        configure(&mut session);
        if let (Some(name), [InputPart::Folder(folder)]) = (&self.name, &parts[..])
            && folders::has_chart(&parts)
        {
            let id = ConfigId::new(&namespace, name);
            let stored = session.stored(&id).await?;
            let spec = stored.and_then(|config| config.spec.clone().ok());
            if spec.is_some_and(|spec| spec.resources_from.iter().filter(|source| source.is_remote()).count() == 1) {
                session.local_chart = Some(self.chart.stand_in_for(id.clone(), folder)?);
                let input = Input::named(&session, &id, None).await.map_err(anyhow::Error::msg)?;
                return Ok(Selected { session, input, namespace });
            }
        }
        let release = if folders::has_chart(&parts) {
            helm_release(&session, &namespace, self.name.as_deref()).await?
        } else {
            Release::default()
        };
        let documents = folders::render_parts(parts, &self.chart, release, &session.allowed_sources).await?;
        let flattened = flatten_documents(documents);
        for warning in &flattened.warnings {
            terminal::warn(&warning.to_string());
        }
        let input = match self.name {
            Some(name) => {
                let documents = (!self.paths.is_empty()).then_some(flattened.documents);
                Input::named(&session, &ConfigId::new(&namespace, &name), documents)
                    .await
                    .map_err(anyhow::Error::msg)?
            }
            None => Input::given(&session, flattened.documents, &namespace).await,
        };
        Ok(Selected { session, input, namespace })
    }
}

/// Returns the release for which the config of this name would render a chart.
async fn helm_release(session: &Session, namespace: &str, name: Option<&str>) -> anyhow::Result<Release> {
    let capabilities = session.actor.cluster.catalog.capabilities().await?;
    let stored = match name {
        Some(name) => session.stored(&ConfigId::new(namespace, name)).await?,
        None => None,
    };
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
