//! What may go wrong in a run. Each seed turns on only some of it, so that one fault does not always hide another.

use std::time::Duration;

use super::{tally::Seen, world::World};
use crate::model::{Error, Severity, Stall};

/// How long a refusal lasts, if it does not pass at once.
const LASTING_REFUSAL: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Faults {
    /// The scenario turns this on and off. Without it, nothing is lost or refused.
    pub are_active: bool,
    pub loses_messages: bool,
    pub refuses_requests: bool,
    pub crashes: bool,
    pub breaks_config_watch: bool,
    /// A deleted object stays for a while, as if it had a finalizer.
    pub deletes_slowly: bool,
    refused: Option<LastingRefusal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Request {
    Discovery,
    Read,
    Write,
    AccessReview,
    Config,
    Snapshot,
}

#[derive(Debug)]
struct LastingRefusal {
    request: Request,
    until: Duration,
}

impl Faults {
    pub fn choose(random: &mut fastrand::Rng) -> Self {
        Self {
            are_active: false,
            loses_messages: random.u8(..4) > 0,
            refuses_requests: random.u8(..3) == 0,
            crashes: random.u8(..4) > 0,
            breaks_config_watch: random.u8(..4) == 0,
            deletes_slowly: random.u8(..3) == 0,
            refused: None,
        }
    }
}

impl World {
    /// Fails if the request is lost on its way, or is refused.
    pub fn admit(&mut self, request: Request) -> Result<(), Error> {
        // Few passes ask discovery anything that matters, so it fails more often.
        self.deliver(if request == Request::Discovery { 8 } else { 25 })?;
        if !self.faults.are_active || !self.faults.refuses_requests {
            return Ok(());
        }
        let lasting = self.faults.refused.as_ref();
        if lasting.is_none_or(|refused| refused.request != request || refused.until <= self.elapsed) {
            if !self.one_in(25) {
                return Ok(());
            }
            if self.one_in(3) {
                self.faults.refused = Some(LastingRefusal { request, until: self.elapsed + LASTING_REFUSAL });
            }
        }
        self.tally.note(Seen::Refusal);
        self.say(|_| format!("  a request is refused: {request:?}"));
        Err(Error::new(Stall::Forbidden, "refused"))
    }

    /// Fails if the message is lost, which happens to one in `odds`.
    pub fn deliver(&mut self, odds: u32) -> Result<(), Error> {
        if self.faults.are_active && self.faults.loses_messages && self.one_in(odds) {
            self.say(|_| "  a message is lost".to_owned());
            return Err(Error::new(Severity::Transient, "lost"));
        }
        Ok(())
    }
}
