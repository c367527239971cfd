use std::{collections::VecDeque, sync::atomic::AtomicU32};

use serde_json::{Value, json};

use super::*;
use crate::cluster::Cluster;

const API_VERSION: &str = "example.com/v1";

fn widgets() -> Arc<Resource> {
    Resource::known(API_VERSION, "Widget", "widgets", true)
}

/// Connects to a server that gives these replies in order, and expects no further request.
async fn replying(replies: &[(u16, Value)]) -> Arc<Cluster> {
    let replies = Mutex::new(VecDeque::from(replies.to_vec()));
    Cluster::mock(move |_| replies.lock().pop_front().unwrap()).await
}

#[tokio::test]
async fn a_kind_is_not_served_only_if_the_api_server_says_so() {
    let failure = |code| (code, Value::Null);
    let resources = |kind| {
        let resource = json!({"name": "widgets", "kind": kind, "namespaced": true, "verbs": ["get"]});
        (200, json!({"groupVersion": API_VERSION, "resources": [resource]}))
    };
    let no_groups = (200, json!({"groups": []}));
    let listed = (200, json!({"groups": [{"name": "example.com", "versions": [{"groupVersion": API_VERSION}]}]}));
    for (api_version, replies, expected) in [
        (API_VERSION, vec![resources("Widget")], "served"),
        (API_VERSION, vec![resources("Gadget")], "not served"),
        (API_VERSION, vec![failure(404), no_groups], "not served"),
        (API_VERSION, vec![failure(404), listed.clone(), failure(404)], "not served"),
        (API_VERSION, vec![failure(404), listed.clone(), resources("Widget")], "served"),
        (API_VERSION, vec![failure(404), listed, failure(503)], "unavailable"),
        (API_VERSION, vec![failure(404), failure(404)], "unavailable"),
        (API_VERSION, vec![failure(404), (200, json!({}))], "unavailable"),
        (API_VERSION, vec![failure(401)], "unavailable"),
        (API_VERSION, vec![failure(403)], "unavailable"),
        (API_VERSION, vec![failure(500)], "unavailable"),
        (API_VERSION, vec![(200, json!({}))], "unavailable"),
        ("v1", vec![failure(404)], "unavailable"),
    ] {
        let answer = match replying(&replies).await.catalog.resolve(api_version, "Widget").await {
            Ok(_) => "served",
            Err(ResolveError::NotServed { .. }) => "not served",
            Err(ResolveError::Unavailable { .. }) => "unavailable",
        };
        assert_eq!(answer, expected, "{api_version}: {replies:?}");
    }
}

#[tokio::test]
async fn a_failure_to_list_the_other_versions_does_not_mean_that_there_are_none() {
    for code in [403, 404, 500] {
        let cluster = replying(&[(200, json!({"groupVersion": API_VERSION})), (code, Value::Null)]).await;
        let answer = cluster.catalog.resolve_in_any_version(API_VERSION, "Widget").await;
        assert!(matches!(answer, Err(ResolveError::Unavailable { .. })), "{code}: {answer:?}");
    }
}

#[tokio::test]
async fn a_failure_to_read_the_columns_does_not_mean_that_no_ready_condition_is_expected() {
    let table = json!({"columnDefinitions": [{"description": ".status.conditions[?(@.type=='Ready')].status"}]});
    for (reply, expected) in [((200, table), Some(true)), ((403, Value::Null), Some(false)), ((500, Value::Null), None)]
    {
        let cluster = replying(&[(403, Value::Null), (404, Value::Null), reply]).await;
        let info = cluster.catalog.kind_info(&widgets()).await;
        assert_eq!(info.ok().map(|info| info.expected_status.prints_ready_condition), expected);
    }
}

#[tokio::test]
async fn a_crd_that_no_watch_covers_is_read_again_and_its_schema_replaced_only_if_it_has_changed() {
    let version = Arc::new(AtomicU32::new(1));
    let served = version.clone();
    let cluster = Cluster::mock(move |_| {
        let metadata = json!({"resourceVersion": served.load(Ordering::SeqCst).to_string()});
        (200, json!({"metadata": metadata, "spec": {"versions": [{"name": "v1"}]}}))
    })
    .await;
    let cache = SchemaCache::default();
    let serial = async |ttl| cache.get(&cluster.client, &widgets(), ttl).await.unwrap().serial;
    let first = serial(Duration::ZERO).await;
    assert_eq!(serial(Duration::ZERO).await, first);
    version.store(2, Ordering::SeqCst);
    assert_eq!(serial(Duration::MAX).await, first);
    assert_ne!(serial(Duration::ZERO).await, first);
}
