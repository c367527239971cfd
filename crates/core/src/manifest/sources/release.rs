//! What Helm 3 and Helm 4 store: for each revision of a release a *record*, which is a Secret or a ConfigMap.
//!
//! Its key `release` is base64 of gzip of JSON, and the labels repeat the name, the revision and the status.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;

use super::error::SourceError;
use crate::manifest::{
    Document,
    flatten::flatten,
    read::{self, Budget},
};

/// A superseded revision says nothing of the present.
pub const SELECTOR: &str = "owner=helm,status!=superseded";
const DEPLOYED: &str = "deployed";

#[derive(Clone)]
pub struct Record {
    pub namespace: String,
    /// Of the release.
    pub name: String,
    pub revision: u64,
    pub status: String,
    /// As the API server gives it, so for a Secret in base64 once more. Only a deployed revision's is kept.
    payload: String,
    is_secret: bool,
}

/// The two records of a release that matter.
#[derive(Default)]
pub struct History {
    pub newest: Option<Record>,
    deployed: Option<Record>,
}

impl Record {
    /// `None` for an object that only shares Helm's label.
    pub fn of(object: &Value) -> Option<Self> {
        let label = |name: &str| object["metadata"]["labels"][name].as_str();
        let status = label("status")?;
        let payload = object["data"]["release"].as_str().filter(|_| status == DEPLOYED);
        object["metadata"]["name"].as_str().filter(|name| name.starts_with("sh.helm.release.v1."))?;
        Some(Self {
            namespace: object["metadata"]["namespace"].as_str()?.to_owned(),
            name: label("name")?.to_owned(),
            revision: label("version")?.parse().ok()?,
            status: status.to_owned(),
            payload: payload.unwrap_or_default().to_owned(),
            is_secret: object["kind"] == "Secret",
        })
    }

    /// The manifests as Helm sent them. It keeps hooks and a chart's `crds/` elsewhere, so they are not among them.
    pub fn documents(&self, bytes_left: &mut usize, budget: &mut Budget) -> Result<Vec<Document>, SourceError> {
        #[derive(Deserialize)]
        struct Release {
            #[serde(default)]
            manifest: String,
            #[serde(rename = "name")]
            _name: String,
        }
        let label = format!("revision {} of the Helm release {}", self.revision, self.name);
        let damaged = |why| SourceError::Damaged(label.clone(), why);
        let decode = |text: &[u8]| BASE64_STANDARD.decode(text).map_err(|_| damaged("it is not valid base64"));
        let mut packed = decode(self.payload.as_bytes())?;
        if self.is_secret {
            packed = decode(&packed)?;
        }
        let mut json = Vec::new();
        GzDecoder::new(&packed[..])
            .take(*bytes_left as u64 + 1)
            .read_to_end(&mut json)
            .map_err(|_| damaged("its gzip data is cut short or corrupt"))?;
        *bytes_left = bytes_left.checked_sub(json.len()).ok_or_else(|| SourceError::TooLarge(label.clone()))?;
        let release: Release = serde_json::from_slice(&json).map_err(|_| damaged("it holds no release"))?;
        let mut documents = flatten(read::documents_within(release.manifest.as_bytes(), &label, budget)?).documents;
        documents.iter_mut().for_each(|document| self.finish(&mut document.value));
        Ok(documents)
    }

    /// Helm overwrites its three marks on the way to the server, whatever the chart makes of them.
    fn finish(&self, manifest: &mut Value) {
        for (pointer, value) in [
            ("/metadata/labels/app.kubernetes.io~1managed-by", "Helm"),
            ("/metadata/annotations/meta.helm.sh~1release-name", &self.name),
            ("/metadata/annotations/meta.helm.sh~1release-namespace", &self.namespace),
        ] {
            manifest.pointer_mut(pointer).into_iter().for_each(|declared| *declared = value.into());
        }
        if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut)
            && metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "")
        {
            metadata.insert("namespace".to_owned(), self.namespace.as_str().into());
        }
    }
}

impl History {
    pub fn add(&mut self, record: Record) {
        let is_newer = |known: &Option<Record>| known.as_ref().is_none_or(|known| known.revision < record.revision);
        if is_newer(&self.newest) {
            self.newest = Some(Record { payload: String::new(), ..record.clone() });
        }
        if record.status == DEPLOYED && is_newer(&self.deployed) {
            self.deployed = Some(record);
        }
    }

    /// The revision that the cluster should match. After a failed upgrade that is the one before it.
    pub fn deployed(&self, name: &str) -> Result<&Record, SourceError> {
        let label = format!("the Helm release {name}");
        let Some(Record { revision, status, .. }) = &self.newest else { return Err(SourceError::Missing(label)) };
        let state = format!("revision {revision} is {status}");
        if status.starts_with("pending") || status == "uninstalling" {
            return Err(SourceError::UnderWay(label, state));
        }
        // An uninstall marks only the newest record, so an earlier one may still say that it is deployed.
        self.deployed.as_ref().filter(|_| status != "uninstalled").ok_or(SourceError::NotDeployed(label, state))
    }
}

impl FromIterator<Record> for History {
    fn from_iter<T: IntoIterator<Item = Record>>(records: T) -> Self {
        let mut history = Self::default();
        records.into_iter().for_each(|record| history.add(record));
        history
    }
}
