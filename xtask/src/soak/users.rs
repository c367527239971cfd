//! What the users do: commit, approve, roll back and resume, with Git and the real commands.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;
use testbed::{APPLY, items};

use super::apps::{APPS, Flaw, NAMESPACE, Release, SITES, neighbour};
use super::wishes::Wishes;
use super::world::World;

pub struct Users<'a> {
    pub wishes: Wishes,
    /// How often they have done each thing.
    pub tally: BTreeMap<&'static str, usize>,
    world: &'a World,
    random: Rng,
    items_made: usize,
    /// The item that was moved last, and the application that got it.
    last_move: Option<(String, usize)>,
}

impl<'a> Users<'a> {
    pub fn new(world: &'a World, random: Rng) -> Self {
        Self { wishes: Wishes::default(), tally: BTreeMap::new(), world, random, items_made: 0, last_move: None }
    }

    /// Commits the first release of each application, and creates its config.
    pub fn install(&mut self) {
        for app in 0..APPS.len() {
            let release = Release { items: [self.new_item(), self.new_item()].into(), flaw: None };
            self.commit("commit", app, vec![(app, release)]);
        }
        for app in &APPS {
            let path = format!("{}?fieldManager=testbed", app.config_path());
            self.world.home().call("PATCH", &path, APPLY, &app.config(&self.world.remotes.url)).success();
        }
    }

    /// Does one thing at random. Both API servers must be up.
    pub fn act(&mut self) {
        let app = self.random.usize(..APPS.len());
        match self.random.u8(..12) {
            0..5 => self.edit(app),
            5 | 6 => self.move_back(),
            7..10 => self.roll_back_or_resume(app),
            10 => self.tamper(app),
            _ => {}
        }
        if self.random.bool() {
            self.approve_all();
        }
    }

    fn edit(&mut self, app: usize) {
        let mut release = self.next_release(app);
        let item = self.random.choice(&release.items).cloned();
        match (self.random.u8(..12), item) {
            (0..5, Some(item)) => {
                self.last_move = Some((item.clone(), neighbour(app)));
                return self.move_item("move", item, app);
            }
            (5..8, item) => {
                release.items.retain(|other| Some(other) != item.as_ref());
                release.items.insert(self.new_item());
            }
            (8, _) => release.flaw = Some(Flaw::FailingHook),
            (9, _) => release.flaw = Some(Flaw::StuckRollout),
            (10, _) => return self.commit("commit that changes no manifest", app, Vec::new()),
            _ => {}
        }
        self.commit(if release.flaw.is_some() { "flawed commit" } else { "commit" }, app, vec![(app, release)]);
    }

    /// Commits a release with the same items and no flaw.
    pub fn release(&mut self, app: usize) {
        self.commit("commit", app, vec![(app, self.next_release(app))]);
    }

    /// Ends every rollback, by `resume` or by a fix.
    pub fn mend(&mut self) {
        for app in 0..APPS.len() {
            if self.wishes[app].rollback_to.is_some() && self.random.bool() {
                self.roll_back_or_resume(app);
            }
            if !self.wishes[app].is_sound() {
                self.release(app);
            }
        }
    }

    /// Approves each change that waits.
    pub fn approve_all(&mut self) {
        for app in (0..APPS.len()).filter(|app| APPS[*app].needs_approval) {
            let config = self.world.home().get(&APPS[app].config_path()).body;
            let Some(id) = config["status"]["pending"]["id"].as_str() else { continue };
            let shown = self.wishes[app].release_in(&config["status"]["observedSources"]);
            if config["metadata"]["annotations"]["desiredconfig.dev/approved"] != id
                && self.command("approve", app, &["--id", id])
            {
                self.wishes[app].approved.extend(shown);
            }
        }
    }

    pub fn delete_configs(&mut self) {
        for (app, wish) in APPS.iter().zip(&mut self.wishes) {
            wish.is_deleted = true;
            self.world.note(format!("a user deletes the config {}", app.name));
            self.world.home().delete(&app.config_path()).success();
        }
    }

    fn move_back(&mut self) {
        if let Some((item, app)) = self.last_move.take()
            && self.wishes[app].newest().items.contains(&item)
        {
            self.move_item("move back", item, app);
        }
    }

    fn move_item(&mut self, what: &'static str, item: String, from: usize) {
        let (mut giver, mut receiver) = (self.next_release(from), self.next_release(neighbour(from)));
        giver.items.remove(&item);
        receiver.items.insert(item);
        self.commit(what, from, vec![(from, giver), (neighbour(from), receiver)]);
    }

    fn roll_back_or_resume(&mut self, app: usize) {
        if self.wishes[app].rollback_to.is_some() {
            if self.command("resume", app, &[]) {
                self.wishes[app].rollback_to = None;
            }
            return;
        }
        // A request is void if a commit is still on its way, so the user waits until `history` shows the last one.
        let (status, wish) = (self.world.status(&APPS[app].config_path()), &self.wishes[app]);
        let [newest, earlier @ ..] = items(&status["history"]) else { return };
        let kept: Vec<_> = earlier.iter().filter(|revision| revision["kept"].is_object()).take(2).collect();
        let Some(target) = self.random.choice(kept) else { return };
        let release = wish.release_in(&target["sources"]);
        if wish.is_sound()
            && wish.release_in(&newest["sources"]) == Some(wish.newest_number())
            && self.command("rollback", app, &["--to", &target["revision"].to_string()])
        {
            self.wishes[app].rollback_to = release;
            self.wishes[app].allow_rollback();
        }
    }

    fn tamper(&mut self, app: usize) {
        let path = format!("/api/v1/namespaces/{NAMESPACE}/configmaps/{}-settings", APPS[app].name);
        if self.world.sites[APPS[app].site].cluster.merge(&path, &json!({"data": {"colour": "red"}})).ok() {
            self.did("edit by hand", APPS[app].name);
        }
    }

    /// Returns whether the command has succeeded.
    fn command(&mut self, verb: &'static str, app: usize, flags: &[&str]) -> bool {
        let output = self.world.operator.cli(&[&[verb, APPS[app].name, "-n", NAMESPACE], flags].concat(), "");
        if output.ok() {
            self.did(verb, output.stdout.trim());
        } else {
            self.world.note(format!("user: {verb} {} fails: {}", APPS[app].name, output.stderr.trim()));
        }
        output.ok()
    }

    fn new_item(&mut self) -> String {
        self.items_made += 1;
        format!("item-{}", self.items_made)
    }

    fn next_release(&self, app: usize) -> Release {
        Release { items: self.wishes[app].newest().items.clone(), flaw: None }
    }

    /// Commits these releases to the repository of `app`.
    fn commit(&mut self, what: &'static str, app: usize, releases: Vec<(usize, Release)>) {
        let (mut files, mut details) = (Vec::new(), String::new());
        for (app, release) in releases {
            let wish = &mut self.wishes[app];
            files.extend(APPS[app].files(wish.releases.len(), &release));
            details += &format!("{} {} is {release:?}, ", APPS[app].name, wish.releases.len());
            wish.releases.push(release);
            wish.rollback_to = None;
            if !wish.is_sound() {
                wish.allow_rollback();
            }
        }
        let files: Vec<_> = files.iter().map(|(path, text)| (&**path, &**text)).collect();
        let commit = self.world.remotes.commit(SITES[APPS[app].site], &files);
        for app in [app, neighbour(app)] {
            let wish = &mut self.wishes[app];
            wish.commits.extend(wish.releases.len().checked_sub(1).map(|number| (commit.clone(), number)));
        }
        self.did(what, &format!("{details}at {commit:.7}"));
    }

    fn did(&mut self, what: &'static str, details: &str) {
        *self.tally.entry(what).or_default() += 1;
        self.world.note(format!("user: {what}: {details}"));
    }
}
