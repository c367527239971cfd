//! What is kept of a chart's last render. Snapshots store it, so a later release must be able to read it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    draw::{Draw, DrawKind},
    lookup::Lookup,
};
use crate::{api::Json, model::GroupKind};

/// All that it takes to repeat a chart's render exactly, and to carry its generated values into the next one.
#[derive(Clone, Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct ChartState {
    /// The release's namespace and name, and the chart's name.
    pub release: String,
    pub version: ReleaseVersion,
    /// The lowest number that the next revision of the release may have.
    pub next_revision: u32,
    /// A digest of the templates and the values.
    pub input_digest: String,
    /// A digest of the settings of the post-render. It is empty if there is none.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub post_render_digest: String,
    /// A digest of what Helm gave, before the `overrides`.
    pub output_digest: String,
    /// The chart's objects, and those of its earlier revisions that had yet to be pruned.
    pub objects: Vec<ObjectName>,
    pub lookups: Vec<OwnLookup>,
    /// Every draw of the render, in order, and then those of earlier renders that may come back.
    pub draws: Vec<KeptDraw>,
    pub pins: Vec<Pin>,
    pub overrides: Vec<Override>,
    /// The positions of the manifests that have generated fields, each with the names of those.
    pub generated_fields: Vec<(usize, String)>,
    /// The positions of the manifests that are no Secret, but hold a generated value that is also in one.
    pub secret_manifests: Vec<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ChartOrigin>,
}

/// What Flux would remember of a chart that it has packaged.
#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct ChartOrigin {
    /// What `{generation}` stands for in the chart's version. It is 0 if the version has no such part.
    pub generation: u32,
    /// The commit that the chart stays at. It is empty if the chart follows its source.
    pub commit: String,
    /// The chart stays there for as long as the newest commit gives this digest.
    pub version_digest: String,
}

impl KeptDraw {
    /// Whether it is a password or a key that stands in a Secret's data.
    pub fn is_secret_value(&self) -> bool {
        let is_secret_data =
            |place: &Place| place.object.is_secret() && !place.field.is_name() && !place.field.is_mark();
        self.draw.kind() == DrawKind::Value && self.places.iter().any(is_secret_data)
    }
}

impl ChartState {
    /// Whether it, or a manifest that was made with it, may hold what only a Secret may.
    pub fn is_secret(&self) -> bool {
        !self.lookups.is_empty()
            || !self.overrides.is_empty()
            || self.draws.iter().any(|kept| kept.draw.kind() != DrawKind::Clock)
    }
}

/// What a chart reads as `.Release.Revision` and `.Release.IsUpgrade`.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseVersion {
    pub revision: u32,
    pub is_upgrade: bool,
}

impl ReleaseVersion {
    pub const INSTALL: Self = Self { revision: 1, is_upgrade: false };

    /// Returns the version of a release whose first revision was its only install.
    pub fn numbered(revision: u32) -> Self {
        Self { revision: revision.max(1), is_upgrade: revision > 1 }
    }
}

/// A lookup that the render made, and the part of its answer that is about the chart's own objects. Applying the chart
/// changes those, so a repeat of the render gets them from here.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct OwnLookup {
    pub lookup: Lookup,
    /// The chart's objects that the lookup would find if they existed.
    pub names: Vec<ObjectName>,
    /// Those of them that did exist.
    pub objects: Vec<Json>,
}

#[derive(Clone, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct KeptDraw {
    pub draw: Draw,
    /// Where its value was last seen.
    pub places: Vec<Place>,
    /// The last revision of the release that made this draw.
    pub last_revision: u32,
    /// The value that is in the cluster could not be recovered, and this one only stands in for it. Of a certificate,
    /// that holds only for the key.
    #[serde(default)]
    pub is_stand_in: bool,
}

/// Names one of a chart's objects in a way that lasts from one render to the next.
#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub struct ObjectName {
    pub group: String,
    pub kind: String,
    /// It is the release's namespace unless the manifest has one, even for a kind that is not namespaced.
    pub namespace: String,
    /// Of a random name, this is the part that stays, and then `*`.
    pub name: String,
}

/// A field that depends on a draw.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct Place {
    pub object: ObjectName,
    pub field: FieldPath,
    /// The word before the value, which tells it from others in the same field. It is `None` if the field has only
    /// something that was computed from the value.
    pub label: Option<String>,
}

/// A field that keeps its value from before the config, although the draw behind that value is not known.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct Pin {
    pub object: ObjectName,
    pub field: FieldPath,
    /// What the chart gives for the field with the stand-in. If that changes, an edit has reached the field.
    pub rendered: Value,
    pub value: Value,
}

/// A value that replaces what Helm gave for a field.
#[derive(Clone, Deserialize, Serialize, PartialEq)]
pub struct Override {
    /// The position of the manifest in Helm's output.
    pub manifest: usize,
    pub field: FieldPath,
    pub value: Value,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, PartialEq, Eq, Hash)]
pub struct FieldPath(pub Vec<FieldStep>);

#[derive(Clone, Debug, Deserialize, Serialize, PartialEq, Eq, Hash)]
#[serde(rename_all = "camelCase")]
pub enum FieldStep {
    Key(String),
    /// The list item with this `name`, wherever a later revision has it.
    Named(String),
    Index(usize),
}

impl FieldPath {
    pub fn get<'a>(&self, manifest: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(manifest, |parent, step| match step {
            FieldStep::Key(key) => parent.get(key),
            FieldStep::Named(name) => parent.as_array()?.iter().find(|item| item["name"] == *name),
            FieldStep::Index(index) => parent.get(index),
        })
    }

    pub fn get_mut<'a>(&self, manifest: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(manifest, |parent, step| match step {
            FieldStep::Key(key) => parent.get_mut(key),
            FieldStep::Named(name) => parent.as_array_mut()?.iter_mut().find(|item| item["name"] == *name),
            FieldStep::Index(index) => parent.get_mut(index),
        })
    }

    /// Whether the field is `metadata.name`.
    pub fn is_name(&self) -> bool {
        matches!(&self.0[..], [FieldStep::Key(metadata), FieldStep::Key(name)] if metadata == "metadata" && name == "name")
    }

    /// Whether the field is an annotation or a label, of the object or of a template in it. Charts put checksums and
    /// times there.
    pub fn is_mark(&self) -> bool {
        self.0.windows(2).any(|steps| match steps {
            [FieldStep::Key(metadata), FieldStep::Key(map)] => {
                metadata == "metadata" && (map == "annotations" || map == "labels")
            }
            _ => false,
        })
    }
}

/// Prints the path, such as `.data.password`.
impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            FieldStep::Key(key) if key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) => {
                write!(f, ".{key}")
            }
            FieldStep::Key(key) => write!(f, "[{key:?}]"),
            FieldStep::Named(name) => write!(f, "[name={name}]"),
            FieldStep::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl ObjectName {
    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }

    pub fn group_kind(&self) -> GroupKind {
        GroupKind { group: self.group.as_str().into(), kind: self.kind.as_str().into() }
    }

    /// Returns the part of a random name that stays.
    pub fn stem(&self) -> Option<&str> {
        self.name.strip_suffix('*')
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}
