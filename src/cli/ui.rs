//! `desiredconfig ui`: serves the [web view](crate::web).

use std::{net::SocketAddr, path::PathBuf, process::ExitCode};

use anyhow::{Context, ensure};
use clap::builder::NonEmptyStringValueParser;
use desiredconfig_http::Roots;
use tokio::net::TcpListener;
use url::Url;

use super::{
    connection::{Connection, REQUEST_TIMEOUT},
    shutdown, terminal,
};
use crate::{
    cluster::{Client, ClusterAccess},
    telemetry::logs,
    view::{ConfigClient, names},
    web::{self, App, ClaimMapping, Index, Login, Oidc, Provider, TokenLogin, secure_url},
};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve. Without a login, it must be on loopback [default: 127.0.0.1:0, and with a login 0.0.0.0:8080]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// List only the configs of these namespaces [default: all that may be listed]
    #[arg(long = "watch-namespace", value_name = "NAMESPACE", value_parser = names::namespace)]
    watch_namespaces: Vec<String>,
    #[command(flatten)]
    login: LoginArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Login")]
struct LoginArgs {
    /// Let people log in through this OpenID Connect provider, and impersonate each
    #[arg(long, value_name = "URL", value_parser = issuer, requires_all = ["oidc_client_id", "oidc_client_secret_file", "public_url"])]
    oidc_issuer: Option<String>,
    /// This server's client ID at the provider
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new(), requires = "oidc_issuer")]
    oidc_client_id: Option<String>,
    /// The file with the client's secret
    #[arg(long, value_name = "PATH", requires = "oidc_issuer")]
    oidc_client_secret_file: Option<PathBuf>,
    /// Where browsers reach this server. The provider must allow the redirect to URL/auth/callback
    #[arg(long, value_name = "URL", value_parser = public_url, requires = "oidc_issuer")]
    public_url: Option<Url>,
    /// PEM certificates to trust for the provider, beside the public roots
    #[arg(long, value_name = "PATH", requires = "oidc_issuer")]
    oidc_ca_file: Option<PathBuf>,
    /// The claim that names the user
    #[arg(long, value_name = "CLAIM", default_value = "email", requires = "oidc_issuer")]
    oidc_username_claim: String,
    /// What to put before that name, such as oidc:, or - for nothing [default: nothing for the claim email, and
    /// otherwise ISSUER#]
    #[arg(long, value_name = "PREFIX", requires = "oidc_issuer")]
    oidc_username_prefix: Option<String>,
    /// The claim that names the user's groups
    #[arg(long, value_name = "CLAIM", default_value = "groups", requires = "oidc_issuer")]
    oidc_groups_claim: String,
    /// What to put before each group
    #[arg(long, value_name = "PREFIX", requires = "oidc_issuer")]
    oidc_groups_prefix: Option<String>,
    /// A scope to ask for beside openid; may be repeated
    #[arg(long = "oidc-scope", value_name = "SCOPE", default_values = ["email", "profile"], requires = "oidc_issuer")]
    oidc_scopes: Vec<String>,
    /// The form of the log of logins and actions
    #[arg(long, value_name = "FORMAT", default_value = "text", requires = "oidc_issuer")]
    log_format: logs::LogFormat,
}

/// The text is kept as it is, since the tokens must have exactly that issuer.
fn issuer(text: &str) -> anyhow::Result<String> {
    secure_url(text).map(|_| text.to_owned())
}

/// Accepts the address of the web view.
pub fn public_url(text: &str) -> anyhow::Result<Url> {
    let url = secure_url(text)?;
    ensure!(url.path() == "/" && url.query().is_none() && url.fragment().is_none(), "it must have no path or query");
    Ok(url)
}

/// Serves until it is stopped by a signal.
pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let has_login = args.login.oidc_issuer.is_some();
    let default_address = if has_login { ([0, 0, 0, 0], 8080) } else { ([127, 0, 0, 1], 0) };
    let address = args.listen.unwrap_or(default_address.into());
    ensure!(
        has_login || address.ip().is_loopback(),
        "--listen must be on loopback, or the token would cross the network in the clear; --oidc-issuer serves others"
    );
    ensure!(!has_login || !connection.impersonates(), "--oidc-issuer takes no --as: it acts as whoever has logged in");

    let access = connection.access().await?;
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let public_url = match &args.login.public_url {
        Some(url) => url.clone(),
        None => Url::parse(&format!("http://{}", listener.local_addr()?))?,
    };
    let client = Client::connect(access.clone(), REQUEST_TIMEOUT)?;
    let (login, link) = match args.login.into_oidc(&access, &client, &public_url)? {
        Some(oidc) => (Login::Oidc(Box::new(oidc)), public_url.to_string()),
        None => {
            let configs = ConfigClient { client: access.client(Some(REQUEST_TIMEOUT))?, warn: terminal::warn };
            let login = TokenLogin::new(configs.user_name().await?, access.clone(), &public_url)?;
            let link = login.link(&public_url);
            (Login::Token(login), link)
        }
    };
    // Only the host is shown, since the whole URL may have a password in it.
    let cluster_name = if has_login { None } else { access.cluster_url.host().map(str::to_owned) };
    let index = Index::start(client, &args.watch_namespaces, &access.default_namespace).await;
    let app = App { public_url, cluster_name, login, index: index.context("cannot ask which configs may be listed")? };

    let stop = shutdown::on_signal()?;
    terminal::print(&format!("{link}\n"))?;
    tokio::select! {
        result = web::serve(listener, app) => result?,
        () = stop => {}
    }
    Ok(ExitCode::SUCCESS)
}

impl LoginArgs {
    fn into_oidc(self, access: &ClusterAccess, client: &Client, public_url: &Url) -> anyhow::Result<Option<Oidc>> {
        let (Some(issuer), Some(client_id), Some(client_secret_file)) =
            (self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret_file)
        else {
            return Ok(None);
        };
        logs::init(self.log_format, tracing::Level::INFO);
        let extra_roots = match &self.oidc_ca_file {
            Some(path) => {
                let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                Roots::from_pem("--oidc-ca-file", &pem)?
            }
            None => Roots::default(),
        };
        // As in the API server, a name that its user may be able to choose must not pass for one that the cluster has.
        let username_prefix = match self.oidc_username_prefix.as_deref().unwrap_or_default() {
            "" if self.oidc_username_claim != "email" => format!("{issuer}#"),
            "-" => String::new(),
            prefix => prefix.to_owned(),
        };
        let provider = Provider { issuer, client_id, client_secret_file, extra_roots };
        provider.client_secret()?;
        let mapping = ClaimMapping {
            username_claim: self.oidc_username_claim,
            username_prefix,
            groups_claim: self.oidc_groups_claim,
            groups_prefix: self.oidc_groups_prefix.unwrap_or_default(),
        };
        Ok(Some(Oidc::new(provider, mapping, self.oidc_scopes, access.clone(), client.clone(), public_url.clone())))
    }
}
