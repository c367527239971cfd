//! `desiredconfig run`: the operator.

use std::{
    net::SocketAddr,
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, bail, ensure};
use desiredconfig_core::model::Error;
use desiredconfig_render::Renderer;
use futures::{FutureExt, future::OptionFuture};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use super::{arguments, connection::Connection};
use crate::{
    cluster::{Client, Cluster},
    leader::{self, sharing::Sharing},
    operator::{self, Notifier, Operator, Settings, Webhook},
    push::{self, Relay, SecretFile},
    source::Remotes,
    telemetry::{self, logs, metrics::METRICS},
};

/// The folder in which the kubelet mounts the token of a pod's ServiceAccount.
const SERVICE_ACCOUNT_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount/";

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8080")]
    listen: SocketAddr,
    /// Configs here that name no ServiceAccount act as the operator itself; '*' is all [default: its own namespace]
    #[arg(long = "trusted-namespace", value_name = "NAMESPACE")]
    trusted_namespaces: Vec<String>,
    /// Watch only these namespaces, which needs no cluster-wide right [default: all]
    #[arg(long = "watch-namespace", value_name = "NAMESPACE", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    watch_namespaces: Vec<String>,
    /// Only observe: never write an object, never impersonate
    #[arg(long)]
    read_only: bool,
    /// Create or update the DesiredConfig CRD at start
    #[arg(long)]
    install_crd: bool,
    /// Copy this ValidatingAdmissionPolicy and its binding to NAME.kept at start, which outlasts an uninstall
    #[arg(long, value_name = "NAME")]
    keep_admission_policy: Option<String>,
    /// Elect a leader for the home cluster, and share other clusters among the replicas, by Leases in the operator's namespace
    #[arg(long)]
    leader_elect: bool,
    /// The name of the leader's Lease, with which the names of the others begin
    #[arg(long, value_name = "NAME", default_value = "desiredconfig")]
    lease_name: String,
    /// How many configs are worked on at once in one cluster, for edits and again for corrections
    #[arg(long, value_name = "N", default_value = "16")]
    concurrency: NonZeroUsize,
    /// How long to wait for the API server's answer
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = arguments::duration)]
    request_timeout: Duration,
    /// How often each watch is renewed; one that is silent for half as long again counts as dead
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = arguments::duration)]
    watch_timeout: Duration,
    /// Post each notification as JSON to the URL in this file, such as a Slack or Mattermost webhook
    #[arg(long, value_name = "PATH")]
    notify_url_file: Option<PathBuf>,
    /// PEM certificates to trust for that URL, beside the public roots
    #[arg(long, value_name = "PATH", requires = "notify_url_file")]
    notify_ca_file: Option<PathBuf>,
    /// Also post the values of drifted fields, and the messages of stalls, which may quote values. A Secret's stay hidden
    #[arg(long)]
    notify_values: bool,
    /// Link each notification to its config's page in the web view at this address
    #[arg(long, value_name = "URL", value_parser = super::ui::public_url)]
    ui_url: Option<url::Url>,
    /// Configs outside trusted namespaces may use remote sources whose URL begins with this [default: none]
    #[arg(long = "allow-source", value_name = "PREFIX", value_parser = desiredconfig_render::parse_prefix)]
    allowed_sources: Vec<String>,
    /// Configs outside trusted namespaces may use other clusters whose server URL begins with this [default: none]
    #[arg(long = "allow-cluster", value_name = "PREFIX", value_parser = crate::cluster::other::parse_prefix)]
    allowed_clusters: Vec<String>,
    /// The socket of `desiredconfig renderer` [default: in a pod none, elsewhere the programs on PATH]
    #[arg(long, value_name = "PATH")]
    renderer_socket: Option<PathBuf>,
    /// Serve POST /push for GitHub, GitLab and Gitea, which must know the secret in this file
    #[arg(long, value_name = "PATH")]
    webhook_secret_file: Option<PathBuf>,
    /// Where to serve /push
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:8081", requires = "webhook_secret_file")]
    webhook_listen: SocketAddr,
    /// The form of the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: logs::LogFormat,
    /// error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
}

/// Runs the operator until it is stopped by a signal, or loses its Lease.
pub async fn run(mut args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    ensure!(!connection.impersonates(), "run takes no --as: each config names the ServiceAccount that it acts as");
    logs::init(args.log_format, args.log_level);
    let webhook = args.notify_url_file.map(|url_file| Webhook::new(url_file, args.notify_ca_file)).transpose()?;
    let notifier = webhook.map(|webhook| Notifier::start(webhook, args.notify_values));
    if let (Some(notifier), Some(url)) = (&notifier, args.ui_url.clone()) {
        notifier.link_to(url);
    }
    let push_secret = args.webhook_secret_file.map(SecretFile::open).transpose()?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    }
    .shared();

    let access = connection.access().await?;
    let own_namespace = access.default_namespace.clone();
    // In a pod, git, helm and kustomize would run beside the ServiceAccount's token, so they need a renderer's container.
    let is_in_pod = access.auth_info.token_file.as_ref().is_some_and(|file| file.starts_with(SERVICE_ACCOUNT_FOLDER));
    let renderer = match args.renderer_socket {
        Some(socket) => Some(Renderer::at_socket(socket)),
        None if is_in_pod => None,
        None => Some(Renderer::local()),
    };
    let client = Client::connect(access, args.request_timeout)?;
    let cluster = if args.read_only { Cluster::read_only(client) } else { Cluster::new(client) };
    let ready = Arc::new(AtomicBool::new(false));
    tokio::spawn(telemetry::http::serve(listen(args.listen).await?, ready.clone()));
    let remotes = Remotes::new(renderer, args.allowed_sources);
    if let Some(secret) = push_secret {
        let listener = listen(args.webhook_listen).await?;
        let relay = args.leader_elect.then(|| {
            Relay::start(&cluster.client, &own_namespace, &args.lease_name, args.watch_timeout, remotes.clone())
        });
        tokio::spawn(push::serve(listener, push::Receiver::new(secret, remotes.clone(), relay)));
        tracing::info!(listen = %args.webhook_listen, "receiving pushes");
    }

    if args.trusted_namespaces.is_empty() {
        args.trusted_namespaces.push(own_namespace.clone());
    }
    args.watch_namespaces.sort();
    args.watch_namespaces.dedup();
    tracing::info!(version = env!("CARGO_PKG_VERSION"), listen = %args.listen, trusted = ?args.trusted_namespaces, "starting");
    let settings = Settings {
        trusted_namespaces: args.trusted_namespaces,
        watch_namespaces: args.watch_namespaces,
        allowed_clusters: args.allowed_clusters,
        own_namespace: own_namespace.clone(),
        shares_clusters: args.leader_elect,
        concurrency: args.concurrency.get(),
        watch_period: args.watch_timeout,
        notifier: notifier.clone(),
        remotes,
    };
    let operator = Arc::new(Operator::new(cluster.clone(), settings));

    let prepare = async {
        if let Some(name) = &args.keep_admission_policy {
            install("the copy of the admission policy", || operator::keep_admission_policy(&cluster, name)).await?;
        }
        if args.install_crd {
            install("the CRD", || operator::install_crd(&cluster)).await?;
        }
        operator.follow_configs().await;
        anyhow::Ok(())
    };
    tokio::select! {
        prepared = prepare => prepared?,
        () = stop.clone() => return Ok(ExitCode::SUCCESS),
    }
    let sharing = args.leader_elect.then(|| {
        Sharing::start(&cluster.client, &own_namespace, &args.lease_name, args.watch_timeout, operator.clone())
    });

    let mut leadership = None;
    let lead_until_lost = async {
        let run_home_cluster = async {
            METRICS.leader.set(1);
            operator.lead().await;
            ready.store(true, Ordering::SeqCst);
            tracing::info!("ready");
            std::future::pending().await
        };
        if !args.leader_elect {
            return run_home_cluster.await;
        }
        // Every replica is ready while it waits for the Lease, and runs its share of the other clusters meanwhile.
        ready.store(true, Ordering::SeqCst);
        let held = leadership.insert(leader::acquire(cluster.client.kube(), &own_namespace, &args.lease_name).await);
        cluster.client.refuse_writes_after(held.write_deadline());
        tokio::select! {
            () = run_home_cluster => {}
            () = held.wait_until_lost() => {}
        }
    };
    tokio::select! {
        () = operator.work(stop) => {}
        () = lead_until_lost => bail!("the lease could not be renewed, so another replica may lead by now"),
    }
    tokio::join!(
        OptionFuture::from(leadership.map(leader::Leadership::release)),
        OptionFuture::from(sharing.map(Sharing::leave))
    );
    if let Some(notifier) = notifier {
        notifier.stop().await;
    }
    Ok(ExitCode::SUCCESS)
}

async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

/// Installs something, and tries again after an error that may pass: replicas that start together race to write it, and the
/// API server may be starting too.
async fn install<F: Future<Output = Result<(), Error>>>(what: &str, attempt: impl Fn() -> F) -> anyhow::Result<()> {
    while let Err(error) = attempt().await {
        if error.stall().is_some() {
            bail!("cannot install {what}: {}", error.message);
        }
        tracing::warn!(error = error.message, "cannot install {what} yet");
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
