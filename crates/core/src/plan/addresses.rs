//! What only one Service can hold at a time: a cluster address, or a node port.

use serde_json::Value;

/// Each as text, such as `10.96.0.10` or `30080`.
pub fn held_by(service: &Value) -> Vec<String> {
    let spec = &service["spec"];
    let list = |name: &str| spec[name].as_array().into_iter().flatten();
    let addresses = list("clusterIPs").chain([&spec["clusterIP"]]).filter_map(Value::as_str);
    let ports =
        list("ports").map(|port| &port["nodePort"]).chain([&spec["healthCheckNodePort"]]).filter_map(Value::as_u64);
    let addresses = addresses.filter(|address| *address != "None").map(str::to_owned);
    addresses.chain(ports.filter(|port| *port != 0).map(|port| port.to_string())).collect()
}

/// The manifest, leaving them to the server. That allocates before it validates, so only this shows what else is wrong.
pub fn without(mut manifest: Value) -> Value {
    if manifest["apiVersion"] == "v1"
        && manifest["kind"] == "Service"
        && let Some(spec) = manifest.get_mut("spec").and_then(Value::as_object_mut)
    {
        let is_headless = spec.get("clusterIP").is_some_and(|address| address == "None");
        spec.retain(|name, _| name != "healthCheckNodePort" && (is_headless || !name.starts_with("clusterIP")));
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        ports.filter_map(Value::as_object_mut).for_each(|port| drop(port.remove("nodePort")));
    }
    manifest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_service_holds_its_addresses_and_node_ports_and_a_headless_one_nothing() {
        let service = |spec| json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
        let fixed = service(json!({"clusterIP": "10.0.0.7", "ports": [{"port": 80, "nodePort": 30080}, {"port": 81}]}));
        assert_eq!(held_by(&fixed), ["10.0.0.7", "30080"]);
        assert_eq!(without(fixed), service(json!({"ports": [{"port": 80}, {"port": 81}]})));
        let headless = service(json!({"clusterIP": "None"}));
        assert_eq!((held_by(&headless).len(), without(headless.clone())), (0, headless));
    }
}
