//! Recognises Flux's multi-tenancy lockdown, under which an object with no `serviceAccountName` has next to no rights.

use serde_json::Value;

use crate::manifest::CompactDocument;

const FLAG: &str = "--default-service-account=";

/// Returns the account that such objects act as, if this manifest of one of Flux's controllers or of its operator sets one.
pub fn default_service_account(document: &CompactDocument) -> Option<String> {
    if ![FLAG, "\"FluxInstance\""].iter().any(|sign| document.json.text().contains(sign)) {
        return None;
    }
    let manifest = document.json.parse().ok()?;
    let account = match manifest["kind"].as_str()? {
        "FluxInstance" if manifest["spec"]["cluster"]["multitenant"] == true => {
            manifest["spec"]["cluster"]["tenantDefaultServiceAccount"].as_str().unwrap_or("default")
        }
        "Deployment"
            if ["kustomize-controller", "helm-controller"].contains(&manifest["metadata"]["name"].as_str()?) =>
        {
            let arguments = manifest["spec"]["template"]["spec"]["containers"][0]["args"].as_array()?;
            arguments.iter().filter_map(Value::as_str).rev().find_map(|argument| argument.strip_prefix(FLAG))?
        }
        _ => return None,
    };
    (!account.is_empty()).then(|| account.to_owned())
}
