//! The one way out to the network. The API server, OIDC issuers, webhooks and remote sources are all reached with this
//! crate's [`Client`], through the [`Proxy`] that one rule chooses, and are checked against its [`Roots`].
//!
//! The client sends single requests. It follows no redirect, adds no credential and limits no body, because each caller
//! has rules of its own for those.

#![warn(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod basic_auth;
mod client;
mod error;
mod proxy;
mod roots;
mod verifier;

pub use basic_auth::BasicAuth;
pub use client::{Client, Route};
pub use error::{RequestError, RequestErrorKind, SettingError};
pub use hyper::body::{Body, Incoming};
pub use proxy::{Proxy, is_loopback};
pub use roots::{Roots, parse_certificates};

/// The `User-Agent` of requests to webhooks and remote sources.
pub const USER_AGENT: &str = concat!("desiredconfig/", env!("CARGO_PKG_VERSION"));
