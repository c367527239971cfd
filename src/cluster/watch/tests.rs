use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::*;
use crate::cluster::Cluster;

#[derive(Debug, PartialEq)]
enum Call {
    Listed,
    CaughtUp,
    Down,
}

impl Sink for UnboundedSender<Call> {
    fn list_started(&self) {}

    fn put(&self, _: &Metadata, _: &RawValue) {}

    fn list_finished(&self) {
        self.send(Call::Listed).unwrap();
    }

    fn delete(&self, _: &Metadata, _: &RawValue) {}

    fn caught_up(&self) {
        self.send(Call::CaughtUp).unwrap();
    }

    fn down(&self, _: &ApiError) {
        self.send(Call::Down).unwrap();
    }
}

#[tokio::test]
async fn a_watch_that_is_refused_or_keeps_ending_at_once_goes_down_and_lists_again() {
    for watch_code in [403, 404, 500, 200] {
        let cluster = Cluster::mock(move |uri| {
            let is_watch = uri.query().is_some_and(|query| query.contains("watch=true"));
            if is_watch { (watch_code, Value::Null) } else { (200, json!({"metadata": {"resourceVersion": "1"}})) }
        })
        .await;
        let (sink, mut calls) = unbounded_channel();
        let watch = Watch {
            client: cluster.client.clone(),
            resource: Resource::known("v1", "ConfigMap", "configmaps", true),
            namespace: String::new(),
            timeout: Duration::from_secs(60),
            sink: Arc::new(sink),
        };
        let task = tokio::spawn(watch.run());
        for expected in [Call::Listed, Call::Down, Call::Listed] {
            let call = timeout(Duration::from_secs(30), calls.recv()).await;
            assert_eq!(call, Ok(Some(expected)), "when a watch is answered with {watch_code}");
        }
        task.abort();
    }
}
