//! The CRDs from a chart's `crds/` folder.

use serde_json::Value;

use crate::{
    api::{Json, names},
    manifest::{CompactDocument, Document},
    model::live::annotation,
};

pub struct ChartCrds {
    pub manifests: Vec<CompactDocument>,
    /// What they add to the cluster's APIs, such as `example.com/v1` and `example.com/v1/Widget`.
    pub api_names: Vec<String>,
    names: Vec<Value>,
}

impl ChartCrds {
    /// Marks each CRD as one that other releases may bring too.
    pub fn new(mut manifests: Vec<CompactDocument>) -> Self {
        let (mut api_names, mut crd_names) = (Vec::new(), Vec::new());
        for manifest in &mut manifests {
            let mut crd = Document::from(manifest.clone()).value;
            if !can_be_marked(&crd) {
                continue;
            }
            let spec = &crd["spec"];
            for version in spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true)
            {
                if let (Some(group), Some(version), Some(kind)) =
                    (spec["group"].as_str(), version["name"].as_str(), spec["names"]["kind"].as_str())
                {
                    api_names.extend([format!("{group}/{version}"), format!("{group}/{version}/{kind}")]);
                }
            }
            crd["metadata"]["annotations"][names::CHART_CRD] = "true".into();
            manifest.json = Json::from(&crd);
            crd_names.push(crd["metadata"]["name"].take());
        }
        Self { manifests, api_names, names: crd_names }
    }

    /// Marks the CRDs again after a post-render, since a patch may have replaced all their annotations.
    pub fn restore_marks(&self, post_rendered: &mut [CompactDocument]) {
        let mut unseen: Vec<_> = self.names.iter().collect();
        for manifest in post_rendered.iter_mut().filter(|it| it.json.text().contains("CustomResourceDefinition")) {
            if unseen.is_empty() {
                return;
            }
            let mut crd = Document::from(manifest.clone()).value;
            // They come before those of the templates, which may have the same names.
            let position = unseen.iter().position(|name| **name == crd["metadata"]["name"]);
            let Some(position) = position.filter(|_| can_be_marked(&crd)) else { continue };
            unseen.swap_remove(position);
            crd["metadata"]["annotations"][names::CHART_CRD] = "true".into();
            manifest.json = Json::from(&crd);
        }
    }
}

fn can_be_marked(manifest: &Value) -> bool {
    let metadata = &manifest["metadata"];
    let has_room = metadata.is_object() && (metadata["annotations"].is_object() || metadata["annotations"].is_null());
    manifest["kind"] == "CustomResourceDefinition" && has_room
}

pub(super) fn is_from_crds_folder(manifest: &Value) -> bool {
    annotation(manifest, names::CHART_CRD).is_some()
}

/// Leaves out each CRD from a `crds/` folder that the manifests have in another way, or have had before it.
pub fn drop_repeated_crds(manifests: &mut Vec<CompactDocument>) {
    #[derive(serde::Deserialize)]
    struct Head {
        kind: String,
        metadata: Value,
    }
    // What does not parse as a manifest stays, and is refused later.
    let read = |manifest: &CompactDocument| {
        let head = serde_json::from_str::<Head>(manifest.json.text())
            .ok()
            .filter(|head| head.kind == "CustomResourceDefinition")?;
        Some((head.metadata["name"].as_str()?.to_owned(), head.metadata["annotations"][names::CHART_CRD] == "true"))
    };
    if !manifests.iter().any(|manifest| manifest.json.text().contains(names::CHART_CRD)) {
        return;
    }
    let crds: Vec<_> = manifests.iter().map(read).collect();
    let ordinary = crds.iter().flatten().filter(|(_, is_from_folder)| !is_from_folder);
    let mut seen: std::collections::HashSet<_> = ordinary.map(|(name, _)| name).collect();
    let mut crds = crds.iter();
    manifests.retain(|_| match crds.next() {
        Some(Some((name, true))) => seen.insert(name),
        _ => true,
    });
}
