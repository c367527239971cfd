//! Connections to a server: TCP, then a proxy's tunnel if there is a proxy, then TLS for an `https://` URL.

use std::time::Duration;

use http::{Request, Response, Uri};
use hyper::body::{Body, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

use crate::{
    error::{ProxyError, RequestError, SettingError},
    proxy::{Proxy, is_plain_http},
    roots::Roots,
};

/// It covers the name lookup, the proxy's tunnel and the TLS handshake too.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A name's addresses share this time, so that one which is silent leaves time for the next.
const TCP_CONNECT_TIMEOUT: Duration = Duration::from_secs(25);
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// Opens a byte stream to a server. The stream is encrypted only if it leads through a proxy that speaks TLS.
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// How one server is reached.
#[derive(Clone)]
pub struct Route {
    /// These settings apply to the server, and to a proxy that speaks TLS.
    pub tls: ClientConfig,
    /// The name that the certificate must have, if that is not the URL's host.
    pub server_name: Option<ServerName<'static>>,
    pub proxy: Option<Proxy>,
}

impl Route {
    /// Returns the route to a URL's server through the environment's proxy. It trusts the default roots and
    /// `extra_roots`. It blocks, since it may read certificates.
    pub fn to(url: &Uri, extra_roots: Roots) -> Result<Self, SettingError> {
        let proxy = Proxy::from_environment(url)?;
        let roots = if Self::needs_tls(url, proxy.as_ref()) { extra_roots.with_defaults()? } else { Roots::default() };
        Ok(Self { tls: roots.tls_config(), server_name: None, proxy })
    }

    /// Whether the server or the proxy speaks TLS. If neither does, no roots need to be loaded.
    pub fn needs_tls(url: &Uri, proxy: Option<&Proxy>) -> bool {
        !is_plain_http(url) || proxy.is_some_and(Proxy::uses_tls)
    }

    fn with_tls<C>(&self, connector: C) -> HttpsConnector<C> {
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(self.tls.clone()).https_or_http();
        if let Some(name) = self.server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        builder.enable_http1().wrap_connector(connector)
    }

    fn dialer(&self) -> Dialer {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(TCP_KEEPALIVE));
        tcp.set_connect_timeout(Some(TCP_CONNECT_TIMEOUT));
        let Some(proxy) = &self.proxy else {
            return Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
        };

        let name = proxy.describe();
        let blame_proxy = move |source: BoxError| BoxError::from(ProxyError { name, source });
        if proxy.is_socks {
            let mut socks = SocksV5::new(proxy.address.clone(), self.with_tls(tcp));
            if let Some(auth) = proxy.auth.clone() {
                socks = socks.with_auth(auth.user, auth.password);
            }
            return Dialer::new(socks.map_err(move |error| blame_proxy(error.to_string().into())));
        }
        let mut tunnel = Tunnel::new(proxy.address.clone(), self.with_tls(tcp));
        if let Some(auth) = &proxy.auth {
            tunnel = tunnel.with_auth(auth.header_value());
        }
        Dialer::new(tunnel.map_err(move |error| blame_proxy(error.into())))
    }
}

/// A pool of HTTP/1.1 connections along one route, which its clones share. `B` is the type of the requests' bodies.
pub struct Client<B>(legacy::Client<TimeoutConnector<HttpsConnector<Dialer>>, B>);

impl<B> Clone for Client<B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<B> Client<B>
where
    B: Body<Data: Send, Error: Into<BoxError>> + Send + Unpin + 'static,
{
    /// With a `read_timeout`, a request or the reading of its body fails once the server has been silent for that long.
    pub fn new(route: &Route, read_timeout: Option<Duration>) -> Self {
        let mut connector = TimeoutConnector::new(route.with_tls(route.dialer()));
        connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
        connector.set_read_timeout(read_timeout);
        connector.set_reset_reader_on_write(true);
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(POOL_IDLE_TIMEOUT)
            .build(connector);
        Self(pool)
    }

    /// Sends a request and returns the response, whatever its status, with its body unread. Dropping the future or the
    /// body ends the request.
    pub async fn send(&self, request: Request<B>) -> Result<Response<Incoming>, RequestError> {
        self.0.request(request).await.map_err(|error| RequestError::new(&error))
    }
}
