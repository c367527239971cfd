//! The built binary against real control planes.
//!
//! These tests are one program so that they can share control planes. A test that needs only a
//! namespace takes one, named after itself, from [`shared`] or [`bare`]. A test that stops the
//! operator or the server, or gives either other flags, starts its own.

mod approval;
mod audit;
mod cases;
mod connections;
mod control_plane;
mod convert;
mod cost;
mod drift;
mod examples;
mod faults;
mod files;
mod fleet;
mod gitops;
mod imports;
mod install;
mod lifecycle;
mod manual;
mod moving;
mod objects;
mod operator;
mod person;
mod preview;
mod readiness;
mod render;
mod revisions;
mod sources;
mod static_pods;
mod upgrade;
mod web;

use std::sync::LazyLock;

use testbed::{Cluster, Kubelet, Operator};

const BINARY: &str = env!("CARGO_BIN_EXE_desiredconfig");

static SHARED: LazyLock<Cluster> = LazyLock::new(|| Cluster::builder().controllers().start());
static KUBELET: LazyLock<Kubelet> = LazyLock::new(|| Kubelet::start(&SHARED, 3));
static BARE: LazyLock<Cluster> = LazyLock::new(Cluster::start);

/// An operator that trusts every namespace, on a cluster with the real controllers and three simulated nodes.
fn shared() -> &'static Operator {
    static OPERATOR: LazyLock<Operator> = LazyLock::new(|| Operator::builder(&SHARED, BINARY).trust_all().start());
    kubelet();
    &OPERATOR
}

/// The nodes of the [`shared`] cluster.
fn kubelet() -> &'static Kubelet {
    &KUBELET
}

/// An operator that trusts every namespace, on a cluster without controllers: nothing there writes a
/// status, collects garbage or finishes the deletion of a namespace.
fn bare() -> &'static Operator {
    static OPERATOR: LazyLock<Operator> = LazyLock::new(|| Operator::builder(&BARE, BINARY).trust_all().start());
    &OPERATOR
}
