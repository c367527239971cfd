//! The credential in use, and its renewal.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::{credential::Credential, user::User};

/// A renewal that failed, or gave what is refused or has expired, is not tried again for this long.
const PAUSE: SignedDuration = SignedDuration::from_secs(5);

type Outcome = Result<Arc<Credential>, String>;

pub struct Login {
    /// Held during a renewal.
    user: tokio::sync::Mutex<User>,
    state: Mutex<State>,
}

struct State {
    outcome: Outcome,
    since: Timestamp,
    until: Timestamp,
}

impl State {
    fn new(outcome: Outcome) -> Self {
        let since = Timestamp::now();
        let expires = outcome.as_ref().map_or(since, |credential| credential.expires.unwrap_or(Timestamp::MAX));
        Self { outcome, since, until: if since < expires { expires } else { since + PAUSE } }
    }
}

impl Login {
    pub async fn start(mut user: User) -> anyhow::Result<Arc<Self>> {
        let state = State::new(Ok(user.credential().await?.into()));
        Ok(Self { user: user.into(), state: state.into() }.into())
    }

    pub async fn credential(self: &Arc<Self>) -> Outcome {
        match self.current() {
            Some(outcome) => outcome,
            // In a task, because a request that times out must not cut a login short, or lose a new refresh token.
            None => tokio::spawn(self.clone().renew()).await.map_err(|error| error.to_string())?,
        }
    }

    /// The server has answered 401.
    pub fn refused(&self) {
        let mut state = self.state.lock();
        state.until = state.until.min(state.since + PAUSE);
    }

    fn current(&self) -> Option<Outcome> {
        let state = self.state.lock();
        (Timestamp::now() < state.until).then(|| state.outcome.clone())
    }

    async fn renew(self: Arc<Self>) -> Outcome {
        let mut user = self.user.lock().await;
        if let Some(outcome) = self.current() {
            return outcome;
        }
        let renewed = user.credential().await;
        let mut state = self.state.lock();
        *state = State::new(match renewed {
            Ok(credential) => Ok(credential.into()),
            // A file may be half replaced, or removed on purpose once it has been read.
            Err(_) if user.has_only_files() => state.outcome.clone(),
            Err(error) => Err(format!("cannot renew the credentials: {error:#}")),
        });
        state.outcome.clone()
    }
}
