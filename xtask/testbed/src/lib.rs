//! A real Kubernetes control plane on loopback, and the operator as a black box.
//!
//! Every call blocks. If something fails that a test cannot do without, the call panics with the cause.
//! Processes and files are removed when their owner is dropped, and at the latest when this process ends, however it ends.

mod audit;
mod client;
mod cluster;
mod command;
mod config;
mod control_plane;
mod history;
mod kubelet;
mod net;
mod operator;
mod pins;
mod process;
mod proxy;
mod remotes;
mod snapshot;
mod static_pods;
mod tools;
mod wait;
mod web_view;
mod webhook;

pub use audit::{AuditEvent, is_revision_copy};
pub use client::{APPLY, Client, JSON, JSON_PATCH, MERGE_PATCH, Reply};
pub use cluster::Cluster;
pub use command::{Output, cargo, project_root, run};
pub use config::Config;
pub use control_plane::ClusterBuilder;
pub use history::{Change, History};
pub use kubelet::{Kubelet, Pace};
pub use net::{Certificate, free_port, http_get};
pub use operator::{Operator, OperatorBuilder};
pub use process::{Process, TempFolder};
pub use proxy::{Fault, ProxiedRequest, Proxy};
pub use remotes::{AgeKey, KeyPair, Keyring, Remotes, Sshd, WebRequest, WebResponse};
pub use snapshot::EtcdSnapshot;
pub use static_pods::StaticPodNode;
pub use tools::{tool, try_tool};
pub use wait::{QUIET_PERIOD, WAIT_TIMEOUT, consistently, eventually, eventually_eq, eventually_within, wait_until};
pub use web_view::{Visitor, WebPage, WebView};
pub use webhook::Webhook;

/// Parses one YAML document into a JSON value.
#[track_caller]
pub fn yaml(text: &str) -> serde_json::Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("invalid YAML: {error}"))
}

/// Returns the elements of a JSON array, or none if the value is anything else.
pub fn items(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the text of a JSON string, or an empty one if the value is anything else.
pub fn text(value: &serde_json::Value) -> &str {
    value.as_str().unwrap_or_default()
}
