//! The cluster addresses and node ports of a Service. Only one Service can hold each of them at a time.

use serde_json::Value;

/// Returns the Service's addresses and node ports as text, such as `10.96.0.10` or `30080`.
pub fn held_by(service: &Value) -> Vec<String> {
    let spec = &service["spec"];
    let list = |name: &str| spec[name].as_array().into_iter().flatten();
    let addresses = list("clusterIPs").chain([&spec["clusterIP"]]).filter_map(Value::as_str);
    let ports =
        list("ports").map(|port| &port["nodePort"]).chain([&spec["healthCheckNodePort"]]).filter_map(Value::as_u64);
    let addresses = addresses.filter(|address| *address != "None").map(str::to_owned);
    addresses.chain(ports.filter(|port| *port != 0).map(|port| port.to_string())).collect()
}

/// Returns a Service's manifest without its addresses and node ports, and any other manifest as it is. The server
/// allocates those before it validates, so only a dry run without them shows what else is wrong.
pub fn without_addresses(mut manifest: Value) -> Value {
    if manifest["apiVersion"] == "v1"
        && manifest["kind"] == "Service"
        && let Some(spec) = manifest.get_mut("spec").and_then(Value::as_object_mut)
    {
        let is_headless = spec.get("clusterIP").is_some_and(|address| address == "None");
        if !is_headless {
            spec.retain(|name, _| !name.starts_with("clusterIP"));
        }
        spec.remove("healthCheckNodePort");
        let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
        for port in ports.filter_map(Value::as_object_mut) {
            port.remove("nodePort");
        }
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
        assert_eq!(without_addresses(fixed), service(json!({"ports": [{"port": 80}, {"port": 81}]})));
        let headless = service(json!({"clusterIP": "None"}));
        assert!(held_by(&headless).is_empty());
        assert_eq!(without_addresses(headless.clone()), headless);
    }
}
