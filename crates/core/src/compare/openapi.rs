//! Reduces OpenAPI v3 documents and CRD schemas to [`KindSchema`]s.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::schema::{Identity, KindSchema, Scalar, Schema, Shape};

/// One node of an OpenAPI schema, less everything that comparing does not need.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    #[serde(rename = "$ref")]
    reference: Option<Box<str>>,
    all_of: Vec<Node>,
    #[serde(rename = "type")]
    type_: Box<str>,
    format: Box<str>,
    pattern: Box<str>,
    default: Option<Box<Value>>,
    nullable: bool,
    properties: BTreeMap<Box<str>, Node>,
    /// A schema or a boolean.
    additional_properties: Option<Box<RawValue>>,
    items: Option<Box<Node>>,
    #[serde(rename = "x-kubernetes-list-type")]
    list_type: Box<str>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-map-type")]
    map_type: Box<str>,
    #[serde(rename = "x-kubernetes-patch-strategy")]
    patch_strategy: Box<str>,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    merge_key: Option<String>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    preserve_unknown: bool,
    #[serde(rename = "x-kubernetes-embedded-resource")]
    embedded: bool,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<NodeKind>,
}

#[derive(Deserialize)]
struct NodeKind {
    group: String,
    kind: String,
}

#[derive(Deserialize)]
struct Document {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<Box<str>, Node>,
}

/// The schemas in one group version's document, by kind.
pub fn read_document(json: &[u8], group: &str) -> Result<HashMap<String, KindSchema>, serde_json::Error> {
    let definitions = serde_json::from_slice::<Document>(json)?.components.schemas;
    let mut reducer = Reducer { definitions: Some(&definitions), ..Reducer::default() };
    let mut kinds = HashMap::new();
    for (name, node) in &definitions {
        for NodeKind { kind, .. } in node.kinds.iter().filter(|kind| kind.group == group) {
            // A custom resource is published inline, while a Go type refers to its parts.
            let go_type = name.starts_with("io.k8s.api.")
                || node.properties.iter().any(|(name, field)| &**name != "metadata" && field.target().is_some());
            kinds.insert(kind.clone(), KindSchema { root: resource(&reducer.reduce(node)), verbatim: !go_type });
        }
    }
    Ok(kinds)
}

/// The schema of a custom resource, from its CRD's `openAPIV3Schema`.
pub fn read_custom(node: &Node) -> KindSchema {
    KindSchema { root: resource(&Reducer::default().reduce(node)), verbatim: true }
}

/// For a kind whose server publishes no schema.
pub fn unknown() -> KindSchema {
    KindSchema { root: resource(&Schema::default()), verbatim: false }
}

impl Node {
    fn target(&self) -> Option<&str> {
        let reference = self.reference.as_deref().or_else(|| self.all_of.first()?.reference.as_deref())?;
        reference.rsplit('/').next()
    }
}

#[derive(Default)]
struct Reducer<'a> {
    definitions: Option<&'a HashMap<Box<str>, Node>>,
    done: HashMap<String, Schema>,
    depth: usize,
}

impl Reducer<'_> {
    /// Bounds the recursion through references, which the JSON parser's own bound does not.
    const MAX_DEPTH: usize = 100;

    fn reduce(&mut self, node: &Node) -> Schema {
        if self.depth >= Self::MAX_DEPTH {
            return Schema::default();
        }
        self.depth += 1;
        let mut schema = match node.target() {
            Some(name) => self.definition(name),
            None => Schema::of(self.shape(node)),
        };
        self.depth -= 1;
        if node.embedded {
            schema = resource(&schema);
        }
        if !node.map_type.is_empty() {
            schema.atomic = &*node.map_type == "atomic";
        }
        Schema { default: node.default.as_deref().cloned().map(Arc::new), nullable: node.nullable, ..schema }
    }

    fn definition(&mut self, name: &str) -> Schema {
        if name.ends_with(".resource.Quantity") {
            return Schema::of(Shape::Scalar(Scalar::Quantity));
        }
        if let Some(done) = self.done.get(name) {
            return done.clone();
        }
        // A type that contains itself is free-form from there on.
        self.done.insert(name.to_owned(), Schema::default());
        let schema = self.definitions.and_then(|all| all.get(name)).map(|node| self.reduce(node)).unwrap_or_default();
        self.done.insert(name.to_owned(), schema.clone());
        schema
    }

    fn shape(&mut self, node: &Node) -> Shape {
        if node.int_or_string || &*node.format == "int-or-string" {
            // Generators mark a quantity in a CRD only by its pattern.
            let quantity = node.pattern.contains("[KMGTPE]i");
            return Shape::Scalar(if quantity { Scalar::Quantity } else { Scalar::IntOrString });
        }
        match &*node.type_ {
            "string" if &*node.format == "byte" => Shape::Scalar(Scalar::Bytes),
            "string" => Shape::Scalar(Scalar::String),
            "integer" => Shape::Scalar(Scalar::Integer),
            "number" => Shape::Scalar(Scalar::Number),
            "boolean" => Shape::Scalar(Scalar::Boolean),
            "array" => Shape::List {
                item: node.items.as_deref().map(|item| self.reduce(item)).unwrap_or_default(),
                identity: identity(node),
            },
            _ => self.object(node),
        }
    }

    fn object(&mut self, node: &Node) -> Shape {
        let additional = node.additional_properties.as_deref().map(RawValue::get).filter(|json| *json != "false");
        if node.properties.is_empty() && additional.is_none() {
            return Shape::Any;
        }
        let rest = additional.map(|json| serde_json::from_str(json).map(|node| self.reduce(&node)).unwrap_or_default());
        Shape::Object {
            fields: node.properties.iter().map(|(name, field)| (name.clone(), self.reduce(field))).collect(),
            rest: rest.or_else(|| node.preserve_unknown.then(Schema::default)),
        }
    }
}

fn identity(node: &Node) -> Identity {
    let merged = node.list_type.is_empty() && node.patch_strategy.contains("merge");
    let mut keys = node.list_keys.clone();
    keys.sort();
    match (&*node.list_type, &node.merge_key) {
        ("map", _) if !keys.is_empty() => Identity::Keys(keys),
        ("set", _) => Identity::Value,
        (_, Some(key)) if merged => Identity::Keys(vec![key.clone()]),
        (_, None) if merged => Identity::Value,
        _ => Identity::Position,
    }
}

/// Adds what every resource has and a CRD need not spell out.
fn resource(schema: &Schema) -> Schema {
    let (mut fields, rest) = match &*schema.shape {
        Shape::Object { fields, rest } => (fields.clone(), rest.clone()),
        _ => (BTreeMap::new(), Some(Schema::default())),
    };
    let string = Schema::of(Shape::Scalar(Scalar::String));
    if fields.get("metadata").is_none_or(|metadata| metadata.named_field("ownerReferences").is_none()) {
        let strings = Schema::of(Shape::Object { fields: BTreeMap::new(), rest: Some(string.clone()) });
        let owner = Schema { atomic: true, ..Schema::default() };
        let metadata = [
            ("labels", strings.clone()),
            ("annotations", strings),
            ("finalizers", Schema::of(Shape::List { item: string.clone(), identity: Identity::Value })),
            ("ownerReferences", Schema::of(Shape::List { item: owner, identity: Identity::Keys(vec!["uid".into()]) })),
        ];
        let metadata = metadata.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
        fields.insert("metadata".into(), Schema::of(Shape::Object { fields: metadata, rest: Some(string.clone()) }));
    }
    fields.extend([("apiVersion".into(), string.clone()), ("kind".into(), string)]);
    Schema::of(Shape::Object { fields, rest })
}
