//! Raw requests to the API server.

use std::io::{BufRead, BufReader};

use serde_json::Value;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::net::crypto;
use crate::wait::WAIT_TIMEOUT;

pub const JSON: &str = "application/json";
pub const APPLY: &str = "application/apply-patch+yaml";
pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const JSON_PATCH: &str = "application/json-patch+json";

/// The server's answer. A body that is not JSON is a string.
#[derive(Debug, Clone)]
pub struct Reply {
    pub code: u16,
    pub body: Value,
}

impl Reply {
    /// Returns whether the server accepted the request.
    pub fn ok(&self) -> bool {
        self.code < 300
    }

    /// Returns the body, and panics if the request was refused.
    #[track_caller]
    pub fn success(self) -> Value {
        assert!(self.ok(), "the server answered {}: {}", self.code, self.body);
        self.body
    }
}

/// One user's connections to one API server.
#[derive(Clone)]
pub struct Client {
    agent: ureq::Agent,
    server: String,
    authorization: String,
}

impl Client {
    pub fn new(server: &str, certificate_pem: &str, token: &str) -> Self {
        let root = Certificate::from_pem(certificate_pem.as_bytes()).expect("the certificate is PEM");
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(crypto())
            .root_certs(RootCerts::new_with_certs(&[root]));
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(None)
            .user_agent("testbed")
            .http_status_as_error(false)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64);
        Self { agent: config.build().new_agent(), server: server.into(), authorization: format!("Bearer {token}") }
    }

    /// Sends one request, with no body if `body` is null. Fails only if there is no reply.
    pub fn try_call(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Result<Reply, ureq::Error> {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server))
            .header("Authorization", &self.authorization)
            .header("Content-Type", content_type)
            .body(if body.is_null() { String::new() } else { escaped_json(body) })?;
        let mut reply =
            self.agent.run(self.agent.configure_request(request).timeout_global(Some(WAIT_TIMEOUT)).build())?;
        let bytes = reply.body_mut().with_config().limit(u64::MAX).read_to_vec()?;
        let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
        Ok(Reply { code: reply.status().as_u16(), body })
    }

    /// Sends one request, and panics if there is no reply.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Reply {
        match self.try_call(method, path, content_type, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path, JSON, &Value::Null)
    }

    #[track_caller]
    pub fn post(&self, path: &str, object: &Value) -> Reply {
        self.call("POST", path, JSON, object)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.call("DELETE", path, JSON, &Value::Null)
    }

    /// Sends a JSON merge patch, as the field manager `testbed` unless the path names another.
    #[track_caller]
    pub fn merge(&self, path: &str, patch: &Value) -> Reply {
        self.call("PATCH", path, MERGE_PATCH, patch)
    }

    /// Sends another client's request with that client's credentials, and returns the reply as a stream.
    pub(crate) fn forward(
        &self,
        mut request: ureq::http::Request<Vec<u8>>,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        *request.uri_mut() = format!("{}{}", self.server, request.uri()).parse().map_err(ureq::http::Error::from)?;
        self.agent.run(request)
    }

    /// Returns the events of one watch (`path` includes `watch=true`), until the server ends it.
    pub fn watch(&self, path: &str) -> Result<impl Iterator<Item = Value> + Send + use<>, ureq::Error> {
        let reply =
            self.agent.get(format!("{}{path}", self.server)).header("Authorization", &self.authorization).call()?;
        if !reply.status().is_success() {
            return Err(ureq::Error::StatusCode(reply.status().as_u16()));
        }
        let lines = BufReader::new(reply.into_body().into_reader()).lines();
        Ok(lines.map_while(|line| serde_json::from_str(&line.ok()?).ok()))
    }
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves unescaped.
fn escaped_json(value: &Value) -> String {
    let text = value.to_string();
    if text.is_ascii() && !text.contains('\x7f') {
        return text;
    }
    // YAML has no surrogate pairs, and takes the characters beyond U+FFFF as they are.
    let escape = |letter| match letter {
        '\x7f'..='\u{ffff}' => format!("\\u{:04x}", u32::from(letter)),
        _ => String::from(letter),
    };
    text.chars().map(escape).collect()
}
