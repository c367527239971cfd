//! The way to one server: TCP, perhaps a proxy, and TLS.

use std::{error::Error, sync::Arc, time::Duration};

use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{
        Client,
        connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use kube::client::Body;
use rustls::{ClientConfig, client::Resumption, pki_types::ServerName, sign::SingleCertAndKey};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

use super::{
    credential::{Identity, basic},
    proxy::Proxy,
};

/// Its stream has TLS only if it leads to a proxy that speaks it.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
pub type Pool = Client<TimeoutConnector<HttpsConnector<Dialer>>, Body>;

#[derive(Clone)]
pub struct Route {
    pub tls: ClientConfig,
    pub server_name: Option<ServerName<'static>>,
    pub proxy: Option<Proxy>,
}

impl Route {
    pub fn pool(&self, identity: Option<&Identity>, patience: Option<Duration>) -> Pool {
        let mut tls = self.tls.clone();
        if let Some(Identity(key)) = identity {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key.clone()));
            // A resumed session would go on under an earlier certificate.
            tls.resumption = Resumption::default();
        }
        let mut connector = TimeoutConnector::new(self.secure(&tls, self.dialer(&tls)));
        connector.set_connect_timeout(Some(Duration::from_secs(30)));
        connector.set_read_timeout(patience);
        connector.set_reset_reader_on_write(true);
        Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(Duration::from_secs(60))
            .build(connector)
    }

    fn secure<C>(&self, tls: &ClientConfig, connector: C) -> HttpsConnector<C> {
        let mut https = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        if let Some(name) = self.server_name.clone() {
            https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        https.enable_http1().wrap_connector(connector)
    }

    fn dialer(&self, tls: &ClientConfig) -> Dialer {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        // Shared among a name's addresses, so that one which is silent leaves time for the next.
        tcp.set_connect_timeout(Some(Duration::from_secs(25)));
        let Some(Proxy { setting, address, is_socks, login }) = self.proxy.clone() else {
            return Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
        };
        let place = address.authority().map(ToString::to_string).unwrap_or_default();
        let blame = move |cause| BoxError::from(format!("the proxy {place} ({setting}): {cause}"));
        let to_proxy = self.secure(tls, tcp);
        if is_socks {
            let socks = SocksV5::new(address, to_proxy);
            let socks = login.into_iter().fold(socks, |socks, (user, password)| socks.with_auth(user, password));
            return Dialer::new(socks.map_err(move |error| blame(error.to_string())));
        }
        let login = login.and_then(|(user, password)| basic(&user, &password));
        let tunnel = login.into_iter().fold(Tunnel::new(address, to_proxy), Tunnel::with_auth);
        Dialer::new(tunnel.map_err(move |error| blame(root_cause(&error))))
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string()
}

/// Why a request got no reply. `trust` names the settings that decide whether the server's certificate is accepted.
pub fn explain(error: &(dyn Error + 'static), trust: &str) -> String {
    let cause = root_cause(error);
    // rustls's own error lies inside several `io::Error`s, which do not give it as their source.
    if cause.contains("invalid peer certificate") { format!("{cause}; check {trust}") } else { cause }
}
