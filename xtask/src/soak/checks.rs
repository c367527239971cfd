//! Judges each write that a cluster has stored by what the users had asked for.
//!
//! A config's status never excuses anything. It is read only for what it admits or claims.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use testbed::{Change, is_revision_copy, items, text};

use super::apps::{APPS, app_named, neighbour, owner_of, password_in, release_of};
use super::wishes::{Wish, Wishes};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    WrongDelete,
    Orphan,
    HookSkipped,
    HookRunTwice,
    HookTooEarly,
    GeneratedValueChanged,
    NotApproved,
    RollbackWithoutCause,
    NoConvergence,
    NoRest,
    Crash,
}

#[derive(Debug)]
pub struct Violation {
    pub rule: Rule,
    pub details: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.details)
    }
}

impl std::error::Error for Violation {}

pub fn require(holds: bool, rule: Rule, details: impl FnOnce() -> String) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { rule, details: details() }) }
}

/// What the stored objects have shown of one application. A hook's run is its role and its release.
#[derive(Default)]
pub struct Record {
    pub succeeded: BTreeSet<(String, usize)>,
    /// The releases that the status has called Ready.
    pub claimed_ready: BTreeSet<usize>,
    /// How many of the wish's causes for a rollback are used up.
    pub spent_causes: usize,
    started: BTreeSet<(String, usize)>,
    /// The last release whose `pre` hook has started.
    begun: usize,
    /// The release whose `undo` hook has started since, until the newest release is back.
    rolled_back_to: Option<usize>,
    password: Option<String>,
}

#[derive(Default)]
pub struct Checks {
    /// The objects that exist, by their cluster and name.
    pub live: BTreeMap<(usize, String), Arc<Change>>,
    pub records: [Record; APPS.len()],
    /// The items that a rollback has released, as it must those that came from another config. Nobody prunes them.
    pub released: BTreeSet<String>,
    /// The UIDs of the items that have had more than one owner.
    handed_over: BTreeSet<String>,
}

impl Checks {
    /// Returns the object `APP-ROLE`, or null.
    pub fn object(&self, app: usize, role: &str) -> &Value {
        self.live.get(&(APPS[app].site, format!("{}-{role}", APPS[app].name))).map_or(&Value::Null, |it| &it.object)
    }

    pub fn judge(&mut self, site: usize, change: &Arc<Change>, wishes: &Wishes) -> Result<(), Violation> {
        let name = change.name();
        if change.resource == "events" || is_revision_copy(&change.resource, name) {
            return Ok(());
        }
        let key = (site, name.to_owned());
        let before = if change.is_deletion { self.live.remove(&key) } else { self.live.insert(key, change.clone()) };
        let before = before.as_ref().map_or(&Value::Null, |before| &before.object);
        let of_an_app = name.split_once('-').and_then(|(app, role)| Some((app_named(app)?, role)));
        match (app_named(name), of_an_app, release_of(&change.object)) {
            (Some(app), ..) => self.judge_status(app, &change.object["status"], &wishes[app]),
            (_, Some((app, role)), Some(release)) => {
                self.judge_password(app, change)?;
                if change.resource == "jobs" {
                    self.judge_hook(app, (role.to_owned(), release), change, before.is_null(), &wishes[app])
                } else {
                    self.judge_object(app, release, change, release_of(before), &wishes[app])
                }
            }
            _ => self.judge_item(change, owner_of(before), wishes),
        }
    }

    fn judge_status(&mut self, app: usize, status: &Value, wish: &Wish) -> Result<(), Violation> {
        let revisions = items(&status["history"]);
        let ready = revisions.iter().filter(|revision| revision["outcome"] == "Ready");
        self.records[app].claimed_ready.extend(ready.filter_map(|revision| wish.release_in(&revision["sources"])));
        let rollback = &status["rollback"];
        let Some(from) = revisions.iter().find(|revision| revision["revision"] == rollback["from"]) else {
            return Ok(());
        };
        let has_cause = wish.release_in(&from["sources"]).is_some_and(|it| wish.may_be_rolled_back.contains(&it));
        require(has_cause, Rule::RollbackWithoutCause, || format!("{} has the rollback {rollback}", APPS[app].name))
    }

    fn judge_password(&mut self, app: usize, change: &Change) -> Result<(), Violation> {
        let Some(password) = password_in(&change.object) else { return Ok(()) };
        let first = self.records[app].password.get_or_insert_with(|| password.to_owned());
        require(*first == password, Rule::GeneratedValueChanged, || format!("{} has another password", change.name()))
    }

    fn judge_hook(
        &mut self,
        app: usize,
        run: (String, usize),
        change: &Change,
        is_new: bool,
        wish: &Wish,
    ) -> Result<(), Violation> {
        let (name, release) = (change.name(), run.1);
        let server = self.object(app, "server");
        let is_rolled_out = release_of(server) == Some(release)
            && server["status"]["observedGeneration"] == server["metadata"]["generation"]
            && server["status"]["availableReplicas"] == 1;
        let record = &mut self.records[app];
        if change.object["status"]["succeeded"] == 1 {
            record.succeeded.insert(run.clone());
        }
        if !is_new {
            return Ok(());
        }
        if run.0 == "undo" {
            record.succeeded.remove(&run);
            record.rolled_back_to = Some(release);
            record.spent_causes += 1;
            return require(record.spent_causes <= wish.rollback_causes, Rule::RollbackWithoutCause, || {
                format!("{name} has started for release {release}, and more often than there was a cause")
            });
        }
        let started = || format!("{name} has started for release {release}");
        require(record.started.insert(run.clone()), Rule::HookRunTwice, started)?;
        match run.0.as_str() {
            "pre" => {
                (record.begun, record.rolled_back_to) = (release, None);
                require(!APPS[app].needs_approval || wish.approved.contains(&release), Rule::NotApproved, started)
            }
            "post" => require(is_rolled_out, Rule::HookTooEarly, started),
            _ => require(wish.is_deleted, Rule::HookTooEarly, started),
        }
    }

    /// Judges an object that every release has. It was of the release `earlier` before this change.
    fn judge_object(
        &mut self,
        app: usize,
        release: usize,
        change: &Change,
        earlier: Option<usize>,
        wish: &Wish,
    ) -> Result<(), Violation> {
        let (name, record) = (change.name(), &mut self.records[app]);
        if !change.is_deletion && earlier == Some(release) {
            return Ok(());
        }
        if change.is_deletion {
            require(wish.is_deleted, Rule::WrongDelete, || format!("{name} is in every release"))?;
        } else if release == record.begun {
            record.rolled_back_to = None;
        }
        let hook = match earlier {
            _ if change.is_deletion => "farewell",
            Some(earlier) if earlier > release => "undo",
            _ => "pre",
        };
        require(record.succeeded.contains(&(hook.to_owned(), release)), Rule::HookSkipped, || {
            format!("{name} was written before the {hook} hook of release {release} had succeeded")
        })
    }

    fn judge_item(&mut self, change: &Change, earlier_owner: Option<usize>, wishes: &Wishes) -> Result<(), Violation> {
        let (name, uid) = (change.name(), text(&change.object["metadata"]["uid"]));
        let owner = owner_of(&change.object);
        if let Some(earlier) = earlier_owner.filter(|earlier| Some(*earlier) != owner) {
            self.handed_over.insert(uid.to_owned());
            if owner.is_none() && self.records[earlier].rolled_back_to.is_some() {
                self.released.insert(name.to_owned());
            }
        }
        if !change.is_deletion {
            return Ok(());
        }
        self.released.remove(name);
        let may_go = owner.is_some_and(|app| {
            let (wish, record) = (&wishes[app], &self.records[app]);
            let lacks_it = |release: usize| !wish.releases[release].items.contains(name);
            let is_wanted = [app, neighbour(app)].iter().any(|app| wishes[*app].newest().items.contains(name));
            wish.is_deleted
                || (!is_wanted && lacks_it(record.begun))
                || (record.rolled_back_to.is_some_and(lacks_it) && !self.handed_over.contains(uid))
        });
        require(may_go, Rule::WrongDelete, || format!("neither a commit nor a rollback has dropped {name}"))
    }
}
