//! Answers the questions of one run of a chart's templates from what the request holds, and records them.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use desiredconfig_core::{
    api::Json,
    model::chart::{Answer, Draw, DrawFunction, Lookup, MAX_LOOKUPS, TemplateRun},
};
use serde::Deserialize;
use serde_json::Value;

use super::rewrite::rewrite;

const MAX_LOOKUP_CALLS: usize = 2_000;
const MAX_DRAWS: usize = 2_000;
/// This limits one message, and the sum of those that are recorded.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// What a [wrapper](super::wrappers) sends.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Message {
    /// The reply is the value to use as JSON, or empty if the function is to be called.
    Call { site: String, function: String, arguments: Vec<Value> },
    /// What the function of the last call returned. The reply repeats it.
    Result(Value),
    /// A text that `tpl` is about to render.
    Rewrite(String),
}

/// Why a question gets no answer. The run then fails.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it looks up more than {MAX_LOOKUPS} different objects or lists, which is the limit")]
    TooManyLookups,
    #[error("it calls lookup more than {MAX_LOOKUP_CALLS} times, which is the limit")]
    TooManyLookupCalls,
    #[error("it draws random values or reads the clock more than {MAX_DRAWS} times, which is the limit")]
    TooManyDraws,
    #[error("it passes more than {} MiB to tpl or to random functions, which is the limit", MAX_MESSAGE_BYTES >> 20)]
    TooLarge,
    #[error("it calls a random function with an argument that is no plain value")]
    Malformed,
}

#[derive(Default)]
pub struct Recorder {
    answers: HashMap<Lookup, Vec<Json>>,
    /// The draws to use again, by their site and occurrence.
    given_draws: HashMap<(String, u32), Vec<Draw>>,
    /// Each different lookup, in the order of their first calls.
    pub lookups: Vec<Lookup>,
    pub draws: Vec<Draw>,
    pub refusal: Option<Refusal>,
    lookup_calls: usize,
    occurrences: HashMap<String, u32>,
    recorded_bytes: usize,
    partial_message: String,
}

impl Recorder {
    pub fn new(run: &TemplateRun) -> Self {
        let mut recorder = Self::default();
        for Answer { lookup, objects } in &run.answers {
            recorder.answers.insert(lookup.clone(), objects.clone());
        }
        for draw in &run.draws {
            recorder.given_draws.entry((draw.site.clone(), draw.occurrence)).or_default().push(draw.clone());
        }
        recorder
    }

    /// Whether the templates have gone on without knowing the answer to a lookup.
    pub fn lacks_an_answer(&self) -> bool {
        self.lookups.iter().any(|lookup| !self.answers.contains_key(lookup))
    }

    pub fn look_up(&mut self, lookup: Lookup) -> Result<&[Json], Refusal> {
        self.lookup_calls += 1;
        if self.lookup_calls > MAX_LOOKUP_CALLS {
            return Err(Refusal::TooManyLookupCalls);
        }
        if !self.lookups.contains(&lookup) {
            if self.lookups.len() == MAX_LOOKUPS {
                return Err(Refusal::TooManyLookups);
            }
            self.lookups.push(lookup.clone());
        }
        Ok(self.answers.get(&lookup).map(Vec::as_slice).unwrap_or_default())
    }

    pub fn add_part(&mut self, part: &str) -> Result<(), Refusal> {
        self.partial_message.push_str(part);
        if self.partial_message.len() > MAX_MESSAGE_BYTES { Err(Refusal::TooLarge) } else { Ok(()) }
    }

    /// Returns the reply to the message that the parts so far make.
    pub fn finish_message(&mut self) -> Result<String, Refusal> {
        let encoded = std::mem::take(&mut self.partial_message).replace('_', "/");
        let json = BASE64_STANDARD.decode(encoded).map_err(|_| Refusal::Malformed)?;
        match serde_json::from_slice(&json).map_err(|_| Refusal::Malformed)? {
            Message::Rewrite(text) => {
                String::from_utf8(rewrite("tpl", text.as_bytes())).map_err(|_| Refusal::Malformed)
            }
            Message::Call { site, function, arguments } => {
                self.count_bytes(json.len())?;
                self.call(site, function, arguments)
            }
            Message::Result(value) => {
                self.count_bytes(json.len())?;
                let draw = self.draws.last_mut().ok_or(Refusal::Malformed)?;
                draw.value = value;
                Ok(draw.value.to_string())
            }
        }
    }

    fn count_bytes(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.recorded_bytes += bytes;
        if self.recorded_bytes > MAX_MESSAGE_BYTES { Err(Refusal::TooLarge) } else { Ok(()) }
    }

    fn call(&mut self, site: String, function: String, arguments: Vec<Value>) -> Result<String, Refusal> {
        if self.draws.len() == MAX_DRAWS {
            return Err(Refusal::TooManyDraws);
        }
        let arguments =
            Draw::significant_arguments(DrawFunction::named(&function).ok_or(Refusal::Malformed)?, arguments);
        let count = self.occurrences.entry(site.clone()).or_default();
        let occurrence = *count;
        *count += 1;
        let mut given = self.given_draws.get(&(site.clone(), occurrence)).into_iter().flatten();
        let given = given.find(|draw| draw.function == function && draw.arguments == arguments);
        let value = given.map(|draw| draw.value.clone());
        let reply = value.as_ref().map(Value::to_string).unwrap_or_default();
        self.draws.push(Draw { site, occurrence, function, arguments, value: value.unwrap_or_default() });
        Ok(reply)
    }
}
