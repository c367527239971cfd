//! Masks the secret values of one object, and the parts of paths that hold them.
//!
//! A place is secret if it is so in the manifest or in the live object, and then neither side is shown.

use std::{borrow::Cow, collections::HashSet};

use serde_json::{Map, Value};

use super::{
    embedded,
    finder::PathFinder,
    path::{Path, Segment, value_text},
    secrecy::Secrecy,
    secret_fields::SecretFields,
};

/// A shorter number says too little to be recognised as a secret in another place.
const MIN_TRACKED_DIGITS: usize = 3;

/// All that decides which values of one object are hidden.
#[derive(Clone)]
pub struct Redaction<'a> {
    pub manifest: &'a Value,
    pub manifest_fields: &'a SecretFields,
    pub live: &'a Value,
    pub live_fields: Cow<'a, SecretFields>,
}

/// Hides all values or none.
impl From<Secrecy> for Redaction<'_> {
    fn from(secrecy: Secrecy) -> Self {
        let manifest_fields = match secrecy {
            Secrecy::Public => &SecretFields::Nothing,
            Secrecy::Secret => &SecretFields::Values,
        };
        Self { manifest: &Value::Null, manifest_fields, live: &Value::Null, live_fields: Cow::default() }
    }
}

/// A path with its values, as they may be shown.
pub struct ShownField {
    pub path: String,
    pub desired: Option<String>,
    pub live: Option<String>,
}

/// Applies a [`Redaction`] to any number of fields.
pub struct Redactor<'a> {
    root: Place<'a>,
    finder: PathFinder<'a>,
    /// It is worked out for the first field, since most comparisons have none to show.
    survey: Option<Survey<'a>>,
}

struct Survey<'a> {
    has_secrets: bool,
    /// The manifest's secret values. They are hidden wherever they turn up, as under a name that someone has changed.
    secret_values: HashSet<Cow<'a, str>>,
    /// Whether a map whose values are all secret keeps its keys, or is masked as one value.
    keeps_names: bool,
}

/// One place in both objects, with what is secret there.
#[derive(Clone)]
struct Place<'a> {
    manifest: Option<&'a Value>,
    live: Option<&'a Value>,
    secret: Secret<'a>,
}

/// The descriptions that apply to one value. None of them is [`SecretFields::Nothing`].
#[derive(Clone, Default)]
struct Secret<'a>(Vec<&'a SecretFields>);

impl<'a> Secret<'a> {
    fn of(descriptions: impl IntoIterator<Item = &'a SecretFields>) -> Self {
        Self(descriptions.into_iter().filter(|secret| !secret.is_nothing()).collect())
    }

    fn field(&self, name: &str) -> Self {
        Self::of(self.0.iter().map(|secret| secret.field(name)))
    }

    fn item(&self, name: Option<&str>) -> Self {
        Self::of(self.0.iter().flat_map(|secret| secret.item(name)))
    }

    /// Adds what the value hides by being a Secret, or the text of one.
    fn with_embedded(mut self, value: &Value) -> Self {
        self.0.extend(embedded::secret_fields_of(value));
        if embedded::is_text_of_secret(value) {
            self.0.push(&SecretFields::Values);
        }
        self
    }

    fn is_any(&self) -> bool {
        !self.0.is_empty()
    }

    fn is_whole(&self) -> bool {
        self.0.iter().any(|secret| matches!(secret, SecretFields::Values | SecretFields::Everything))
    }

    fn hides_key(&self, name: &str) -> bool {
        self.0.iter().any(|secret| secret.hides_key(name))
    }

    /// Whether the value of this key field of an item is hidden in a path. [`SecretFields::Values`] leaves `name`.
    fn hides_item_key(&self, key: &str) -> bool {
        self.0.iter().any(|secret| match secret {
            SecretFields::Values => key != "name",
            _ => !secret.field(key).is_nothing(),
        })
    }
}

impl Redaction<'_> {
    pub fn redactor(&self) -> Redactor<'_> {
        let of_kind = [self.manifest, self.live].into_iter().filter_map(embedded::secret_fields_of_root);
        let mut secret = Secret::of([self.manifest_fields, &*self.live_fields]);
        for fields in of_kind {
            secret.0.push(fields);
        }
        let root = Place { manifest: Some(self.manifest), live: Some(self.live), secret };
        Redactor { root, finder: PathFinder::default(), survey: None }
    }

    /// Returns the whole manifest and the whole live object, with a mask for each secret value and each secret name.
    pub fn outlines(&self) -> [Value; 2] {
        let root = self.redactor().root;
        let survey = Survey { keeps_names: true, ..Survey::of(&root) };
        [self.manifest, self.live].map(|object| survey.mask(object, &root.secret))
    }
}

impl<'a> Redactor<'a> {
    /// Returns the path and its two values as they may be shown.
    pub fn show(&mut self, path: &Path, desired: Option<&Value>, live: Option<&Value>) -> ShownField {
        let Self { root, finder, survey } = self;
        let survey = survey.get_or_insert_with(|| Survey::of(root));
        if !survey.has_secrets {
            let text = |value| value_text(value).into_owned();
            return ShownField { path: path.to_string(), desired: desired.map(text), live: live.map(text) };
        }
        let mut place = root.clone();
        let mut shown_path = Path::default();
        for segment in &path.0 {
            let child = place.child(segment, finder);
            let is_hidden = match segment {
                Segment::Field(name) => place.secret.hides_key(name),
                Segment::Key(keys) => keys
                    .iter()
                    .any(|(key, value)| child.secret.hides_item_key(key) || survey.secret_values.contains(&**value)),
                Segment::SetMember(member) => child.secret.is_any() || survey.secret_values.contains(&**member),
                Segment::Index(_) | Segment::Any => false,
            };
            shown_path.0.push(if is_hidden { Segment::Any } else { segment.clone() });
            place = child;
        }
        let secret = desired.into_iter().chain(live).fold(place.secret, Secret::with_embedded);
        let text = |value| value_text(&survey.mask(value, &secret)).into_owned();
        ShownField { path: shown_path.to_string(), desired: desired.map(text), live: live.map(text) }
    }
}

impl<'a> Place<'a> {
    fn child(&self, segment: &Segment, finder: &mut PathFinder<'a>) -> Self {
        let manifest = self.manifest.and_then(|parent| finder.find_child(segment, parent));
        let live = self.live.and_then(|parent| finder.find_child(segment, parent));
        let secret = match segment {
            Segment::Field(name) => self.secret.field(name),
            // At one position, the two lists may have items of different names.
            _ => {
                let [in_manifest, in_live] = [manifest, live].map(|item| item?["name"].as_str());
                let mut secret = self.secret.item(in_manifest);
                if in_live != in_manifest {
                    secret.0.extend(self.secret.item(in_live).0);
                    secret.0.sort_by_key(|fields| std::ptr::from_ref(*fields).addr());
                    secret.0.dedup_by(|one, other| std::ptr::eq(*one, *other));
                }
                secret
            }
        };
        Self { manifest, live, secret: manifest.into_iter().chain(live).fold(secret, Secret::with_embedded) }
    }
}

impl<'a> Survey<'a> {
    fn of(root: &Place<'a>) -> Self {
        let has_secrets =
            root.secret.is_any() || root.manifest.into_iter().chain(root.live).any(embedded::shows_secret);
        let mut scalars = Scalars::default();
        if let Some(manifest) = root.manifest
            && has_secrets
            && !root.secret.is_whole()
        {
            scalars.collect(manifest, &root.secret);
        }
        // To hide a value that the manifest also has in the open would tell the reader that the two are equal.
        let Scalars { mut secret, public } = scalars;
        secret.retain(|value| !public.contains(value));
        Self { has_secrets, secret_values: secret, keeps_names: false }
    }

    /// Returns the value with a mask in place of each secret part.
    fn mask(&self, value: &Value, secret: &Secret) -> Value {
        match value {
            _ if secret.0.contains(&&SecretFields::Everything) => Secrecy::MASK.into(),
            _ if secret.is_whole() && !self.keeps_names => Secrecy::MASK.into(),
            Value::Object(fields) => {
                let mut shown = Map::new();
                for (name, field) in fields {
                    let key = if secret.hides_key(name) { Secrecy::MASK } else { name };
                    shown.insert(key.to_owned(), self.mask(field, &secret.field(name).with_embedded(field)));
                }
                shown.into()
            }
            Value::Array(items) => items
                .iter()
                .map(|item| self.mask(item, &secret.item(item["name"].as_str()).with_embedded(item)))
                .collect(),
            _ if secret.is_any() || self.secret_values.contains(&value_text(value)) => Secrecy::MASK.into(),
            _ => value.clone(),
        }
    }
}

#[derive(Default)]
struct Scalars<'a> {
    secret: HashSet<Cow<'a, str>>,
    public: HashSet<Cow<'a, str>>,
}

impl<'a> Scalars<'a> {
    fn collect(&mut self, value: &'a Value, secret: &Secret) {
        let is_telling = match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.collect(field, &secret.field(name).with_embedded(field));
                }
                false
            }
            Value::Array(items) => {
                for item in items {
                    self.collect(item, &secret.item(item["name"].as_str()).with_embedded(item));
                }
                false
            }
            Value::String(text) => !text.is_empty(),
            Value::Number(number) => number.to_string().len() >= MIN_TRACKED_DIGITS,
            Value::Null | Value::Bool(_) => false,
        };
        if is_telling {
            let set = if secret.is_any() { &mut self.secret } else { &mut self.public };
            set.insert(value_text(value));
        }
    }
}
