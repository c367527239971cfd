//! What the tests of moves, of the last good content and of copies have in common.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use testbed::{Cluster, Config, WAIT_TIMEOUT, wait_until};

use super::{REMOTES, builder};

/// Returns a config whose operator watches only that namespace, so that the test may stop it. The cluster has no
/// controllers.
pub fn config_with_own_operator(namespace: &str) -> Config {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::start();
        let crd = std::fs::read_to_string(testbed::project_root().join("crds/desiredconfigs.yaml")).unwrap();
        cluster.install_crds(&crd);
        cluster
    });
    CLUSTER.namespace(namespace);
    builder(&CLUSTER).without_crd().trust_all().flags(&["--watch-namespace", namespace]).start().config(namespace)
}

/// Returns the manifest of a config, for a parent to list.
pub fn child(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfig", "metadata": {"name": name}, "spec": spec})
}

/// Returns a manifest that renders, and that the API server refuses.
pub fn invalid_service() -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "invalid"}, "spec": {"ports": [{"port": 0}]}})
}

/// Counts the requests so far whose path begins with `/{prefix}`.
pub fn request_count(prefix: &str) -> usize {
    let prefix = format!("/{prefix}");
    REMOTES.requests().iter().filter(|request| request.path.starts_with(&prefix)).count()
}

/// Until this is dropped, requests whose path begins with `/{prefix}` get no answer.
pub struct HangingRemote(Arc<AtomicBool>);

impl HangingRemote {
    pub fn start(prefix: &str) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let (prefix, shared) = (format!("/{prefix}"), is_over.clone());
        REMOTES.route(move |request| {
            if request.path.starts_with(&prefix) {
                wait_until(WAIT_TIMEOUT * 2, || shared.load(Ordering::SeqCst));
            }
            None
        });
        Self(is_over)
    }
}

impl Drop for HangingRemote {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}
