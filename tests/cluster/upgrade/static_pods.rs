//! Checks of the recorded static pod board, and of the agent's state.

use testbed::{Operator, eventually, yaml};

use super::release::Release;
use crate::BINARY;

/// Only the text that the agent has stored still has this comment.
const INSTALLED: &str = "# As installed.\n";

/// Checks that this build's agent takes back the change that was on trial, and undoes the other when its config goes.
pub fn undoes_the_recorded_changes(release: &Release, operator: &Operator) {
    let node = &release.node;
    let container = |pod: &str| yaml(&node.read(pod))["spec"]["containers"][0].take();
    let changed_file = node.read("static-changed");
    assert_eq!(container("static-changed")["command"], yaml("[app, --v=4]"));
    assert_eq!(container("static-on-trial")["image"], "example.com/broken:2");

    // A reconcile request that is newer than the trial would have the broken change tried once more.
    let on_trial = release.config(operator, "static-on-trial");
    on_trial.kubectl(&["annotate", "dcfg/config", "desiredconfig.dev/reconcile-requested-at-"]);

    let _agent = node.start_agent(BINARY, "30s");
    eventually("the file is restored", || node.read("static-on-trial").starts_with(INSTALLED));
    assert_eq!(container("static-on-trial")["image"], "example.com/app:1");
    on_trial.wait_for("Stalled");
    assert_eq!(node.read("static-changed"), changed_file);

    release.config(operator, "static-changed").delete();
    assert!(node.read("static-changed").starts_with(INSTALLED));
    assert_eq!(container("static-changed")["command"], yaml("[app, --v=2, --profiling=true]"));
    assert!(node.read("static-on-trial").starts_with(INSTALLED));
    on_trial.delete();
}
