//! One request, ready to be sent and sent again. `kube` makes its path and its query.

use bytes::Bytes;
use http::{HeaderValue, Method, header};
use json_patch::{AddOperation, PatchOperation, jsonptr::PointerBuf};
use kube::client::Body;
use serde_json::Value;

use super::error::ApiError;

/// The media type that a request accepts unless it names another.
pub(super) const JSON: &str = "application/json";

pub struct Request<'a> {
    /// The Kubernetes verb.
    pub(super) verb: &'static str,
    formed: Result<http::Request<Bytes>, String>,
    accept: &'static str,
    pub(super) user: Option<&'a str>,
}

/// The step of a JSON patch that sets the member which these names lead to.
pub fn add(names: &[&str], value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: PointerBuf::from_tokens(names.iter().copied()), value })
}

impl<'a> Request<'a> {
    pub fn new(verb: &'static str, formed: Result<http::Request<Vec<u8>>, impl ToString>) -> Self {
        let formed = formed.map(|request| request.map(Bytes::from)).map_err(|error| error.to_string());
        Self { verb, formed, accept: JSON, user: None }
    }

    /// For what is no object: discovery and schemas.
    pub fn document(path: &str) -> Self {
        Self::new("get", http::Request::get(path).body(Vec::new()))
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn impersonate(self, user: Option<&'a str>) -> Self {
        Self { user, ..self }
    }

    pub(super) fn is_read(&self) -> bool {
        self.formed.as_ref().is_ok_and(|request| request.method() == Method::GET)
    }

    pub(super) fn build(&self) -> Result<http::Request<Body>, ApiError> {
        let malformed =
            |error: &dyn ToString| ApiError::new(400, format!("cannot form a request: {}", error.to_string()));
        let mut request = self.formed.clone().map_err(|error| malformed(&error))?;
        let headers = request.headers_mut();
        headers.insert(header::ACCEPT, HeaderValue::from_static(self.accept));
        headers
            .insert(header::USER_AGENT, HeaderValue::from_static(concat!("desiredconfig/", env!("CARGO_PKG_VERSION"))));
        if let Some(user) = self.user {
            headers.insert("Impersonate-User", HeaderValue::from_str(user).map_err(|error| malformed(&error))?);
        }
        Ok(request.map(|body| if body.is_empty() { Body::empty() } else { body.into() }))
    }
}
