//! Reads what Helm 3 and Helm 4 store. Each revision of a release has a *record*, which is a Secret or a ConfigMap.
//!
//! Its key `release` is base64 of gzip of JSON, and the labels repeat the name, the revision and the status.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::{error::SourceError, gzip};
use crate::manifest::{
    Document,
    flatten::flatten_documents,
    read::{self, ParseBudget},
};

/// The label selector for Helm's records. It leaves out superseded revisions, which say nothing of the present.
pub const RELEASE_RECORD_SELECTOR: &str = "owner=helm,status!=superseded";
const DEPLOYED: &str = "deployed";

/// One revision of a Helm release.
#[derive(Clone)]
pub struct ReleaseRecord {
    pub namespace: String,
    /// The name of the release, not of the Secret or ConfigMap.
    pub name: String,
    pub revision: u64,
    pub status: String,
    /// The `release` key as the API server gives it, so for a Secret in base64 once more. It is kept only for a
    /// deployed revision.
    payload: String,
    is_secret: bool,
}

pub struct ReleaseContent {
    pub documents: Vec<Document>,
    /// The values that Helm was given.
    pub values: Value,
    pub chart_version: String,
}

/// The two records of a release that matter: the newest, and the newest that is deployed.
#[derive(Default)]
pub struct ReleaseHistory {
    pub newest: Option<ReleaseRecord>,
    deployed: Option<ReleaseRecord>,
}

impl ReleaseRecord {
    /// Returns `None` for an object that has Helm's label but is not one of its records.
    pub fn from_object(object: &Value) -> Option<Self> {
        let label = |name: &str| object["metadata"]["labels"][name].as_str();
        let status = label("status")?;
        if !object["metadata"]["name"].as_str()?.starts_with("sh.helm.release.v1.") {
            return None;
        }
        let payload = if status == DEPLOYED { object["data"]["release"].as_str() } else { None };
        Some(Self {
            namespace: object["metadata"]["namespace"].as_str()?.to_owned(),
            name: label("name")?.to_owned(),
            revision: label("version")?.parse().ok()?,
            status: status.to_owned(),
            payload: payload.unwrap_or_default().to_owned(),
            is_secret: object["kind"] == "Secret",
        })
    }

    /// Returns the manifests as Helm sent them. Helm keeps hooks and a chart's `crds/` elsewhere, so they are not among
    /// them.
    pub fn documents(&self, bytes_left: &mut usize, budget: &mut ParseBudget) -> Result<Vec<Document>, SourceError> {
        Ok(self.content(bytes_left, budget)?.documents)
    }

    pub fn content(&self, bytes_left: &mut usize, budget: &mut ParseBudget) -> Result<ReleaseContent, SourceError> {
        #[derive(Deserialize)]
        struct Release {
            #[serde(default)]
            manifest: String,
            config: Option<serde_json::Map<String, Value>>,
            #[serde(default)]
            chart: Option<Chart>,
            /// This is required only so that other JSON does not pass for a release without manifests.
            #[serde(rename = "name")]
            _name: String,
        }
        #[derive(Deserialize)]
        struct Chart {
            #[serde(default)]
            metadata: Value,
        }
        let label = format!("revision {} of the Helm release {}", self.revision, self.name);
        let damaged = |reason| SourceError::Damaged(label.clone(), reason);
        let decode = |text: &[u8]| BASE64_STANDARD.decode(text).map_err(|_| damaged("it is not valid base64"));
        let mut compressed = decode(self.payload.as_bytes())?;
        if self.is_secret {
            compressed = decode(&compressed)?;
        }
        let json = gzip::decompress(GzDecoder::new(&compressed[..]), &label, *bytes_left)?;
        *bytes_left = bytes_left.checked_sub(json.len()).ok_or_else(|| SourceError::TooLarge(label.clone()))?;
        let release: Release = serde_json::from_slice(&json).map_err(|_| damaged("it holds no release"))?;
        let mut documents =
            flatten_documents(read::documents_within(release.manifest.as_bytes(), &label, budget)?).documents;
        for document in &mut documents {
            self.add_helm_metadata(&mut document.value);
        }
        let version = release.chart.as_ref().and_then(|chart| chart.metadata["version"].as_str());
        let chart_version = version.unwrap_or_default().to_owned();
        Ok(ReleaseContent { documents, values: release.config.unwrap_or_default().into(), chart_version })
    }

    /// Does what Helm does on the way to the server: it overwrites its label and two annotations where the chart
    /// declares them, and fills in the release's namespace.
    fn add_helm_metadata(&self, manifest: &mut Value) {
        for (pointer, value) in [
            ("/metadata/labels/app.kubernetes.io~1managed-by", "Helm"),
            ("/metadata/annotations/meta.helm.sh~1release-name", &self.name),
            ("/metadata/annotations/meta.helm.sh~1release-namespace", &self.namespace),
        ] {
            if let Some(declared) = manifest.pointer_mut(pointer) {
                *declared = value.into();
            }
        }
        if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut)
            && metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "")
        {
            metadata.insert("namespace".to_owned(), self.namespace.as_str().into());
        }
    }
}

impl ReleaseHistory {
    /// Takes note of a record. Records may come in any order.
    pub fn add(&mut self, record: ReleaseRecord) {
        let is_newer =
            |current: &Option<ReleaseRecord>| current.as_ref().is_none_or(|current| current.revision < record.revision);
        if is_newer(&self.newest) {
            self.newest = Some(ReleaseRecord { payload: String::new(), ..record.clone() });
        }
        if record.status == DEPLOYED && is_newer(&self.deployed) {
            self.deployed = Some(record);
        }
    }

    /// Returns the revision that the cluster should match. After a failed upgrade, that is the one before the upgrade.
    pub fn deployed(&self, name: &str) -> Result<&ReleaseRecord, SourceError> {
        let label = format!("the Helm release {name}");
        let Some(ReleaseRecord { revision, status, .. }) = &self.newest else {
            return Err(SourceError::Missing(label));
        };
        let state = format!("revision {revision} is {status}");
        if status.starts_with("pending") || status == "uninstalling" {
            return Err(SourceError::HelmOperationInProgress(label, state));
        }
        match &self.deployed {
            // An uninstall marks only the newest record, so an earlier one may still say that it is deployed.
            Some(deployed) if status != "uninstalled" => Ok(deployed),
            _ => Err(SourceError::NotDeployed(label, state)),
        }
    }
}

impl FromIterator<ReleaseRecord> for ReleaseHistory {
    fn from_iter<T: IntoIterator<Item = ReleaseRecord>>(records: T) -> Self {
        let mut history = Self::default();
        for record in records {
            history.add(record);
        }
        history
    }
}
