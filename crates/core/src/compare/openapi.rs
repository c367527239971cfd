//! Reduces OpenAPI v3 documents and CRD schemas to [`KindSchema`]s.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::schema::{KindSchema, ListType, Scalar, Schema, Shape};

/// One node of an OpenAPI schema, without the parts that a comparison does not need.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OpenApiSchema {
    #[serde(rename = "$ref")]
    reference: Option<Box<str>>,
    all_of: Vec<OpenApiSchema>,
    #[serde(rename = "type")]
    type_: Box<str>,
    format: Box<str>,
    pattern: Box<str>,
    default: Option<Box<Value>>,
    nullable: bool,
    properties: BTreeMap<Box<str>, OpenApiSchema>,
    /// This is a schema or a boolean.
    additional_properties: Option<Box<RawValue>>,
    items: Option<Box<OpenApiSchema>>,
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
    kinds: Vec<GroupKind>,
}

#[derive(Deserialize)]
struct GroupKind {
    group: String,
    kind: String,
}

#[derive(Deserialize)]
struct OpenApiDocument {
    components: Components,
}

#[derive(Deserialize)]
struct Components {
    schemas: HashMap<Box<str>, OpenApiSchema>,
}

/// Returns the schemas in one group version's OpenAPI document, by kind.
pub fn read_document(json: &[u8], group: &str) -> Result<HashMap<String, KindSchema>, serde_json::Error> {
    let definitions = serde_json::from_slice::<OpenApiDocument>(json)?.components.schemas;
    let mut reducer = Reducer { definitions: Some(&definitions), ..Reducer::default() };
    let mut kinds = HashMap::new();
    for (name, node) in &definitions {
        for GroupKind { kind, .. } in node.kinds.iter().filter(|kind| kind.group == group) {
            // A custom resource is published inline, while a Go type refers to its parts.
            let is_go_type = name.starts_with("io.k8s.api.")
                || node
                    .properties
                    .iter()
                    .any(|(name, field)| &**name != "metadata" && field.referenced_name().is_some());
            kinds.insert(
                kind.clone(),
                KindSchema { root: with_resource_fields(&reducer.reduce(node)), is_custom: !is_go_type },
            );
        }
    }
    Ok(kinds)
}

/// Returns the schema of a custom resource, from its CRD's `openAPIV3Schema`.
pub fn read_custom(node: &OpenApiSchema) -> KindSchema {
    KindSchema { root: with_resource_fields(&Reducer::default().reduce(node)), is_custom: true }
}

/// Returns the schema to use for a kind whose server publishes none.
pub fn unknown() -> KindSchema {
    KindSchema { root: with_resource_fields(&Schema::default()), is_custom: false }
}

impl OpenApiSchema {
    /// Returns the name of the definition that this node refers to.
    fn referenced_name(&self) -> Option<&str> {
        let reference = self.reference.as_deref().or_else(|| self.all_of.first()?.reference.as_deref())?;
        reference.rsplit('/').next()
    }
}

#[derive(Default)]
struct Reducer<'a> {
    definitions: Option<&'a HashMap<Box<str>, OpenApiSchema>>,
    /// The definitions that are already reduced, by name.
    reduced: HashMap<String, Schema>,
    depth: usize,
}

impl Reducer<'_> {
    /// This bounds the recursion through references, which the JSON parser's own limit does not cover.
    const MAX_DEPTH: usize = 100;

    fn reduce(&mut self, node: &OpenApiSchema) -> Schema {
        if self.depth >= Self::MAX_DEPTH {
            return Schema::default();
        }
        self.depth += 1;
        let mut schema = match node.referenced_name() {
            Some(name) => self.definition(name),
            None => Schema::new(self.shape(node)),
        };
        self.depth -= 1;
        if node.embedded {
            schema = with_resource_fields(&schema);
        }
        if !node.map_type.is_empty() {
            schema.atomic = &*node.map_type == "atomic";
        }
        let has_no_fields = &*node.type_ == "object" && schema.is_free_form() && !node.preserve_unknown;
        let default = node.default.as_deref().cloned().map(Arc::new);
        Schema { default, nullable: node.nullable, has_no_fields, ..schema }
    }

    fn definition(&mut self, name: &str) -> Schema {
        if name.ends_with(".resource.Quantity") {
            return Schema::new(Shape::Scalar(Scalar::Quantity));
        }
        if let Some(reduced) = self.reduced.get(name) {
            return reduced.clone();
        }
        // A type that contains itself is free-form from there on.
        self.reduced.insert(name.to_owned(), Schema::default());
        let schema = self.definitions.and_then(|all| all.get(name)).map(|node| self.reduce(node)).unwrap_or_default();
        self.reduced.insert(name.to_owned(), schema.clone());
        schema
    }

    fn shape(&mut self, node: &OpenApiSchema) -> Shape {
        if node.int_or_string || &*node.format == "int-or-string" {
            // Generators mark a quantity in a CRD only by its pattern.
            let is_quantity = node.pattern.contains("[KMGTPE]i");
            return Shape::Scalar(if is_quantity { Scalar::Quantity } else { Scalar::IntOrString });
        }
        match &*node.type_ {
            "string" if &*node.format == "byte" => Shape::Scalar(Scalar::Bytes),
            "string" => Shape::Scalar(Scalar::String),
            "integer" => Shape::Scalar(Scalar::Integer),
            "number" => Shape::Scalar(Scalar::Number),
            "boolean" => Shape::Scalar(Scalar::Boolean),
            "array" => Shape::List {
                item: node.items.as_deref().map(|item| self.reduce(item)).unwrap_or_default(),
                list_type: list_type(node),
            },
            _ => self.object(node),
        }
    }

    fn object(&mut self, node: &OpenApiSchema) -> Shape {
        let additional_json = node.additional_properties.as_deref().map(RawValue::get).filter(|json| *json != "false");
        if node.properties.is_empty() && additional_json.is_none() {
            return Shape::Any;
        }
        let additional = match additional_json.map(serde_json::from_str) {
            Some(Ok(additional_node)) => Some(self.reduce(&additional_node)),
            // The server allows only one value here that is not a schema: `true`, for any value.
            Some(Err(_)) => Some(Schema::default()),
            None if node.preserve_unknown => Some(Schema::default()),
            None => None,
        };
        let fields = node.properties.iter().map(|(name, field)| (name.clone(), self.reduce(field))).collect();
        Shape::Object { fields, additional }
    }
}

/// A list without `x-kubernetes-list-type` is merged as a strategic merge patch would merge it.
fn list_type(node: &OpenApiSchema) -> ListType {
    let is_merged = node.list_type.is_empty() && node.patch_strategy.contains("merge");
    let mut keys = node.list_keys.clone();
    keys.sort();
    match (&*node.list_type, &node.merge_key) {
        ("map", _) if !keys.is_empty() => ListType::Keyed(keys),
        ("set", _) => ListType::Set,
        (_, Some(key)) if is_merged => ListType::Keyed(vec![key.clone()]),
        (_, None) if is_merged => ListType::Set,
        _ => ListType::Atomic,
    }
}

/// Adds what every resource has and a CRD need not spell out.
fn with_resource_fields(schema: &Schema) -> Schema {
    let (mut fields, additional) = match &*schema.shape {
        Shape::Object { fields, additional } => (fields.clone(), additional.clone()),
        _ => (BTreeMap::new(), Some(Schema::default())),
    };
    let string = Schema::new(Shape::Scalar(Scalar::String));
    let has_full_metadata =
        fields.get("metadata").is_some_and(|metadata| metadata.named_field("ownerReferences").is_some());
    if !has_full_metadata {
        let string_map = Schema::new(Shape::Object { fields: BTreeMap::new(), additional: Some(string.clone()) });
        let owner_reference = Schema { atomic: true, ..Schema::default() };
        let metadata = [
            ("labels", string_map.clone()),
            ("annotations", string_map),
            ("finalizers", Schema::new(Shape::List { item: string.clone(), list_type: ListType::Set })),
            (
                "ownerReferences",
                Schema::new(Shape::List { item: owner_reference, list_type: ListType::Keyed(vec!["uid".into()]) }),
            ),
        ];
        let metadata = metadata.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
        fields.insert(
            "metadata".into(),
            Schema::new(Shape::Object { fields: metadata, additional: Some(string.clone()) }),
        );
    }
    fields.extend([("apiVersion".into(), string.clone()), ("kind".into(), string)]);
    Schema::new(Shape::Object { fields, additional })
}
