//! The scenes cover everything in `docs/contributing/stored.md`. Each has a namespace with one config in it.

mod approvals;
mod fleet;
mod hooks;
mod interrupted;
mod manifests;
mod objects;
mod revisions;
mod sources;
mod static_pods;

use testbed::{Cluster, Operator, Proxy, Remotes, StaticPodNode};

/// Plays every scene, and returns their namespaces.
pub fn play(
    operator: &Operator,
    proxy: &Proxy,
    remotes: &Remotes,
    node: &StaticPodNode,
    other: &Cluster,
) -> Vec<String> {
    let mut configs = objects::play(operator);
    configs.extend(revisions::play(operator));
    configs.extend(hooks::play(operator));
    configs.extend(sources::play(operator, remotes));
    configs.extend(approvals::play(operator));
    configs.extend(fleet::play(operator, other));
    // These two leave work half done, which must still be so when the recording is taken.
    configs.extend(static_pods::play(operator, node));
    configs.extend(interrupted::play(operator, proxy));
    configs.into_iter().map(|config| config.namespace).collect()
}
