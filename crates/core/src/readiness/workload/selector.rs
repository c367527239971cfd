//! The label selector by which a workload's pods and revisions are listed.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_core::Selector;
use serde::Deserialize;
use serde_json::Value;

/// Returns a workload's label selector. One that does not parse is an error, since an empty one would select everything.
pub fn pod_selector(workload: &Value) -> Result<String, &'static str> {
    let labels = LabelSelector::deserialize(&workload["spec"]["selector"]).ok();
    let selector = labels.and_then(|labels| Selector::try_from(labels).ok());
    Ok(selector.ok_or("the workload's spec.selector is not a valid label selector")?.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_that_does_not_parse_is_an_error_and_does_not_select_everything() {
        let parse = |labels: Value| pod_selector(&json!({"spec": {"selector": labels}}));
        assert_eq!(parse(json!({"matchLabels": {"app": "web"}})).unwrap(), "app=web");
        assert!(parse(json!({"matchExpressions": [{"key": "app", "operator": "Near"}]})).is_err());
        assert!(parse(json!("app=web")).is_err());
        assert!(parse(Value::Null).is_err());
    }
}
