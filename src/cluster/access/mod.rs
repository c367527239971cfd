//! Reaches a cluster as kubectl does, with kube's kubeconfig types and TLS settings and with hyper's connectors.
//!
//! kube's own client would not do. It runs a plugin three times, quotes the plugin's output in errors, never renews a
//! certificate, drops a refresh token that kubectl still needs, and has other rules for proxies and token files.
//! No error here quotes a value, since even a URL may hold a password.

mod credential;
mod exec;
mod login;
mod oidc;
mod proxy;
mod route;
mod user;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, ensure};
use http::{Request, Response, StatusCode, Uri, header};
use hyper::body::Incoming;
use kube::{
    client::{Body, ConfigExt},
    config::{AuthInfo, Cluster},
};
use parking_lot::Mutex;
use tower::{BoxError, ServiceBuilder};

use credential::{Identity, certificates, content, given};
use login::Login;
pub use oidc::Origin;
use proxy::{Proxy, is_loopback};
use route::{Pool, Route, explain};
use user::User;

/// A cluster and a login to it, which all its clones and clients share.
#[derive(Clone)]
pub struct Access {
    pub cluster_url: Uri,
    pub default_namespace: String,
    /// Of changes to it, only those to whom it impersonates have an effect.
    pub auth_info: AuthInfo,
    route: Route,
    login: Arc<Login>,
}

impl Access {
    /// Logs in, which may take a person's time.
    pub async fn from_kubeconfig(
        cluster: Cluster,
        auth_info: AuthInfo,
        default_namespace: String,
        origin: Origin,
    ) -> anyhow::Result<Self> {
        let authority = content(
            "certificate-authority",
            given(&cluster.certificate_authority_data),
            &cluster.certificate_authority,
        )?;
        let is_insecure = cluster.insecure_skip_tls_verify == Some(true);
        let cluster_url = server(&cluster, authority.is_some() || is_insecure)?;
        let proxy = match given(&cluster.proxy_url) {
            Some(url) => Some(Proxy::parse("proxy-url", url)?),
            None => Proxy::from_environment(&cluster_url)?,
        };
        // Credentials never cross a network in the clear.
        let is_secure = cluster_url.scheme_str() == Some("https");
        let is_private = is_secure || (is_loopback(&cluster_url) && proxy.is_none());

        let mut trust = kube::Config::new(cluster_url.clone());
        trust.accept_invalid_certs = is_insecure;
        trust.root_cert = authority.map(|pem| certificates("certificate-authority", &pem)).transpose()?;
        if is_insecure || !(is_secure || proxy.as_ref().is_some_and(Proxy::has_tls)) {
            // The system's authorities are not needed, and an image may have none.
            trust.root_cert = Some(Vec::new());
        }
        let tls = trust.rustls_client_config().context("check certificate-authority")?;
        let server_name = given(&cluster.tls_server_name).map(|name| name.to_owned().try_into()).transpose();
        let server_name = server_name.context("tls-server-name must be a host name or an IP address")?;

        let user = if is_private { User::new(auth_info.clone(), cluster, origin)? } else { User::default() };
        let login = Login::start(user).await?;
        Ok(Self { cluster_url, default_namespace, auth_info, route: Route { tls, server_name, proxy }, login })
    }

    /// As the pod's ServiceAccount.
    pub async fn in_cluster() -> anyhow::Result<Self> {
        let mut config = kube::Config::incluster()?;
        let auth_info = std::mem::take(&mut config.auth_info);
        let proxy = Proxy::from_environment(&config.cluster_url)?;
        let route = Route { tls: config.rustls_client_config()?, server_name: None, proxy };
        let origin = Origin { file: PathBuf::new(), user: String::new(), warn: |_| {} };
        let login = Login::start(User::new(auth_info.clone(), Cluster::default(), origin)?).await?;
        Ok(Self {
            cluster_url: config.cluster_url,
            default_namespace: config.default_namespace,
            auth_info,
            route,
            login,
        })
    }

    /// With a `patience`, a request fails once the server has been silent for that long.
    pub fn client(&self, patience: Option<Duration>) -> anyhow::Result<kube::Client> {
        let mut config = kube::Config::new(self.cluster_url.clone());
        config.auth_info = self.auth_info.clone();
        let headers = config.extra_headers_layer().context("cannot send as, as-groups, as-uid or as-user-extra")?;
        let sender = Arc::new(Sender { access: self.clone(), patience, pool: Mutex::default() });
        let service = ServiceBuilder::new().layer(config.base_uri_layer()).layer(headers);
        Ok(kube::Client::new(service.service_fn(move |request| sender.clone().send(request)), &self.default_namespace))
    }
}

/// Without a scheme, a local server with nothing to trust is the likes of `kubectl proxy`.
fn server(cluster: &Cluster, has_trust: bool) -> anyhow::Result<Uri> {
    let text = given(&cluster.server).context("server is missing")?.trim().trim_end_matches('/');
    let parse = |scheme| format!("{scheme}{text}").parse::<Uri>().map_err(|_| anyhow!("server is not a valid URL"));
    let url = match text.contains("://") {
        true => parse("")?,
        false => parse(if !has_trust && is_loopback(&parse("http://")?) { "http://" } else { "https://" })?,
    };
    ensure!(matches!(url.scheme_str(), Some("http" | "https")), "server must be an http or https URL");
    Ok(url)
}

struct Sender {
    access: Access,
    patience: Option<Duration>,
    /// A connection keeps the certificate that it was opened with, so another certificate needs another pool.
    pool: Mutex<Option<(Option<Identity>, Pool)>>,
}

impl Sender {
    async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let Access { login, route, .. } = &self.access;
        let credential = login.credential().await?;
        request.headers_mut().extend(credential.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        let pool = {
            let (mut pool, identity) = (self.pool.lock(), &credential.identity);
            pool.take_if(|(opened_as, _)| opened_as != identity);
            pool.get_or_insert_with(|| (identity.clone(), route.pool(identity.as_ref(), self.patience))).1.clone()
        };
        let reply = pool.request(request).await;
        let reply = reply.map_err(|error| explain(&error, "server, tls-server-name and certificate-authority"))?;
        if reply.status() == StatusCode::UNAUTHORIZED {
            login.refused();
        }
        Ok(reply)
    }
}
