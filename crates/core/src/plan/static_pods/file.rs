//! The text of a static pod's file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::board::Place;
use crate::manifest::{read, yaml};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct File {
    /// Within the kubelet's folder.
    pub name: String,
    pub text: String,
    pub pod: Value,
}

impl File {
    /// An error names the file, and quotes none of it.
    pub fn parse(name: &str, text: String) -> Result<Self, String> {
        let mut documents = read::documents(text.as_bytes(), name).map_err(|error| error.to_string())?;
        match documents.pop().map(|document| document.value) {
            _ if !documents.is_empty() => Err(format!("{name}: it has more than one document")),
            Some(pod) if pod["apiVersion"] == "v1" && pod["kind"] == "Pod" => {
                Ok(Self { name: name.to_owned(), text, pod })
            }
            _ => Err(format!("{name}: it is no Pod")),
        }
    }

    /// The kubelet puts a pod that names no namespace into `default`.
    pub fn is_of(&self, place: &Place) -> bool {
        let namespace = self.pod["metadata"]["namespace"].as_str().filter(|name| !name.is_empty());
        self.pod["metadata"]["name"] == place.name && namespace.unwrap_or("default") == place.namespace
    }

    /// The same file with another pod. JSON stays JSON, and the line ends stay.
    pub(super) fn with(&self, pod: Value) -> Self {
        let is_json = self.text.trim_start_matches('\u{feff}').trim_start().starts_with('{');
        let text = if is_json { format!("{pod:#}\n") } else { yaml::to_string(&pod) };
        let text = if self.text.contains("\r\n") { text.replace('\n', "\r\n") } else { text };
        Self { name: self.name.clone(), text, pod }
    }
}
