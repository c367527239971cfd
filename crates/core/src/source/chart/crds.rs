//! The CRDs from a chart's `crds/` folder.

use crate::{
    api::{Json, names},
    manifest::{CompactDocument, Document},
};

pub struct ChartCrds {
    pub manifests: Vec<CompactDocument>,
    /// What they add to the cluster's APIs, such as `example.com/v1` and `example.com/v1/Widget`.
    pub api_names: Vec<String>,
}

impl ChartCrds {
    /// Marks each CRD as one that other releases may bring too.
    pub fn new(mut manifests: Vec<CompactDocument>) -> Self {
        let mut api_names = Vec::new();
        for manifest in &mut manifests {
            let mut crd = Document::from(manifest.clone()).value;
            let metadata = &crd["metadata"];
            let has_room =
                metadata.is_object() && (metadata["annotations"].is_object() || metadata["annotations"].is_null());
            if crd["kind"] != "CustomResourceDefinition" || !has_room {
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
        }
        Self { manifests, api_names }
    }
}

/// Leaves out each CRD from a `crds/` folder that the manifests have in another way, or have had before it.
pub fn drop_repeated_crds(manifests: &mut Vec<CompactDocument>) {
    #[derive(serde::Deserialize)]
    struct Head {
        kind: String,
        metadata: serde_json::Value,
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
