//! Why the operator has its own watch on objects and its own sender of Events, where it uses kube-runtime otherwise.
//! If kube-runtime comes to do these things, the first test fails, and the own code can go.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::runtime::watcher;
use serde_json::json;
use testbed::{Config, Fault, Proxy, eventually, items, text};

use super::CLUSTER;
use crate::bare;
use crate::objects::config_map;
use crate::person::{edit, wait_value};

#[tokio::test(flavor = "multi_thread")]
async fn kube_runtime_hides_a_silent_watch_and_the_note_of_a_second_event() {
    let (namespace, proxy) = ("kube-runtime", Proxy::start(&CLUSTER));
    CLUSTER.namespace(namespace);
    let file =
        Kubeconfig::read_from(CLUSTER.write_kubeconfig(namespace, &proxy.url(), CLUSTER.admin_token(), namespace));
    let mut settings =
        kube::Config::from_custom_kubeconfig(file.unwrap(), &KubeConfigOptions::default()).await.unwrap();
    settings.proxy_url = None;
    let client = kube::Client::try_from(settings).unwrap();

    // A cache behind it would go on saying that the object is there. `faults::watches` has the operator notice.
    proxy.inject(|call| (call.verb == "watch").then_some(Fault::Silence));
    let maps = kube::Api::<ConfigMap>::default_namespaced(client.clone());
    let mut events = watcher(maps, watcher::Config::default().timeout(1)).boxed();
    while !matches!(events.next().await, Some(Ok(watcher::Event::InitDone))) {}
    CLUSTER.post(&format!("/api/v1/namespaces/{namespace}/configmaps"), &config_map("unseen", "1")).success();
    while proxy.calls().iter().filter(|call| call.verb == "watch").count() < 2 {
        let told = tokio::time::timeout(Duration::from_millis(250), events.next()).await;
        assert!(told.is_err(), "it tells of the silence: {told:?}");
    }

    let recorder = Recorder::new(client, "test".into());
    let about = ObjectReference { namespace: Some(namespace.into()), name: Some("a".into()), ..Default::default() };
    for note in ["first", "second"] {
        let (reason, action) = ("DriftCorrected".into(), "Reconcile".into());
        let event = Event { type_: EventType::Warning, reason, action, note: Some(note.into()), secondary: None };
        recorder.publish(&event, &about).await.unwrap();
    }
    let stored = CLUSTER.get(&format!("/apis/events.k8s.io/v1/namespaces/{namespace}/events")).success();
    assert_eq!(items(&stored["items"]).iter().map(|event| text(&event["note"])).collect::<Vec<_>>(), ["first"]);
}

#[test]
fn each_correction_has_its_own_event_also_for_a_config_with_the_longest_name() {
    let config = Config::new(bare(), "own-events", &"n".repeat(253));
    config.set(json!({"resources": [config_map("a", "1"), config_map("b", "1")]})).wait_for("Ready");
    for name in ["a", "b"] {
        edit(&config, name, "2");
        wait_value(&config, name, "1");
        let is_about =
            |event: &serde_json::Value| text(&event["note"]).starts_with(&format!("ConfigMap own-events/{name}:"));
        eventually("its Event", || {
            config.events().iter().any(|event| event["reason"] == "DriftCorrected" && is_about(event))
        });
    }
}
