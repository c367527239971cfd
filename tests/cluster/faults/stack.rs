//! What one config declares, and random edits to it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fastrand::Rng;
use serde_json::{Value, json};

/// The kinds that stacks are made of, with their plurals.
pub const KINDS: [(&str, &str); 2] = [("ConfigMap", "configmaps"), ("Secret", "secrets")];

/// A name is never used twice, so one that was dropped stays dropped.
#[derive(Clone, Debug)]
pub struct Object {
    pub name: String,
    kind: (&'static str, &'static str),
    revision: u32,
    wave: u8,
}

impl Object {
    /// Such as `secrets/web-3`.
    pub fn id(&self) -> String {
        format!("{}/{}", self.kind.1, self.name)
    }

    pub fn plural(&self) -> &'static str {
        self.kind.1
    }

    /// Base64, so that it suits both kinds.
    pub fn data(&self) -> Value {
        json!({"value": BASE64_STANDARD.encode(format!("revision {}", self.revision))})
    }

    pub fn manifest(&self) -> Value {
        let metadata = json!({"name": self.name, "annotations": {"desiredconfig.dev/wave": self.wave.to_string()}});
        json!({"apiVersion": "v1", "kind": self.kind.0, "metadata": metadata, "data": self.data()})
    }
}

pub struct Stack {
    pub name: String,
    pub objects: Vec<Object>,
    /// Exists before the config does, so it must outlive it.
    pub adopted: Object,
    made: usize,
}

impl Stack {
    /// Besides the adopted one, it always has this many objects.
    pub const SIZE: usize = 4;
    /// Each edit drops this many, and adds as many.
    pub const TURNOVER: usize = 2;

    pub fn new(name: String, random: &mut Rng) -> Self {
        let adopted = Object { name: format!("{name}-adopted"), kind: KINDS[0], revision: 0, wave: 0 };
        let mut stack = Self { name, objects: Vec::new(), adopted, made: 0 };
        stack.fill(random);
        stack
    }

    /// Drops the last objects, changes the first and appends new ones; returns those dropped.
    pub fn turn_over(&mut self, random: &mut Rng) -> Vec<Object> {
        let dropped = self.objects.split_off(Self::SIZE - Self::TURNOVER);
        self.revise(0);
        self.fill(random);
        dropped
    }

    pub fn revise(&mut self, index: usize) {
        self.objects[index].revision += 1;
    }

    pub fn declared(&self) -> Vec<Object> {
        self.objects.iter().chain([&self.adopted]).cloned().collect()
    }

    fn fill(&mut self, random: &mut Rng) {
        while self.objects.len() < Self::SIZE {
            let (name, kind) = (format!("{}-{}", self.name, self.made), KINDS[self.made % KINDS.len()]);
            self.objects.push(Object { name, kind, revision: 0, wave: random.u8(0..2) });
            self.made += 1;
        }
    }
}
