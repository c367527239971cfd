//! Shows that the checks can fail: does each wrong thing on the real clusters, and requires that it is noticed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use testbed::Client;

use super::apps::{APPS, BROKEN_IMAGE, NAMESPACE};
use super::checks::{Checks, Rule, Violation, require};
use super::outcome;
use super::play::Play;
use super::wishes::Wishes;

/// The chart at home, which needs no approval.
const WEB: usize = 0;

pub fn run(play: &mut Play) -> Result<()> {
    let world = play.world;
    play.users.install();
    settle(play)?;
    play.users.release(WEB);
    settle(play)?;

    // The operator does as it is told, but the checks have no record of the request.
    world.operator.cli(&["rollback", APPS[WEB].name, "-n", NAMESPACE], "").success();
    expect(Rule::RollbackWithoutCause, play.wait_for(never))?;
    play.users.wishes[WEB].allow_rollback();
    play.users.release(WEB);
    settle(play)?;

    play.checks.records[WEB].spent_causes = play.users.wishes[WEB].rollback_causes;

    // From here on, someone else writes with the operator's credential.
    world.operator.kill();
    let home = world.home();
    let culprit = Client::new(&home.url(), &home.certificate().pem, home.operator_token());
    let core = |path: &str| format!("/api/v1/namespaces/{NAMESPACE}/{path}");
    let start_hook = |name: &str, release: &str| {
        let jobs = format!("/apis/batch/v1/namespaces/{NAMESPACE}/jobs");
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": BROKEN_IMAGE}]});
        let metadata = json!({"name": name, "labels": {"release": release}});
        culprit.delete(&format!("{jobs}/{name}?propagationPolicy=Background"));
        culprit.post(&jobs, &json!({"metadata": metadata, "spec": {"template": {"spec": pod}}})).success();
    };
    let merge = |path: &str, patch: Value| culprit.merge(&core(path), &patch).success();
    (play.timeout, play.restarts_operator) = (Duration::from_secs(10), false);

    let is_done = AtomicBool::new(false);
    let restless = thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::SeqCst) {
                merge("configmaps/web-settings", json!({}));
                thread::sleep(Duration::from_millis(500));
            }
        });
        let result = play.wait_quiet(Duration::from_secs(5));
        is_done.store(true, Ordering::SeqCst);
        result
    });
    expect(Rule::NoRest, restless)?;

    culprit.post(&core("configmaps"), &json!({"metadata": {"name": "item-0"}})).success();
    expect(
        Rule::Orphan,
        play.wait_for(|checks, wishes| outcome::converged(checks, wishes).and(never(checks, wishes))),
    )?;
    culprit.delete(&core("configmaps/item-0")).success();
    expect(Rule::WrongDelete, play.wait_for(never))?;
    culprit.delete(&core("configmaps/item-1")).success();
    expect(Rule::WrongDelete, play.wait_for(never))?;
    expect(Rule::NoConvergence, play.wait_for(outcome::converged))?;
    merge("secrets/web-login", json!({"stringData": {"password": "another"}}));
    expect(Rule::GeneratedValueChanged, play.wait_for(never))?;
    merge("configmaps/web-settings", json!({"metadata": {"labels": {"release": "9"}}}));
    expect(Rule::HookSkipped, play.wait_for(never))?;
    for (name, release, rule) in [
        ("web-pre", "0", Rule::HookRunTwice),
        ("web-post", "9", Rule::HookTooEarly),
        ("api-pre", "9", Rule::NotApproved),
        ("web-undo", "0", Rule::RollbackWithoutCause),
    ] {
        start_hook(name, release);
        expect(rule, play.wait_for(never))?;
    }
    world.renderer.lock().kill();
    expect(Rule::Crash, play.wait_for(never))
}

/// This goal is never reached, so that the wait ends only with a violation or at its timeout.
fn never(_: &Checks, _: &Wishes) -> Result<(), Violation> {
    require(false, Rule::NoConvergence, || "no check has objected".to_owned())
}

fn settle(play: &mut Play) -> Result<()> {
    Ok(play.wait_for(outcome::converged)?)
}

fn expect(rule: Rule, result: Result<(), Violation>) -> Result<()> {
    let Err(violation) = result else { bail!("{rule:?} was not noticed") };
    ensure!(violation.rule == rule, "{rule:?} was not noticed, but {violation}");
    println!("noticed {violation}");
    Ok(())
}
