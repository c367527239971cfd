//! One request, ready to be sent and sent again. `kube` makes its path and its query.

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use kube::client::Body;
use serde_json::Value;

use super::error::ApiError;

/// The media type that a request accepts unless it names another.
pub(super) const JSON: &str = "application/json";
const USER_AGENT: &str = concat!("desiredconfig/", env!("CARGO_PKG_VERSION"));

/// A request to the API server.
pub struct Request<'a> {
    /// The Kubernetes verb, for the metrics.
    pub(super) verb: &'static str,
    /// The request, or why it could not be formed. That error is reported when the request is sent.
    http: Result<http::Request<Bytes>, String>,
    accept: &'static str,
    /// The user to impersonate.
    pub(super) user: Option<&'a str>,
}

/// Returns the JSON patch operation that sets the field at this path.
pub fn add_operation(path: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(path.iter().copied()), value })
}

impl<'a> Request<'a> {
    /// Wraps what a method of [`kube::core::Request`] returns.
    pub fn new(verb: &'static str, http: Result<http::Request<Vec<u8>>, impl ToString>) -> Self {
        let http = http.map(|request| request.map(Bytes::from)).map_err(|error| error.to_string());
        Self { verb, http, accept: JSON, user: None }
    }

    /// Returns a GET of a path that is no object, such as discovery or a schema.
    pub fn get_path(path: &str) -> Self {
        Self::new("get", http::Request::get(path).body(Vec::new()))
    }

    /// Sets the `Accept` header.
    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Sends the request in this user's name. With `None` it is sent as whoever the client logs in as.
    pub fn impersonate(self, user: Option<&'a str>) -> Self {
        Self { user, ..self }
    }

    pub(super) fn is_read(&self) -> bool {
        self.http.as_ref().is_ok_and(|request| request.method() == Method::GET)
    }

    pub(super) fn build(&self) -> Result<http::Request<Body>, ApiError> {
        let malformed =
            |error: &dyn ToString| ApiError::new(400, format!("cannot form a request: {}", error.to_string()));
        let mut request = self.http.clone().map_err(|error| malformed(&error))?;
        let headers = request.headers_mut();
        headers.insert(header::ACCEPT, HeaderValue::from_static(self.accept));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
        if let Some(user) = self.user {
            headers.insert("Impersonate-User", HeaderValue::from_str(user).map_err(|error| malformed(&error))?);
        }
        Ok(request.map(|body| if body.is_empty() { Body::empty() } else { body.into() }))
    }
}
