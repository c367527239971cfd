//! A manifest with its origin, parsed or as text.

use std::collections::HashMap;

use serde_json::Value;

use crate::{
    api::Json,
    compare::{SecretFields, quirks},
};

/// One manifest, and where it came from.
pub struct Document {
    /// The place to name in messages, such as `base/web.yaml:12` or `spec.resources[3]`.
    pub origin: String,
    pub value: Value,
    /// Whether it was loaded from a Secret or made with secret inputs. The status then has no digest of it, and its
    /// snapshot is a Secret.
    pub from_secret: bool,
    /// Which fields of a document that is `from_secret` depend on those inputs. With `None`, no value may be shown.
    pub secret_fields: Option<SecretFields>,
}

/// A [`Document`] as JSON text. A source is held in this form, because parsed it takes twenty times the memory.
#[derive(Clone)]
pub struct CompactDocument {
    pub origin: String,
    pub json: Json,
    pub from_secret: bool,
    pub secret_fields: Option<SecretFields>,
}

/// The texts of manifests that are in memory already. Most of a new revision is the same as the last.
#[derive(Default)]
pub struct KnownTexts<'a>(HashMap<&'a str, &'a Json>);

impl<'a> KnownTexts<'a> {
    pub fn of(documents: impl IntoIterator<Item = &'a CompactDocument>) -> Self {
        Self(documents.into_iter().map(|document| (document.json.text(), &document.json)).collect())
    }

    /// Replaces the text by an equal one that is known, which frees its memory.
    pub fn share(&self, json: &mut Json) {
        if let Some(known) = self.0.get(json.text()).copied() {
            *json = known.clone();
        }
    }
}

impl From<Document> for CompactDocument {
    fn from(Document { origin, value, from_secret, secret_fields }: Document) -> Self {
        Self { origin, json: Json::from(&value), from_secret, secret_fields }
    }
}

impl From<CompactDocument> for Document {
    fn from(CompactDocument { origin, json, from_secret, secret_fields }: CompactDocument) -> Self {
        // The text was printed from a value within the limit on depth, so it parses. If it did not, the null that
        // stands in for it would be refused as a manifest, and not skipped.
        Self { origin, value: json.parse().unwrap_or_default(), from_secret, secret_fields }
    }
}

impl CompactDocument {
    /// Returns the manifest as the server would store it, so that a Secret's values are all in `data`.
    pub fn normalized(&self) -> Value {
        let mut manifest = Document::from(self.clone()).value;
        // The plan reports what is wrong with a manifest that can't be normalized.
        let _ = quirks::normalize(&mut manifest);
        manifest
    }
}
