//! The course of a run: rounds of changes under faults, each followed by a rest without any.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use testbed::wait_until;

use super::apps::{APPS, PROGRESS_DEADLINE, SITES};
use super::checks::{Checks, Rule, Violation, require};
use super::faults::Faults;
use super::outcome;
use super::users::Users;
use super::wishes::Wishes;
use super::world::World;

const STEPS_IN_A_ROUND: usize = 60;
/// This is well above the operator's longest delay between two retries, which is a minute.
const REST_TIMEOUT: Duration = Duration::from_secs(180);
const QUIET_AFTER_A_ROUND: Duration = Duration::from_secs(5);

pub struct Play<'a> {
    pub world: &'a World,
    pub users: Users<'a>,
    pub faults: Faults<'a>,
    pub checks: Checks,
    /// How long the clusters may take to come to rest.
    pub timeout: Duration,
    pub restarts_operator: bool,
    random: Rng,
    /// How many changes of each cluster have been judged.
    judged: [usize; 2],
}

impl<'a> Play<'a> {
    pub fn new(world: &'a World, mut random: Rng) -> Self {
        let (users, faults) = (Users::new(world, random.fork()), Faults::new(world, random.fork()));
        Self {
            world,
            users,
            faults,
            checks: Checks::default(),
            timeout: REST_TIMEOUT,
            restarts_operator: true,
            random,
            judged: [0; 2],
        }
    }

    /// Plays a round, or as much of it as there is time for before `end`. One API server is killed in it.
    pub fn round(&mut self, number: usize, end: Instant) -> Result<(), Violation> {
        self.faults.start_refusing();
        if number == 1 {
            self.users.install();
        }
        let outage_step = self.random.usize(..STEPS_IN_A_ROUND);
        for step in (0..STEPS_IN_A_ROUND).take_while(|_| Instant::now() < end) {
            if step == outage_step {
                let site = number % SITES.len();
                self.start_rollout(site);
                self.faults.kill_api_server(site);
            } else {
                self.users.act();
                self.faults.strike();
            }
            self.observe()?;
        }
        self.faults.stop_refusing();
        self.wait_for(outcome::rolled_back)?;
        self.users.mend();
        self.wait_for(outcome::converged)?;
        self.wait_quiet(QUIET_AFTER_A_ROUND)?;
        for (record, wish) in self.checks.records.iter_mut().zip(&self.users.wishes) {
            record.spent_causes = wish.rollback_causes;
        }
        Ok(())
    }

    /// Commits a release, and gives the operator some time to start a hook or a rollout, for an outage to interrupt.
    fn start_rollout(&mut self, site: usize) {
        let history = &self.world.sites[site].history;
        let seen = history.after(0).len();
        let resource = if self.random.bool() { "jobs" } else { "deployments" };
        self.users.release(APPS.iter().position(|app| app.site == site && !app.needs_approval).unwrap_or(0));
        wait_until(PROGRESS_DEADLINE / 2, || history.after(seen).iter().any(|change| change.resource == resource));
        sleep(Duration::from_millis(self.random.u64(..500)));
    }

    /// Shows that no timer and no restart wakes the clusters up, and then deletes the configs under faults.
    pub fn finish(&mut self) -> Result<(), Violation> {
        let marks = self.world.audit_marks();
        self.world.note("the operator is restarted at rest".to_owned());
        self.world.operator.restart();
        self.wait_quiet(PROGRESS_DEADLINE + QUIET_AFTER_A_ROUND)?;
        let written = self.world.writes_since(marks).into_iter().find(|write| write.is_object_write());
        require(written.is_none(), Rule::NoRest, || format!("a restart has led to {written:?}"))?;
        self.wait_for(outcome::converged)?;

        self.faults.start_refusing();
        self.users.delete_configs();
        for _ in 0..STEPS_IN_A_ROUND / 6 {
            self.faults.strike();
            self.users.approve_all();
            self.observe()?;
        }
        self.faults.stop_refusing();
        self.wait_for(outcome::removed)?;
        self.wait_quiet(QUIET_AFTER_A_ROUND)
    }

    /// Judges all that has been stored since the last call. Starts a process that has ended, as a kubelet would.
    pub fn observe(&mut self) -> Result<(), Violation> {
        let world = self.world;
        for (index, site) in world.sites.iter().enumerate() {
            for change in site.history.after(self.judged[index]) {
                self.judged[index] += 1;
                self.checks.judge(index, &change, &self.users.wishes)?;
            }
        }
        // The operator gives up if it is refused what it needs to start.
        if let Some(status) = world.operator.exited().filter(|_| self.restarts_operator) {
            world.note(format!("the operator has ended with {status}, and is started again"));
            world.operator.respawn();
        }
        let ended = world.renderer.lock().exited();
        require(ended.is_none(), Rule::Crash, || format!("the renderer has ended with {ended:?}"))
    }

    /// Approves what waits, until the clusters are as `goal` requires.
    pub fn wait_for(&mut self, goal: fn(&Checks, &Wishes) -> Result<(), Violation>) -> Result<(), Violation> {
        let start = Instant::now();
        loop {
            self.observe()?;
            let result = goal(&self.checks, &self.users.wishes);
            if result.is_ok() || start.elapsed() > self.timeout {
                return result;
            }
            self.users.approve_all();
            sleep(Duration::from_secs(1));
        }
    }

    /// Waits until the audit logs have shown no write for this long.
    pub fn wait_quiet(&mut self, period: Duration) -> Result<(), Violation> {
        let start = Instant::now();
        loop {
            let marks = self.world.audit_marks();
            sleep(period);
            self.observe()?;
            let Some(write) = self.world.writes_since(marks).pop() else { break };
            require(start.elapsed() < self.timeout, Rule::NoRest, || format!("the writes go on, such as {write:?}"))?;
        }
        let logs = self.world.operator.log() + &self.world.renderer.lock().log();
        let panic = logs.lines().find(|line| line.contains("panicked"));
        require(panic.is_none(), Rule::Crash, || panic.unwrap_or_default().to_owned())
    }
}
