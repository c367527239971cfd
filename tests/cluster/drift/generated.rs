//! Random manifests, full of what the server respells, drops and defaults.

use fastrand::Rng;
use serde_json::{Value, json};

/// A manifest, and every field of it that could hold something else.
pub struct Generated {
    pub manifest: Value,
    pub fields: Vec<Field>,
}

pub struct Field {
    /// As the product must print it.
    pub path: String,
    pub pointer: String,
    /// A valid value of another meaning.
    pub other: Value,
}

/// No two in a list mean the same.
const CPU: &str = r#"["1000m", "0.5", 2, "1500m", "0.0001", "3e0", "250m", 0.75]"#;
const MEMORY: &str = r#"["1024Mi", "1.5Gi", "128974848", "129e6", "2000M", 4096000, "0.5Ki"]"#;
const TEXT: &str = r#"["", "1", "1000m", "true", "null", "~", "a b", "two\nlines\n", " padded ", "é\"\\", "{}"]"#;
const LABEL: &str = r#"["", "1", "1000m", "true", "v1.2-3"]"#;
const FLAG: &str = "[true, false]";
const COUNT: &str = "[0, 1, 2, 10]";

/// A place in a manifest.
#[derive(Default)]
struct At {
    path: String,
    pointer: String,
}

impl At {
    fn key(&self, key: &str) -> Self {
        let plain = key.chars().all(|letter| letter.is_ascii_alphanumeric());
        let step = if plain { format!(".{key}") } else { format!("[{key:?}]") };
        Self { path: format!("{}{step}", self.path), pointer: format!("{}/{}", self.pointer, key.replace('/', "~1")) }
    }

    fn keys(&self, dotted: &str) -> Self {
        dotted.split('.').fold(Self { path: self.path.clone(), pointer: self.pointer.clone() }, |at, key| at.key(key))
    }

    fn item(&self, index: usize, selector: &str) -> Self {
        Self { path: format!("{}[{selector}]", self.path), pointer: format!("{}/{index}", self.pointer) }
    }
}

struct Builder<'a> {
    rng: &'a mut Rng,
    out: Generated,
}

impl Builder<'_> {
    fn put(&mut self, at: &At, value: Value) {
        let mut place = &mut self.out.manifest;
        for step in at.pointer.split('/').skip(1) {
            place = match step.parse::<usize>() {
                Ok(index) => {
                    if place.get(index).is_none() {
                        *place = [testbed::items(place), &[Value::Null]].concat().into();
                    }
                    &mut place[index]
                }
                Err(_) => &mut place[step.replace("~1", "/")],
            };
        }
        *place = value;
    }

    /// Declares the field with one of the choices, a JSON array.
    fn always(&mut self, at: At, choices: &str) {
        let mut choices: Vec<Value> = serde_json::from_str(choices).unwrap();
        self.rng.shuffle(&mut choices);
        self.put(&at, choices[0].take());
        self.out.fields.push(Field { path: at.path, pointer: at.pointer, other: choices[1].take() });
    }

    fn maybe(&mut self, at: At, choices: &str) {
        if self.rng.bool() {
            self.always(at, choices);
        }
    }

    fn map(&mut self, at: &At, keys: &[&str], choices: &str) {
        for key in keys {
            self.maybe(at.key(key), choices);
        }
    }

    /// Up to three items of a list that is keyed by name.
    fn named(&mut self, list: &At, least: usize, mut fill: impl FnMut(&mut Self, At)) {
        let mut names = ["one", "two", "three"];
        self.rng.shuffle(&mut names);
        for (index, name) in names.into_iter().take(self.rng.usize(least..=3)).enumerate() {
            let at = list.item(index, &format!("name={name}"));
            self.put(&at.key("name"), name.into());
            fill(self, at);
        }
    }

    fn container(&mut self, at: At) {
        self.always(at.key("image"), r#"["app", "app:1", "app:2"]"#);
        self.maybe(at.key("imagePullPolicy"), r#"["Always", "IfNotPresent", "Never"]"#);
        self.maybe(at.key("stdin"), FLAG);
        self.maybe(at.key("workingDir"), r#"["", "/srv"]"#);
        self.maybe(at.keys("resources.requests.cpu"), CPU);
        self.maybe(at.keys("resources.limits.memory"), MEMORY);
        self.maybe(at.keys("securityContext.runAsUser"), COUNT);
        self.maybe(at.keys("securityContext.readOnlyRootFilesystem"), FLAG);
        self.named(&at.key("env"), 0, |this, at| this.always(at.key("value"), TEXT));
        if self.rng.bool() {
            self.always(at.keys("readinessProbe.httpGet.port"), r#"[80, 8080, "http"]"#);
            self.maybe(at.keys("readinessProbe.initialDelaySeconds"), COUNT);
        }
    }

    fn workload(&mut self, spec: &At) {
        self.put(&spec.keys("selector.matchLabels.app"), "app".into());
        self.put(&spec.keys("template.metadata.labels.app"), "app".into());
        self.maybe(spec.key("minReadySeconds"), COUNT);
        self.maybe(spec.key("revisionHistoryLimit"), COUNT);
        self.map(&spec.keys("template.metadata.annotations"), &["note", "example.com/note"], TEXT);
        let pod = spec.keys("template.spec");
        self.maybe(pod.key("hostPID"), FLAG);
        self.maybe(pod.key("enableServiceLinks"), FLAG);
        self.maybe(pod.key("terminationGracePeriodSeconds"), COUNT);
        self.named(&pod.key("containers"), 1, Self::container);
        self.named(&pod.key("volumes"), 0, |this, at| this.always(at.keys("emptyDir.sizeLimit"), MEMORY));
    }

    fn service(&mut self, spec: &At) {
        self.maybe(spec.key("publishNotReadyAddresses"), FLAG);
        self.maybe(spec.key("internalTrafficPolicy"), r#"["Cluster", "Local"]"#);
        let ports = [(53, "TCP"), (53, "UDP"), (80, "TCP")].into_iter().take(self.rng.usize(1..=3));
        for (index, (port, protocol)) in ports.enumerate() {
            let at = spec.key("ports").item(index, &format!("port={port},protocol={protocol}"));
            self.put(&at, json!({"name": format!("port-{index}"), "port": port}));
            if protocol != "TCP" || self.rng.bool() {
                self.put(&at.key("protocol"), protocol.into());
            }
            self.maybe(at.key("targetPort"), r#"[53, 8080, "web"]"#);
        }
    }
}

pub const KINDS: [&str; 7] =
    ["Deployment", "DaemonSet", "StatefulSet", "Service", "ConfigMap", "Secret", "ResourceQuota"];

pub fn generate(rng: &mut Rng, kind: &str, name: &str) -> Generated {
    let manifest = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
    let mut builder = Builder { rng, out: Generated { manifest, fields: Vec::new() } };
    let (root, spec) = (At::default(), At::default().key("spec"));
    builder.map(&root.keys("metadata.labels"), &["tier", "app.kubernetes.io/name"], LABEL);
    builder.map(&root.keys("metadata.annotations"), &["note", "example.com/note"], TEXT);
    match kind {
        "Service" => builder.service(&spec),
        "ConfigMap" => builder.map(&root.key("data"), &["cpu", "limits", "app.conf"], TEXT),
        "Secret" => {
            builder.map(&root.key("stringData"), &["password", "tls.key"], TEXT);
            for field in &mut builder.out.fields {
                field.path = field.path.replace(".stringData", ".data");
            }
        }
        "ResourceQuota" => {
            builder.always(spec.keys("hard.cpu"), CPU);
            builder.maybe(spec.key("hard").key("requests.memory"), MEMORY);
        }
        _ => {
            builder.put(&root.key("apiVersion"), "apps/v1".into());
            builder.workload(&spec);
            if kind == "StatefulSet" {
                // Kubernetes 1.31 requires it.
                builder.put(&spec.key("serviceName"), "app".into());
            }
        }
    }
    builder.out
}
