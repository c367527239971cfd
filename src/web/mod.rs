//! The web view: pages that the server renders from the [view](crate::view) models, and keeps current.
//!
//! Everything that a page reads or changes is a request in its user's name. The one exception is the list, which comes
//! from the server's own watch, and is filtered by asking the API server what that user may list.

mod actions;
mod app;
mod auth;
mod index;
mod jobs;
mod live;
mod pages;
mod problem;
mod reply;
mod rights;
mod route;
mod row;
mod server;
mod user;

pub use app::App;
pub use auth::{ClaimMapping, Login, Oidc, Provider, TokenLogin, secure_url};
pub use index::Index;
pub use server::serve;
