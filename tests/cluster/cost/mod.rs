//! What one tenant can cost the API server and the other tenants. These tests count requests; `cargo xtask bench` times.

mod fairness;
mod requests;
mod statuses;

use std::sync::LazyLock;

use testbed::{AuditEvent, Cluster, Config, Operator, OperatorBuilder};

use crate::BINARY;

/// For operators that keep to their own test's namespaces.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::start);

fn operator_for(namespaces: &[&str]) -> OperatorBuilder {
    namespaces.iter().fold(Operator::builder(&CLUSTER, BINARY), |operator, namespace| {
        CLUSTER.namespace(namespace);
        operator.flags(&["--watch-namespace", namespace])
    })
}

/// To any config in this one's namespace.
fn status_writes(config: &Config, mark: usize) -> usize {
    let is_status = |it: &&AuditEvent| it.is_write() && it.subresource == "status" && it.namespace == config.namespace;
    config.cluster().audit(mark).iter().filter(is_status).count()
}
