//! What the fault tests take for granted of the proxy.

use serde_json::{Value, json};
use testbed::{Client, Fault, JSON, Proxy};

use super::CLUSTER;

fn start(namespace: &str) -> (Proxy, Client, String) {
    CLUSTER.namespace(namespace);
    let proxy = Proxy::start(&CLUSTER);
    let client = Client::new(&proxy.url(), &CLUSTER.certificate().pem, CLUSTER.admin_token());
    (proxy, client, format!("/api/v1/namespaces/{namespace}/configmaps"))
}

#[test]
fn only_a_write_whose_reply_is_lost_reaches_the_server() {
    let (proxy, client, path) = start("proxy-writes");
    for (name, fault, code, stored) in [
        ("passed", None, Some(201), true),
        ("throttled", Some(Fault::Throttle { seconds: 1 }), Some(429), false),
        ("failed", Some(Fault::ServerError), Some(500), false),
        ("reset", Some(Fault::Reset), None, false),
        ("lost", Some(Fault::ResetAfterwards), None, true),
    ] {
        proxy.inject(move |_| fault);
        let reply = client.try_call("POST", &path, JSON, &json!({"metadata": {"name": name}}));
        assert_eq!(reply.ok().map(|reply| reply.code), code, "{name}");
        assert_eq!(CLUSTER.get(&format!("{path}/{name}")).ok(), stored, "{name}");
    }
}

#[test]
fn an_expired_watch_ends_as_the_server_would_end_it() {
    let (proxy, client, path) = start("proxy-expiry");
    let outline = |client: &Client, path: &str| -> Vec<Value> {
        let events = client.watch(&format!("{path}?watch=true&resourceVersion=1&timeoutSeconds=30")).unwrap();
        events
            .map(|it| json!([it["type"], it["object"]["kind"], it["object"]["code"], it["object"]["reason"]]))
            .collect()
    };
    // The server's history of a custom resource begins with its CRD, long after version 1.
    let real = outline(&CLUSTER, "/apis/desiredconfig.dev/v1/desiredconfigs");
    assert_eq!(real, [json!(["ERROR", "Status", 410, "Expired"])]);
    proxy.expire_watches();
    assert_eq!(outline(&client, &path), real);
}
