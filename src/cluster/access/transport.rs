//! Sends requests to the API server with the current credential.

use std::{sync::Arc, time::Duration};

use desiredconfig_http::{Client, Incoming, Route};
use http::{Request, Response, StatusCode, header};
use kube::client::Body;
use parking_lot::Mutex;
use rustls::{client::Resumption, sign::SingleCertAndKey};
use tower::BoxError;

use super::{credential::ClientCertificate, session::Session};

pub struct Transport {
    route: Route,
    session: Arc<Session>,
    read_timeout: Option<Duration>,
    pool: Mutex<Option<Pool>>,
}

/// A connection keeps the certificate that it was opened with, so another certificate needs another pool.
struct Pool {
    certificate: Option<ClientCertificate>,
    client: Client<Body>,
}

impl Transport {
    pub fn new(route: Route, session: Arc<Session>, read_timeout: Option<Duration>) -> Self {
        Self { route, session, read_timeout, pool: Mutex::default() }
    }

    pub async fn send(self: Arc<Self>, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let credential = self.session.credential().await?;
        if let Some(authorization) = &credential.authorization {
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        let response = self
            .client_for(credential.certificate.as_ref())
            .send(request)
            .await
            .map_err(|error| error.with_trust_hint("server, tls-server-name and certificate-authority"))?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.session.mark_rejected();
        }
        Ok(response)
    }

    fn client_for(&self, certificate: Option<&ClientCertificate>) -> Client<Body> {
        let mut pool = self.pool.lock();
        if let Some(pool) = &*pool
            && pool.certificate.as_ref() == certificate
        {
            return pool.client.clone();
        }
        let mut route = self.route.clone();
        if let Some(ClientCertificate(key)) = certificate {
            route.tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(key.clone()));
            // A resumed TLS session would go on under an earlier certificate, so the cache of sessions starts empty.
            route.tls.resumption = Resumption::default();
        }
        let client = Client::new(&route, self.read_timeout);
        *pool = Some(Pool { certificate: certificate.cloned(), client: client.clone() });
        client
    }
}
