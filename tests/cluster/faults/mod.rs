//! The operator behind a proxy that injects faults.
//!
//! Each test is a [`trial::Trial`]: configs that change at random while something goes wrong. Whatever the
//! fault, its `finish` demands convergence, no orphan, no wrong delete, no false Ready and no retry storm.
//! `DESIREDCONFIG_TEST_SEED` picks other changes and other moments.

mod crashes;
mod proxy;
mod removal;
mod requests;
mod runtime;
mod server;
mod stack;
mod stale;
mod trial;
mod watches;

use std::process::Command;
use std::sync::LazyLock;

use testbed::{Cluster, EtcdSnapshot, run, yaml};

use crate::BINARY;

/// Has no operator of its own: each trial confines one to a namespace.
static CLUSTER: LazyLock<Cluster> = LazyLock::new(start_cluster);

/// A mode that the CRD here allows and the operator does not know, as after rolling back a newer release.
const UNKNOWN_MODE: &str = "Rehearse";

fn start_cluster() -> Cluster {
    let crds = run(Command::new(BINARY).arg("crd"), "").success();
    let (crd, set_crd) = crds.split_once("\n---\n").expect("there are two CRDs");
    let mut crd = yaml(crd);
    let modes = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/mode/enum");
    modes.and_then(|modes| modes.as_array_mut()).expect("the CRD lists the modes").push(UNKNOWN_MODE.into());
    let cluster = Cluster::builder().apiserver_flag(EtcdSnapshot::STORE_JSON).start();
    cluster.install_crd(&crd);
    cluster.install_crds(set_crd);
    cluster
}
