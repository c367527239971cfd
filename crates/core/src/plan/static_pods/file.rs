//! The text of a static pod's file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::board::StaticPodKey;
use crate::manifest::{read, yaml};

/// A file in the kubelet's folder, and the pod in it. The agent stores this.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct PodFile {
    /// The file's name within the folder.
    pub name: String,
    pub text: String,
    pub pod: Value,
}

impl PodFile {
    /// Parses a file that has exactly one Pod. An error names the file, and quotes none of its text.
    pub fn parse(name: &str, text: String) -> Result<Self, String> {
        let mut documents = read::documents(text.as_bytes(), name).map_err(|error| error.to_string())?;
        if documents.len() > 1 {
            return Err(format!("{name}: it has more than one document"));
        }
        match documents.pop().map(|document| document.value) {
            Some(pod) if pod["apiVersion"] == "v1" && pod["kind"] == "Pod" => {
                Ok(Self { name: name.to_owned(), text, pod })
            }
            _ => Err(format!("{name}: it is no Pod")),
        }
    }

    /// Returns whether the file has this pod. The kubelet puts a pod that names no namespace into `default`.
    pub fn has_pod(&self, key: &StaticPodKey) -> bool {
        let namespace = self.pod["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        self.pod["metadata"]["name"] == key.name && namespace.unwrap_or("default") == key.namespace
    }

    /// Returns the same file with another pod in it. A JSON file stays JSON, and the line endings stay as they are.
    pub(super) fn with_pod(&self, pod: Value) -> Self {
        let is_json = self.text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let mut text = if is_json { format!("{pod:#}\n") } else { yaml::to_string(&pod) };
        if self.text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        Self { name: self.name.clone(), text, pod }
    }
}
