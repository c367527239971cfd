//! Two configs are edited at random, while the operator restarts, its posts land late, agents and the API server come
//! and go, and an installer upgrades nodes. `DESIREDCONFIG_TEST_SEED` runs one seed alone, and prints every step.

use fastrand::Rng;
use serde_json::json;

use super::{TEXT, flags, model::Model};
use crate::plan::{fixtures::spec, static_pods::Recall};

#[derive(Debug, Default)]
struct Tally {
    changes: usize,
    restores: usize,
    upgrades_in_mid_change: usize,
    stale_posts: usize,
}

fn list(model: &mut Model, owner: usize, value: Option<&str>) {
    let entries: Vec<_> = value.iter().map(|value| flags(json!({["a", "b"][owner]: value}))).collect();
    model.owners[owner].spec = spec(json!({"staticPods": entries}));
}

fn play(seed: u64, is_told: bool, tally: &mut Tally) {
    let (mut rng, mut model) = (Rng::with_seed(seed), Model::new());
    let (mut late, mut versions) = (Vec::new(), [1; 3]);
    for _ in 0..120 {
        model.second += 1;
        let (owner, index) = (rng.usize(..2), rng.usize(..3));
        match rng.u8(..60) {
            0..4 => list(&mut model, owner, [None, Some("1"), Some("2"), Some("--broken")][rng.usize(..4)]),
            4..6 => model.owners.iter_mut().for_each(|owner| owner.recall = Recall::default()),
            6 => model.nodes[index].has_agent = false,
            7 => model.is_api_up = false,
            8..14 => model.is_api_up = true,
            14..20 => model.nodes.iter_mut().for_each(|node| node.has_agent = true),
            20..22 => {
                let node = &mut model.nodes[index];
                tally.upgrades_in_mid_change += usize::from(node.is_ours && !node.is_up(model.second));
                // It writes the file anew, or only its image.
                let base = if rng.bool() {
                    TEXT.replace("api:1", &format!("api:{}", versions[index]))
                } else {
                    node.file.text.clone()
                };
                let text = base.replace(&format!("api:{}", versions[index]), &format!("api:{}", versions[index] + 1));
                versions[index] += 1;
                node.install(&text, model.second);
            }
            _ => {}
        }
        // A kubelet lags by a step at most.
        (0..3)
            .filter(|index| (model.second + index).is_multiple_of(2))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|index| model.kubelet(index as usize));
        if model.is_api_up {
            late.extend(model.pass(owner));
            for post in late.extract_if(.., |_| rng.u8(..4) > 0).collect::<Vec<_>>() {
                tally.stale_posts += usize::from(!model.post(post));
            }
        }
        for (index, version) in versions.iter().enumerate() {
            let writes = model.nodes[index].writes;
            let has_begun = model.nodes[index].has_agent && model.agent(index);
            tally.changes += usize::from(has_begun);
            tally.restores += usize::from(!has_begun && model.nodes[index].writes > writes);
            let down = model.nodes.iter().filter(|node| node.is_ours && !node.is_up(model.second));
            assert!(down.count() <= 1, "seed {seed}: the agents took two nodes down");
            assert!(model.words()[index].starts_with(&format!("api:{version} ")), "seed {seed}: an upgrade is undone");
        }
        if is_told {
            let order = model.board.as_ref().and_then(|board| Some((&board.order.as_ref()?.place, board.step())));
            println!("{} api={} {:?} {order:?}", model.second, model.is_api_up, model.words());
        }
    }

    model.is_api_up = true;
    model.nodes.iter_mut().for_each(|node| node.has_agent = true);
    for (value, flags) in [(Some("3"), 2), (None, 0)] {
        (0..2).for_each(|owner| list(&mut model, owner, value));
        let is_done = |model: &Model| {
            let mut outcomes = model.owners.iter().flat_map(|owner| &owner.findings.outcomes);
            outcomes.all(|it| value.is_some() && it.finding.is_done())
                && model.board.iter().all(|it| it.order.is_none())
        };
        assert!((0..400).any(|_| is_done(model.run(1))), "seed {seed}: no rest: {:?} {:?}", model.words(), model.board);
        for (words, version) in model.words().iter().zip(versions) {
            let rest = words.replace(" --a=3", "").replace(" --b=3", "");
            assert_eq!(
                (words.matches("=3").count(), rest),
                (flags, format!("api:{version} --v=2 --port 6443")),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn one_node_changes_at_a_time_no_upgrade_is_undone_and_all_comes_to_rest() {
    let mut tally = Tally::default();
    if let Some(seed) = std::env::var("DESIREDCONFIG_TEST_SEED").ok().and_then(|seed| seed.parse().ok()) {
        return play(seed, true, &mut tally);
    }
    (0..20).for_each(|seed| play(seed, false, &mut tally));
    let Tally { changes, restores, upgrades_in_mid_change, stale_posts } = tally;
    assert!([changes, restores, upgrades_in_mid_change, stale_posts].iter().all(|count| *count >= 2), "{tally:?}");
}
