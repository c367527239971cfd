//! Refuses requests and kills processes, and counts only the faults that have hit something.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use testbed::{Fault, ProxiedRequest, WebResponse, wait_until};

use super::apps::{HOME, PROGRESS_DEADLINE, SITES};
use super::world::World;

const REQUEST_FAULTS: [Fault; 8] = [
    Fault::Throttle { seconds: 1 },
    Fault::Forbidden,
    Fault::ServerError,
    Fault::ServerError,
    Fault::Reset,
    Fault::Reset,
    Fault::ResetAfterwards,
    Fault::ResetAfterwards,
];
/// How long a kill waits for the operator to write something.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3);

/// What the proxies and the Git server decide by.
struct Rules {
    random: Rng,
    /// The share of the requests that fail.
    share: f64,
    /// The cluster whose API server is down. Its requests fail anyway.
    down: Option<usize>,
    /// What the next write gets, so that the operator can be killed just before or just after it.
    trap: Option<Fault>,
    git_refusals: usize,
}

impl Rules {
    fn decide(&mut self, site: usize, request: &ProxiedRequest) -> Option<Fault> {
        if self.down == Some(site) {
            return None;
        }
        if self.trap.is_some() && request.is_write() && request.resource != "events" {
            return self.trap.take();
        }
        self.random.choice(REQUEST_FAULTS).filter(|_| self.random.f64() < self.share)
    }
}

pub struct Faults<'a> {
    world: &'a World,
    random: Rng,
    rules: Arc<Mutex<Rules>>,
    /// The faults that neither a proxy nor the Git server has on record.
    tally: BTreeMap<&'static str, usize>,
}

impl<'a> Faults<'a> {
    pub fn new(world: &'a World, mut random: Rng) -> Self {
        let rules = Rules { random: random.fork(), share: 0.0, down: None, trap: None, git_refusals: 0 };
        let rules = Arc::new(Mutex::new(rules));
        for (index, site) in world.sites.iter().enumerate() {
            let rules = rules.clone();
            site.proxy.inject(move |request| rules.lock().decide(index, request));
        }
        let for_git = rules.clone();
        world.remotes.route(move |_| {
            let mut rules = for_git.lock();
            // One fetch takes several requests.
            let is_refused = rules.random.f64() < rules.share / 4.0;
            rules.git_refusals += usize::from(is_refused);
            is_refused.then(|| WebResponse::new(503, ""))
        });
        Self { world, random, rules, tally: BTreeMap::new() }
    }

    /// Has a share of the requests fail from now on.
    pub fn start_refusing(&mut self) {
        let percent = self.random.u8(15..=40);
        self.world.note(format!("fault: {percent}% of the requests fail from now on"));
        self.rules.lock().share = f64::from(percent) / 100.0;
    }

    pub fn stop_refusing(&self) {
        self.world.note("no request fails from now on".to_owned());
        self.rules.lock().share = 0.0;
    }

    /// Lets a moment pass, and may kill the operator or the renderer, or cut the watches.
    pub fn strike(&mut self) {
        self.pause(1500);
        match self.random.u8(..14) {
            0 | 1 => {
                self.rules.lock().trap = self.random.choice([Fault::Hang, Fault::HangAfterwards]);
                wait_until(WRITE_TIMEOUT, || self.rules.lock().trap.is_none());
                self.kill_operator();
                self.rules.lock().trap = None;
                self.pause(1000);
                self.world.operator.respawn();
            }
            2 => {
                let requests = self.world.remotes.requests().len();
                wait_until(WRITE_TIMEOUT, || self.world.remotes.requests().len() > requests);
                self.pause(500);
                if self.world.renderer.lock().exited().is_none() {
                    self.count("the renderer is killed");
                }
                self.world.respawn_renderer();
            }
            3 => {
                if self.world.sites[self.random.usize(..SITES.len())].proxy.cut_watches() > 0 {
                    self.count("all watches on a cluster are cut");
                }
            }
            _ => self.pause(1500),
        }
    }

    /// Kills an API server, and returns once it serves again.
    pub fn kill_api_server(&mut self, site: usize) {
        self.rules.lock().down = Some(site);
        self.world.sites[site].cluster.stop_apiserver();
        self.count(if site == HOME { "the home API server is killed" } else { "the other API server is killed" });
        // With leader election, an operator that cannot renew its Lease ends too.
        let takes_operator = site == HOME && self.random.bool();
        if takes_operator {
            self.kill_operator();
        }
        if self.random.bool() {
            sleep(PROGRESS_DEADLINE);
        }
        self.world.sites[site].cluster.start_apiserver();
        self.world.note(format!("the {} API server is back", SITES[site]));
        self.rules.lock().down = None;
        if takes_operator {
            self.world.operator.respawn();
        }
    }

    /// Returns how often each kind of fault has hit.
    pub fn tally(&self) -> BTreeMap<&'static str, usize> {
        let mut tally = self.tally.clone();
        tally.insert("the Git server answers 503", self.rules.lock().git_refusals);
        for request in self.world.sites.iter().flat_map(|site| site.proxy.calls()) {
            let kind = match request.fault {
                Some(Fault::Throttle { .. }) => "a request gets 429",
                Some(Fault::Forbidden) => "a request gets 403",
                Some(Fault::ServerError) => "a request gets 500",
                Some(Fault::Reset) => "a request is lost",
                Some(Fault::ResetAfterwards) if request.code.is_some() => "a reply is lost",
                _ => continue,
            };
            *tally.entry(kind).or_default() += 1;
        }
        tally
    }

    fn kill_operator(&mut self) {
        if self.world.operator.exited().is_none() {
            self.world.operator.kill();
            self.count("the operator is killed");
        }
    }

    fn pause(&mut self, most_milliseconds: u64) {
        sleep(Duration::from_millis(self.random.u64(..most_milliseconds)));
    }

    fn count(&mut self, kind: &'static str) {
        *self.tally.entry(kind).or_default() += 1;
        self.world.note(format!("fault: {kind}"));
    }
}
