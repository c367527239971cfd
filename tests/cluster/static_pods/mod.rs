//! `staticPods` and the agent, on the files that kubeadm writes. `cargo xtask e2e` has the real kubelet.

mod observing;
pub mod pool;
mod recovery;
mod refusals;
mod writing;

use std::sync::LazyLock;

use serde_json::Value;
use testbed::{Cluster, Config, Operator, text};

use crate::BINARY;
use pool::Pool;

/// The tests share its board, and so take turns.
fn operator() -> &'static Operator {
    static OPERATOR: LazyLock<Operator> = LazyLock::new(own_operator);
    &OPERATOR
}

fn own_operator() -> Operator {
    Operator::builder(&Cluster::start(), BINARY).trust_all().start()
}

/// A config in the namespace of that name, and nodes without agents.
fn setting(name: &str, nodes: usize) -> (Config, Pool) {
    (operator().config(name), Pool::start(operator().cluster(), name, nodes))
}

/// Waits until the entry of this node's API server has these words in its message.
#[track_caller]
pub fn wait_said(config: &Config, node: &str, words: &str) -> Value {
    let entry = || config.entry("Pod", &format!("kube-apiserver-{node}"));
    config.wait(&format!("{node} says {words:?}"), |_| text(&entry()["message"]).contains(words));
    entry()
}
