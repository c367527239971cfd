//! Reaches a cluster as kubectl does. The kubeconfig's types are kube's, and the connections are `desiredconfig_http`'s.
//!
//! kube's own client would not do. It runs a plugin three times, quotes the plugin's output in errors, never renews a
//! certificate, drops a refresh token that kubectl still needs, and has other rules for proxies and token files.
//! No error here quotes a value, since even a URL may hold a password.

mod credential;
mod exec;
mod oidc;
mod origin;
mod session;
mod settings;
mod transport;
mod user;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use desiredconfig_http::{Proxy, Roots, Route, is_loopback};
use http::Uri;
use kube::{
    client::ConfigExt,
    config::{AuthInfo, Cluster},
};
use rustls::ClientConfig;
use tower::ServiceBuilder;

pub use self::origin::UserOrigin;
use self::{
    session::Session,
    settings::{inline_or_file, non_empty},
    transport::Transport,
    user::User,
};

const CA_SETTING: &str = "certificate-authority";

/// A cluster and a login to it. All its clones and clients share that login.
#[derive(Clone)]
pub struct ClusterAccess {
    pub cluster_url: Uri,
    pub default_namespace: String,
    /// The login has its own copy, so only changes to the impersonation fields have an effect.
    pub auth_info: AuthInfo,
    /// The kubeconfig's certificate authority, as PEM. Without one, the default roots are trusted.
    pub authority: Option<Arc<str>>,
    route: Route,
    session: Arc<Session>,
}

impl ClusterAccess {
    /// Logs in. That may take minutes, since a credential plugin may wait for a person.
    pub async fn from_kubeconfig(
        cluster: Cluster,
        auth_info: AuthInfo,
        default_namespace: String,
        origin: UserOrigin,
    ) -> anyhow::Result<Self> {
        let ca = inline_or_file(
            CA_SETTING,
            non_empty(&cluster.certificate_authority_data),
            non_empty(&cluster.certificate_authority),
        )?;
        let skips_verification = cluster.insecure_skip_tls_verify == Some(true);
        let has_tls_settings = ca.is_some() || skips_verification;
        let cluster_url = server_url(&cluster, has_tls_settings)?;
        let proxy = match non_empty(&cluster.proxy_url) {
            Some(url) => Some(Proxy::parse("proxy-url", url)?),
            None => Proxy::from_environment(&cluster_url)?,
        };
        // Credentials never cross a network in the clear.
        let may_send_credentials =
            cluster_url.scheme_str() == Some("https") || (is_loopback(&cluster_url) && proxy.is_none());

        let tls = if skips_verification {
            tls_without_verification(&cluster_url)?
        } else if !Route::needs_tls(&cluster_url, proxy.as_ref()) {
            Roots::default().tls_config()
        } else if let Some(pem) = &ca {
            // As in kubectl, the cluster's own authority replaces the default roots.
            Roots::from_pem(CA_SETTING, pem.as_bytes())?.tls_config()
        } else {
            Roots::default().with_defaults()?.tls_config()
        };
        let server_name = non_empty(&cluster.tls_server_name).map(|name| name.to_owned().try_into()).transpose();
        let server_name = server_name.context("tls-server-name must be a host name or an IP address")?;

        let user = if may_send_credentials { User::new(auth_info.clone(), cluster, origin)? } else { User::default() };
        let session = Session::start(user).await?;
        let authority = ca.map(Arc::from);
        Ok(Self {
            cluster_url,
            default_namespace,
            auth_info,
            authority,
            route: Route { tls, server_name, proxy },
            session,
        })
    }

    /// Logs in as the pod's ServiceAccount.
    pub async fn in_cluster() -> anyhow::Result<Self> {
        let mut config = kube::Config::incluster()?;
        let auth_info = std::mem::take(&mut config.auth_info);
        let proxy = Proxy::from_environment(&config.cluster_url)?;
        // These settings trust only the ServiceAccount's CA, and read its file again when the CA is rotated.
        let route = Route { tls: config.rustls_client_config()?, server_name: None, proxy };
        let no_kubeconfig = UserOrigin { file: PathBuf::new(), user: String::new(), warn: |_| {} };
        let session = Session::start(User::new(auth_info.clone(), Cluster::default(), no_kubeconfig)?).await?;
        Ok(Self {
            cluster_url: config.cluster_url,
            default_namespace: config.default_namespace,
            auth_info,
            authority: None,
            route,
            session,
        })
    }

    /// Returns the kubeconfig's `tls-server-name`.
    pub fn tls_server_name(&self) -> Option<String> {
        self.route.server_name.as_ref().map(|name| name.to_str().into_owned())
    }

    /// Returns a client with connections of its own. With a `read_timeout`, a request fails once the server has been
    /// silent for that long.
    pub fn client(&self, read_timeout: Option<Duration>) -> anyhow::Result<kube::Client> {
        let mut config = kube::Config::new(self.cluster_url.clone());
        config.auth_info = self.auth_info.clone();
        let impersonation =
            config.extra_headers_layer().context("cannot send as, as-groups, as-uid or as-user-extra")?;
        let transport = Arc::new(Transport::new(self.route.clone(), self.session.clone(), read_timeout));
        let service = ServiceBuilder::new()
            .layer(config.base_uri_layer())
            .layer(impersonation)
            .service_fn(move |request| transport.clone().send(request));
        Ok(kube::Client::new(service, &self.default_namespace))
    }
}

/// A `server` without a scheme means HTTPS. The exception is one on loopback without TLS settings, which is taken for
/// `kubectl proxy` or its like.
fn server_url(cluster: &Cluster, has_tls_settings: bool) -> anyhow::Result<Uri> {
    let text = non_empty(&cluster.server).context("server is missing")?.trim().trim_end_matches('/');
    let parse = |scheme| format!("{scheme}{text}").parse::<Uri>().map_err(|_| anyhow!("server is not a valid URL"));
    let url = if text.contains("://") {
        parse("")?
    } else if !has_tls_settings && is_loopback(&parse("http://")?) {
        parse("http://")?
    } else {
        parse("https://")?
    };
    ensure!(matches!(url.scheme_str(), Some("http" | "https")), "server must be an http or https URL");
    Ok(url)
}

/// Returns kube's TLS settings for `insecure-skip-tls-verify`.
fn tls_without_verification(cluster_url: &Uri) -> anyhow::Result<ClientConfig> {
    let mut config = kube::Config::new(cluster_url.clone());
    config.accept_invalid_certs = true;
    // Otherwise kube loads the system's roots, and fails in an image that has none.
    config.root_cert = Some(Vec::new());
    config.rustls_client_config().context("insecure-skip-tls-verify")
}
