use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::*;

#[test]
fn the_spread_is_even_takes_the_fewest_moves_and_holds_while_it_is_carried_out() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let replicas: BTreeSet<u8> = (0..random.u8(1..6)).collect();
        let mut holders: BTreeMap<u8, Option<u8>> = (0..random.u8(0..20))
            .map(|cluster| (cluster, Some(random.u8(0..7)).filter(|holder| *holder < 6)))
            .collect();
        let plan = assign(&holders, &replicas);
        let least = holders.len() / replicas.len();
        assert_eq!(plan.len(), holders.len());
        let mut held = Vec::new();
        for replica in &replicas {
            assert!((least..=least + 1).contains(&plan.values().filter(|to| *to == replica).count()), "seed {seed}");
            held.push(holders.values().filter(|holder| **holder == Some(*replica)).count());
        }
        let with_one_more = held.iter().filter(|count| **count > least).count().min(holders.len() % replicas.len());
        let can_stay = held.iter().map(|count| least.min(*count)).sum::<usize>() + with_one_more;
        let mut moves: Vec<_> = plan.iter().filter(|(cluster, to)| holders[cluster] != Some(**to)).collect();
        assert_eq!(moves.len(), holders.len() - can_stay, "seed {seed}");
        random.shuffle(&mut moves);
        for (cluster, to) in moves {
            for holder in [None, Some(*to)] {
                holders.insert(*cluster, holder);
                assert_eq!(assign(&holders, &replicas), plan, "seed {seed}");
            }
        }
    }
}

/// The replica `me`, which has seen its own Lease.
struct Scene {
    replica: Replica,
    start: Instant,
    second: u64,
    version: u64,
    wanted: BTreeSet<ClusterKey>,
    is_busy: bool,
}

fn cluster(name: &str) -> LeaseKey {
    LeaseKey::Cluster(name.into())
}

fn member(name: &str) -> LeaseKey {
    LeaseKey::Replica(name.into())
}

impl Scene {
    fn new(wanted: &[&str]) -> Self {
        let wanted = wanted.iter().map(|name| Arc::from(*name)).collect();
        let replica = Replica::new("me".into());
        let mut scene = Self { replica, start: Instant::now(), second: 0, version: 0, wanted, is_busy: false };
        scene.sees(member("me"), Some("me"));
        scene
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_secs(self.second)
    }

    fn sees(&mut self, key: LeaseKey, holder: Option<&str>) -> u64 {
        self.version += 1;
        self.replica.observe(
            key,
            Some(LeaseState { version: self.version, holder: holder.map(Arc::from) }),
            self.now(),
        );
        self.version
    }

    fn sees_deleted(&mut self, key: LeaseKey) {
        self.replica.observe(key, None, self.now());
    }

    fn at(&mut self, second: u64) -> Vec<Step> {
        self.second = second;
        let now = self.now();
        self.replica.decide(&self.wanted, |_| self.is_busy, now)
    }
}

#[test]
fn a_cluster_is_released_only_after_its_passes_and_that_claim_is_never_resumed() {
    let mut scene = Scene::new(&["a", "b"]);
    assert_eq!(scene.at(0), ["a", "b"].map(|name| Step::Write(cluster(name), LeaseWrite::Create)));
    scene.sees(cluster("a"), Some("me"));
    let claim = scene.sees(cluster("b"), Some("me"));
    assert_eq!(scene.at(0), [Step::Start("a".into()), Step::Start("b".into())]);
    scene.sees(member("new"), Some("new"));
    scene.is_busy = true;
    assert_eq!([scene.at(1), scene.at(1)], [vec![Step::Drain("b".into())], vec![]]);
    scene.is_busy = false;
    scene.sees_deleted(member("new"));
    assert_eq!(scene.at(2), [Step::Write(cluster("b"), LeaseWrite::Release(claim))]);
}

#[test]
fn a_silent_replica_is_shut_out_before_its_cluster_is_claimed_and_its_lease_goes_last() {
    let mut scene = Scene::new(&["a"]);
    let renewal = scene.sees(member("other"), Some("other"));
    let claim = scene.sees(cluster("a"), Some("other"));
    assert_eq!(scene.at(14), []);
    assert_eq!(scene.at(15), [Step::Write(member("other"), LeaseWrite::Release(renewal))]);
    let released = scene.sees(member("other"), None);
    assert_eq!(scene.at(15), [Step::Write(cluster("a"), LeaseWrite::Claim(claim))]);
    scene.sees(cluster("a"), Some("me"));
    assert_eq!(scene.at(15), [Step::Write(member("other"), LeaseWrite::Delete(released)), Step::Start("a".into())]);
}

#[test]
fn deleting_leases_does_not_cut_a_claim_short() {
    for deleted in [vec![member("other")], vec![member("other"), cluster("a")]] {
        let mut scene = Scene::new(&["a"]);
        scene.sees(cluster("a"), Some("other"));
        scene.second = 100;
        scene.sees(member("other"), Some("other"));
        deleted.into_iter().for_each(|key| scene.sees_deleted(key));
        assert_eq!(scene.at(114), []);
        assert!(matches!(&scene.at(115)[..], [Step::Write(_, LeaseWrite::Create | LeaseWrite::Claim(_))]));
    }
}

#[test]
fn a_lease_that_is_taken_stops_the_work_and_one_without_configs_is_removed() {
    let mut scene = Scene::new(&["a"]);
    scene.sees(cluster("a"), Some("me"));
    assert_eq!(scene.at(0), [Step::Start("a".into())]);
    let taken = scene.sees(cluster("a"), Some("stranger"));
    assert_eq!([scene.at(0), scene.at(14)], [vec![Step::Abort("a".into())], vec![]]);
    scene.wanted.clear();
    assert_eq!(scene.at(15), [Step::Write(cluster("a"), LeaseWrite::Delete(taken))]);
}

#[test]
fn a_renewal_counts_from_when_it_was_sent_but_only_once_it_is_seen_in_time() {
    for (seen_at, until) in [(9, Some(12)), (10, None)] {
        let mut scene = Scene::new(&[]);
        let start = scene.start;
        let at = |seconds| start + Duration::from_secs(seconds);
        assert_eq!(scene.replica.tenure(at(0)), Tenure::Joining);
        scene.replica.note_renewal(1, at(0));
        scene.replica.note_renewal(2, at(2));
        assert_eq!(scene.replica.tenure(at(3)), Tenure::Until(at(10)));
        scene.sees(member("me"), Some("me"));
        assert_eq!(scene.replica.tenure(at(seen_at)), until.map_or(Tenure::Lost, |until| Tenure::Until(at(until))));
    }
}
