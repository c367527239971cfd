//! The steps of a rollout.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{SetSpec, StageStatus},
    model::SetHold,
    set::manifest::Recipe,
    set::members::{Dropped, Has, Health, Member},
    set::stages::{StageRules, Step, plan},
};

/// Each word is a config: its stage and a letter, then what it has (`-` nothing, `<` earlier content, `=` the newest, `x`
/// it is dropped, `X` and has an heir, `l` it is leaving), then how it is doing (`r`eady, `p`rogressing, `u`navailable, `s`talled, or `R`eady
/// since second 50). Then come marks: `!` it has an heir or is awaited, `@` it is in the one shared cluster, `T` it is a
/// twin, `?` it has not read its manifest, `H` it has a hold, and `W` it has put something off.
fn step(first_stage: &Value, configs: &str, content: &str, previous: &[StageStatus], second: i64) -> Step {
    let set = json!({"generators": [], "template": {}, "stages": [first_stage]});
    let rules = StageRules::all(&serde_json::from_str::<SetSpec>(&set.to_string()).unwrap()).unwrap();
    let words: Vec<(Arc<str>, &[u8])> = configs.split(' ').map(|word| (word[..2].into(), word.as_bytes())).collect();
    let (mut members, mut dropped) = (Vec::new(), Vec::new());
    for (name, word) in &words {
        let stage = usize::from(word[0] - b'1');
        let is = |mark: u8| word[3..].contains(&mark);
        let cluster = if is(b'@') { Some("shared") } else { Some(&**name).filter(|_| word[2] != b'-') };
        let has = match word[2] {
            b'-' => Has::Nothing,
            b'<' => Has::Earlier,
            b'=' => Has::Newest,
            mark => {
                dropped.push(Dropped {
                    name,
                    stage,
                    cluster,
                    is_leaving: mark == b'l',
                    has_heir: mark == b'X',
                    is_awaited: is(b'!'),
                });
                continue;
            }
        };
        let health = match word.get(3) {
            Some(b'r') => Health::Ready(None),
            Some(b'R') => Health::Ready(Timestamp::from_second(50).ok()),
            Some(b'u') => Health::Unavailable("ClusterUnreachable".into()),
            Some(b's') => Health::Stalled,
            _ => Health::Progressing,
        };
        members.push(Member {
            name,
            stage,
            content,
            has,
            health,
            has_heir: is(b'!'),
            cluster,
            recipe: Recipe { sources: if is(b'T') { 0 } else { word[1].into() }, target_namespace: word[1].into() },
            has_read: has == Has::Newest && !is(b'?'),
            hold: if is(b'H') { SetHold::Deletes } else { SetHold::Nothing },
            has_put_off: is(b'W'),
        });
    }
    plan(&rules, &members, &dropped, previous, Timestamp::from_second(second).unwrap())
}

fn summary(step: &Step) -> String {
    let phases = step.stages.iter().map(|stage| format!("{:?}", stage.phase));
    let changes =
        step.update.iter().map(|name| format!("+{name}")).chain(step.remove.iter().map(|name| format!("-{name}")));
    Vec::from_iter(phases.chain(changes)).join(" ")
}

#[test]
fn a_stage_gets_the_content_only_once_the_one_before_is_ready_with_it() {
    let (plain, single, tolerant) =
        (json!({}), json!({"maxConcurrent": "25%"}), json!({"maxUnavailable": 1, "maxConcurrent": 1}));
    for (about, rules, configs, expected) in [
        ("a Ready of earlier content", &plain, "1a<r 1b<r 2a<r", "Updating Waiting +1a +1b"),
        ("one is not done", &plain, "1a=r 1b=p 2a<r", "Updating Waiting"),
        ("all are done", &plain, "1a=r 1b=r 2a<r 2b-", "Done Updating +2b +2a"),
        ("a stall", &plain, "1a=s 1b<r 2a<r", "Halted Waiting"),
        ("a stall of earlier content", &single, "1a<r 1b<s 2a<s", "Updating Waiting +1b"),
        ("an empty stage", &plain, "2a<r", "Done Updating +2a"),
        ("no config for the last stage", &plain, "1a=r", "Done"),
        ("a slot is taken", &single, "1a=p 1b<r 1c<r", "Updating"),
        ("a slot is free", &single, "1a=r 1b<u 1c<r", "Updating +1c"),
        ("a cluster is down", &plain, "1a=r 1b=u 2a<r", "Updating Waiting"),
        ("it is tolerated", &tolerant, "1a=r 1b=u 2a<r", "Done Updating +2a"),
        ("it takes no slot", &tolerant, "1a=u 1b<r 2a<r", "Updating Waiting +1b"),
        ("one too many", &tolerant, "1a=r 1b=u 1c=u 2a<r", "Updating Waiting"),
        ("nobody has tried the content", &tolerant, "1a=u 2a<r", "Updating Waiting"),
        ("one that may still stall", &tolerant, "1a=r 1b=p 2a<r", "Updating Waiting"),
        ("a stall is never tolerated", &tolerant, "1a=r 1b=s 2a<r", "Halted Waiting"),
        ("a drop waits for its stage", &plain, "1a=p 1bx 2a<r 2bx", "Updating Waiting -1b"),
        ("a drop from a stage that is gone", &plain, "1a=r 9bx", "Done -9b"),
        ("a drop during a halt", &plain, "1a=s 1bx", "Halted"),
        ("a drop that may be a rename", &plain, "1a=p 1bx 2a-", "Updating Waiting"),
        ("a drop that may be a merge", &single, "1a=p 1b<r@ 1cx@", "Updating"),
        ("a hook moves within a stage", &single, "1a=s 1b<r! 1c<r 2a<r", "Halted Waiting +1b"),
        ("a hook moves from a later stage", &plain, "1a=s 2a<r!", "Halted Waiting"),
        ("a hook moves behind the front", &plain, "1a=p 2a=s 2b<r!", "Updating Halted"),
        ("a hook of a dropped config", &plain, "1a=s 1bX 2a<r", "Halted Waiting -1b"),
        ("a rename in its own cluster", &plain, "1a=r@W 1bx@ 2a<r", "Done Updating +2a -1b"),
        ("a later stage may want its objects", &plain, "1a=r 1bx@ 2a<r@", "Done Updating +2a"),
        ("a drop waits for those before it", &plain, "1a=rW 2a=r 2bx", "Done Done"),
        ("unless they wait for it", &plain, "1a=rW 2a=r 2bx!", "Done Done -2b"),
    ] {
        assert_eq!(summary(&step(rules, configs, "1", &[], 0)), expected, "{about}");
    }
}

#[test]
fn a_config_holds_its_deletions_while_a_neighbour_may_want_an_object() {
    for (about, configs, expected) in [
        ("another cluster", "1a<r 2b<r", "1a Nothing"),
        ("the same cluster", "1a<r@ 2b<r@", "1a Deletes"),
        ("a cluster that is not known yet", "1a<r 2b-", "1a Deletes"),
        ("a twin", "1a<r@T 2b<r@T", "1a OutsideDeletes"),
        ("a neighbour with no change", "1a<r@ 2b=r@", "1a Nothing"),
        ("a first rollout", "1a-@ 2b-@", "1a Nothing"),
        ("a new config has nothing to delete", "1a-@ 2b<r@", "1a Takeovers"),
        ("the neighbour has only been given it", "1a=r@H 2b=p@?", ""),
        ("the neighbour has read it", "1a=r@HW 2b=p@H", "1a Takeovers"),
        ("the neighbour is Ready with it", "1a=r@HW 2b=r@H", "1a Nothing"),
        ("an earlier stage has yet to delete", "1a=r@HW 2b<r@", "2b Deletes"),
        ("an earlier stage is deleting", "1a=p@ 2b=r@HW", ""),
        ("an earlier stage has deleted", "1a=r@ 2b=r@HW", "2b Nothing"),
        ("a dropped config is handing over", "1a=r@HW 1bl@", "1a Takeovers"),
        ("a conflict that a later stage ends", "1a=s@ 2b<r@", "1a Takeovers"),
    ] {
        let holds = step(&json!({}), configs, "1", &[], 0).holds;
        let holds = Vec::from_iter(holds.iter().map(|(name, hold)| format!("{name} {hold:?}")));
        assert_eq!(holds.join(", "), expected, "{about}");
    }
}

#[test]
fn a_soak_counts_from_the_stored_time_and_only_for_the_same_content_and_unbroken_readiness() {
    let rules = &json!({"soak": "1m"});
    let soaking = step(rules, "1a=r 2a<r", "1", &[], 0);
    assert_eq!(soaking.stages[0].message, "soaking until 1970-01-01T00:01:00Z");
    assert_eq!(soaking.recheck_at, Timestamp::from_second(60).ok());
    let broken = step(rules, "1a=p 2a<r", "1", &soaking.stages, 30);
    let done = step(rules, "1a=r 2a<r", "1", &soaking.stages, 60);
    let put_off = step(rules, "1a=rW 2a<r", "1", &step(rules, "1a=rW 2a<r", "1", &[], 0).stages, 60);
    for (about, configs, content, previous, second, expected) in [
        ("something is still put off", "1a=rW 2a<r", "1", &put_off, 99, "Done Updating +2a"),
        ("it has happened since", "1a=r 2a=r", "1", &put_off, 99, "Soaking Done"),
        ("too early", "1a=r 2a<r", "1", &soaking, 59, "Soaking Waiting"),
        ("in time", "1a=r 2a<r", "1", &soaking, 60, "Done Updating +2a"),
        ("other content", "1a=r 2a<r", "2", &soaking, 60, "Soaking Waiting"),
        ("a break that was seen", "1a=r 2a<r", "1", &broken, 60, "Soaking Waiting"),
        ("a break that was missed", "1a=R 2a<r", "1", &soaking, 60, "Soaking Waiting"),
        ("a cluster joins a later stage", "1a=u 2a=r 2b-", "1", &done, 99, "Done Updating +2b"),
        ("a cluster joins this stage", "1a=r 1b- 2a<r", "1", &done, 99, "Updating Waiting +1b"),
        ("a stall after the soak", "1a=s 2a<r", "1", &done, 99, "Halted Waiting"),
        ("done with other content", "1a=r 2a<r", "2", &done, 99, "Soaking Waiting"),
    ] {
        assert_eq!(summary(&step(rules, configs, content, &previous.stages, second)), expected, "{about}");
    }
}
