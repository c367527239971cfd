//! A *draw* is one call of a template function whose result the arguments do not determine, such as `randAlphaNum` or
//! `now`. A render is told which results to use again, and so gives the same manifests whenever it is repeated.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DrawKind {
    /// A password or a key, which is kept for good.
    Value,
    /// A salted hash or a cipher text, which is kept for as long as its arguments are.
    Hash,
    /// A certificate with its key, as `{"Cert": …, "Key": …}`.
    Certificate,
    /// A reading of the clock, which is kept for one revision.
    Clock,
}

pub struct DrawFunction {
    pub name: &'static str,
    pub kind: DrawKind,
    pub parameters: usize,
}

impl DrawFunction {
    /// The position of the CA among the arguments of a function that signs a certificate.
    pub const ISSUER_POSITION: usize = 4;

    const fn new(name: &'static str, kind: DrawKind, parameters: usize) -> Self {
        Self { name, kind, parameters }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        DRAW_FUNCTIONS.iter().find(|function| function.name == name)
    }

    pub fn has_issuer(&self) -> bool {
        matches!(self.name, "genSignedCert" | "genSignedCertWithKey")
    }
}

/// The functions that format a date are among these, because they read the clock if their argument is not a time.
pub const DRAW_FUNCTIONS: [DrawFunction; 26] = [
    DrawFunction::new("randAlphaNum", DrawKind::Value, 1),
    DrawFunction::new("randAlpha", DrawKind::Value, 1),
    DrawFunction::new("randNumeric", DrawKind::Value, 1),
    DrawFunction::new("randAscii", DrawKind::Value, 1),
    DrawFunction::new("randBytes", DrawKind::Value, 1),
    DrawFunction::new("randInt", DrawKind::Value, 2),
    DrawFunction::new("uuidv4", DrawKind::Value, 0),
    DrawFunction::new("shuffle", DrawKind::Value, 1),
    DrawFunction::new("genPrivateKey", DrawKind::Value, 1),
    DrawFunction::new("htpasswd", DrawKind::Hash, 2),
    DrawFunction::new("bcrypt", DrawKind::Hash, 1),
    DrawFunction::new("encryptAES", DrawKind::Hash, 2),
    DrawFunction::new("genCA", DrawKind::Certificate, 2),
    DrawFunction::new("genCAWithKey", DrawKind::Certificate, 3),
    DrawFunction::new("genSelfSignedCert", DrawKind::Certificate, 4),
    DrawFunction::new("genSelfSignedCertWithKey", DrawKind::Certificate, 5),
    DrawFunction::new("genSignedCert", DrawKind::Certificate, 5),
    DrawFunction::new("genSignedCertWithKey", DrawKind::Certificate, 6),
    DrawFunction::new("now", DrawKind::Clock, 0),
    DrawFunction::new("ago", DrawKind::Clock, 1),
    DrawFunction::new("durationRound", DrawKind::Clock, 1),
    DrawFunction::new("date", DrawKind::Clock, 2),
    DrawFunction::new("dateInZone", DrawKind::Clock, 3),
    DrawFunction::new("date_in_zone", DrawKind::Clock, 3),
    DrawFunction::new("htmlDate", DrawKind::Clock, 1),
    DrawFunction::new("htmlDateInZone", DrawKind::Clock, 2),
];

/// It has no `Debug`, since its value and its arguments may be secret.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct Draw {
    /// Identifies the call in the chart's text.
    pub site: String,
    /// How often the render had passed that site before.
    pub occurrence: u32,
    pub function: String,
    /// The arguments, as [`Draw::significant_arguments`] gives them.
    pub arguments: Vec<Value>,
    pub value: Value,
}

impl Draw {
    /// Returns what must stay the same for a result to be used again. Of a CA that is its certificate. Of the text to
    /// shuffle it is the length, because that text is usually random itself.
    pub fn significant_arguments(function: &DrawFunction, mut arguments: Vec<Value>) -> Vec<Value> {
        if function.name == "shuffle" {
            return arguments.iter().map(|text| text.as_str().map(str::len).into()).collect();
        }
        if function.has_issuer()
            && let Some(issuer) = arguments.get_mut(DrawFunction::ISSUER_POSITION)
        {
            *issuer = issuer["Cert"].clone();
        }
        arguments
    }

    /// A function that only a later release knows counts as one that gives a value.
    pub fn kind(&self) -> DrawKind {
        DrawFunction::named(&self.function).map_or(DrawKind::Value, |function| function.kind)
    }

    pub fn is_same_call(&self, other: &Self) -> bool {
        self.site == other.site && self.occurrence == other.occurrence
    }

    /// Returns the certificate of the CA that signed this one.
    pub fn issuer(&self) -> Option<&Value> {
        let has_issuer = DrawFunction::named(&self.function)?.has_issuer();
        if has_issuer { self.arguments.get(DrawFunction::ISSUER_POSITION) } else { None }
    }

    /// Returns this draw as if that CA had signed it.
    pub fn with_issuer(mut self, certificate: &Value) -> Self {
        if self.issuer().is_some() {
            self.arguments[DrawFunction::ISSUER_POSITION] = certificate.clone();
        }
        self
    }
}
