//! Which parts of a manifest are secret.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    api::names,
    model::live::{annotate, annotation},
};

/// A longer description is not put on an object, whose annotations share 256 KiB.
const MAX_ANNOTATION_BYTES: usize = 4096;

/// The secret parts of a manifest, or of one value in it. This is a stored format. It holds only names that are public.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SecretFields {
    #[default]
    Nothing,
    /// Every value is secret. The names of fields and of list items are not.
    Values,
    /// Every value is secret, and so is every name.
    Everything,
    Map(Box<SecretMap>),
    List(Box<SecretList>),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretMap {
    pub fields: BTreeMap<String, SecretFields>,
    /// Whether a key that is not in `fields` is secret, together with its value. Otherwise both are public.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_secret_keys: bool,
}

/// Items are never told apart by their position, since an edit of the live list shifts that.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecretList {
    /// What is secret in any item. This stands for the items that have no public `name`.
    #[serde(skip_serializing_if = "SecretFields::is_nothing")]
    pub every: SecretFields,
    /// What else is secret in the item with this `name`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub named: BTreeMap<String, SecretFields>,
}

impl SecretFields {
    /// Returns a map in which only these fields have secret parts.
    pub fn of_fields<'a>(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, secret)| (name.to_owned(), secret)).collect();
        Self::Map(Box::new(SecretMap { fields, has_secret_keys: false }))
    }

    pub fn is_nothing(&self) -> bool {
        *self == Self::Nothing
    }

    /// Returns what is secret in one field of this value.
    pub fn field(&self, name: &str) -> &Self {
        match self {
            Self::Map(map) => match map.fields.get(name) {
                Some(secret) => secret,
                None if map.has_secret_keys => &Self::Everything,
                None => &Self::Nothing,
            },
            Self::List(_) => &Self::Everything,
            uniform => uniform,
        }
    }

    /// Whether the very name of this field is secret.
    pub(super) fn hides_key(&self, name: &str) -> bool {
        match self {
            Self::Nothing | Self::Values => false,
            Self::Everything | Self::List(_) => true,
            Self::Map(map) => map.has_secret_keys && !map.fields.contains_key(name),
        }
    }

    /// Returns the descriptions that apply to one item of this list.
    pub(super) fn item(&self, name: Option<&str>) -> [&Self; 2] {
        match self {
            Self::List(list) => [&list.every, name.and_then(|name| list.named.get(name)).unwrap_or(&Self::Nothing)],
            Self::Map(_) => [&Self::Everything, &Self::Nothing],
            uniform => [uniform, &Self::Nothing],
        }
    }

    /// Returns what is secret in this item of the list.
    pub fn of_item(&self, item: &Value) -> Self {
        let [every, named] = self.item(item["name"].as_str());
        let mut secret = every.clone();
        secret.add(named.clone());
        secret
    }

    /// Makes secret whatever is secret in `other` too.
    pub fn add(&mut self, other: Self) {
        match (&mut *self, other) {
            (_, Self::Nothing) | (Self::Values, Self::Values) => {}
            (Self::Nothing, other) => *self = other,
            (Self::Map(map), Self::Map(other)) => map.add(*other),
            (Self::List(list), Self::List(other)) => {
                list.every.add(other.every);
                for (name, secret) in other.named {
                    list.named.entry(name).or_default().add(secret);
                }
            }
            _ => *self = Self::Everything,
        }
    }

    /// Returns what was secret in the manifest that was last applied to the object. A later manifest cannot tell that.
    pub fn of_live(live: &Value) -> Self {
        let Some(digest) = annotation(live, names::DIGEST) else { return Self::Nothing };
        let json = annotation(live, names::SECRET_FIELDS).and_then(|text| text.strip_prefix(digest)?.strip_prefix(' '));
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or(Self::Values)
    }

    /// Marks the body of a write as that of a secret manifest. The description names the digest that it belongs to,
    /// so that it is void if it outlasts its manifest.
    pub fn stamp(&self, body: &mut Value, salted_digest: String) {
        if *self != Self::Values
            && let Ok(json) = serde_json::to_string(self)
            && json.len() <= MAX_ANNOTATION_BYTES
        {
            annotate(body, names::SECRET_FIELDS, Some(format!("{salted_digest} {json}")));
        }
        annotate(body, names::DIGEST, Some(salted_digest));
    }
}

impl SecretMap {
    /// A key stays public only if it is public on both sides.
    fn add(&mut self, other: Self) {
        if other.has_secret_keys {
            self.fields.retain(|name, _| other.fields.contains_key(name));
        }
        for (name, secret) in other.fields {
            if !self.has_secret_keys || self.fields.contains_key(&name) {
                self.fields.entry(name).or_default().add(secret);
            }
        }
        self.has_secret_keys |= other.has_secret_keys;
    }
}
