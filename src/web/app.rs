//! What all requests share, and what one page is made from.

use std::sync::Arc;

use url::Url;

use super::{auth::Login, index::Index, jobs::Visit, route::Params, user::User};
use crate::preview::Session;

pub struct App {
    /// The address at which browsers reach the server.
    pub public_url: Url,
    /// The host of the API server. A server in a cluster has none to show, since its own address says which that is.
    pub cluster_name: Option<String>,
    pub login: Login,
    pub index: Index,
}

/// One user's request for one page.
#[derive(Clone)]
pub struct Context {
    pub app: Arc<App>,
    pub user: Arc<User>,
    pub params: Params,
    pub visit: Visit,
}

impl Context {
    /// Returns a session for a diff or an audit. A server for many users holds a token that can impersonate them all, so
    /// it fetches and renders nothing, and goes by what the operator has stored.
    pub fn preview_session(&self) -> Session {
        match self.app.login {
            Login::Token(_) => Session::new(self.user.reader(), |_| {}),
            Login::Oidc(_) => Session::without_renderer(self.user.reader(), |_| {}),
        }
    }
}
