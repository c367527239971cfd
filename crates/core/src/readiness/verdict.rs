//! A readiness verdict, and how its full and redacted messages are built.

use std::{hash::Hash, time::Duration};

use crate::{api::Readiness, model::hash::hash};

/// A message quotes at most this many characters of each text from a controller.
const MAX_QUOTED_CHARS: usize = 240;

/// Whether an object is ready, and why not.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Whether the object is Ready, Progressing or Failed.
    pub readiness: Readiness,
    /// The explanation for the user. It is empty for a Ready that needs no note.
    pub message: String,
    /// The message without any text from the object. It is shown when the manifest is secret.
    pub redacted_message: String,
    /// A hash that changes when a rollout advances. It stays the same when only the cause of a delay changes.
    pub progress_hash: u64,
    /// How soon the verdict changes even if the object does not.
    pub recheck_after: Option<Duration>,
}

impl Verdict {
    fn new(readiness: Readiness, message: String) -> Self {
        Self { readiness, redacted_message: message.clone(), message, progress_hash: 0, recheck_after: None }
    }

    /// Returns Ready with no message.
    pub fn ready() -> Self {
        Self::new(Readiness::Ready, String::new())
    }

    pub(super) fn ready_with_note(note: impl Into<String>) -> Self {
        Self::new(Readiness::Ready, note.into())
    }

    pub(super) fn progressing(message: impl Into<String>) -> Self {
        Self::new(Readiness::Progressing, message.into())
    }

    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self::new(Readiness::Failed, message.into())
    }

    pub(super) fn generation_not_observed() -> Self {
        Self::progressing("waiting for its controller to observe the current generation")
    }

    pub(super) fn is_ready(&self) -> bool {
        self.readiness == Readiness::Ready
    }

    /// Appends a clause in our own words to both messages. An empty clause changes nothing.
    pub(super) fn with_clause(mut self, clause: &str) -> Self {
        if clause.is_empty() {
            return self;
        }
        for message in [&mut self.message, &mut self.redacted_message] {
            if !message.is_empty() {
                message.push_str("; ");
            }
            message.push_str(clause);
        }
        self
    }

    /// Appends text from the object to the full message, unless the text is blank.
    ///
    /// All such text must be added here, because this keeps it out of the redacted message.
    pub(super) fn with_quote(mut self, text: &str) -> Self {
        if !text.trim().is_empty() {
            self.message = format!("{}: {}", self.message, to_single_line(text));
        }
        self
    }

    pub(super) fn with_recheck_after(self, delay: Duration) -> Self {
        Self { recheck_after: Some(delay), ..self }
    }

    /// Mixes values into the progress hash. A change in any of them counts as an advance of the rollout.
    pub(super) fn with_progress(mut self, markers: impl Hash) -> Self {
        self.progress_hash = hash((self.progress_hash, markers));
        self
    }
}

/// Shortens text that someone else wrote, and makes it one line that is safe to print in a terminal.
pub(super) fn to_single_line(text: &str) -> String {
    let is_separator = |character: char| character.is_whitespace() || character.is_control();
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    // The words are joined lazily, so that a huge text is read only as far as the limit.
    let mut characters = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = characters.by_ref().take(MAX_QUOTED_CHARS).collect();
    if characters.next().is_some() {
        line.push('…');
    }
    line
}
