//! A verdict and its two messages.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::api::Readiness;

/// How much of a controller's text a message quotes.
const QUOTED_CHARS: usize = 240;

#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub state: Readiness,
    /// Empty for a plain Ready.
    pub message: String,
    /// The message without any text from the object, for a manifest that is secret.
    pub redacted: String,
    /// Changes when a rollout advances, and not when only the cause of a hold-up does.
    pub progress: u64,
}

impl Verdict {
    fn new(state: Readiness, message: String) -> Self {
        Self { state, redacted: message.clone(), message, progress: 0 }
    }

    pub fn ready() -> Self {
        Self::new(Readiness::Ready, String::new())
    }

    pub(super) fn ready_but(note: impl Into<String>) -> Self {
        Self::new(Readiness::Ready, note.into())
    }

    pub(super) fn progressing(message: impl Into<String>) -> Self {
        Self::new(Readiness::Progressing, message.into())
    }

    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self::new(Readiness::Failed, message.into())
    }

    pub(super) fn unobserved() -> Self {
        Self::progressing("waiting for its controller to observe the current generation")
    }

    pub(super) fn is_ready(&self) -> bool {
        self.state == Readiness::Ready
    }

    /// Adds a clause to both messages.
    pub(super) fn and(mut self, clause: &str) -> Self {
        for message in [&mut self.message, &mut self.redacted].into_iter().filter(|_| !clause.is_empty()) {
            message.extend([if message.is_empty() { "" } else { "; " }, clause]);
        }
        self
    }

    /// Adds text from the object. This is the only way in for such text, and it bypasses `redacted`.
    pub(super) fn quoting(mut self, text: &str) -> Self {
        if !text.trim().is_empty() {
            self.message = format!("{}: {}", self.message, one_line(text));
        }
        self
    }

    /// Mixes facts that mark an advance into `progress`.
    pub(super) fn at(mut self, stage: impl Hash) -> Self {
        self.progress = digest((self.progress, stage));
        self
    }
}

/// Valid within one process; never stored.
pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Someone else's text, made short and safe for a terminal.
pub(super) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(QUOTED_CHARS).collect();
    if chars.next().is_some() {
        line.push('…');
    }
    line
}
