//! What the clusters must come to once the faults have stopped.

use serde_json::Value;
use testbed::items;

use super::apps::{APPS, EDGE, HOME, SITES, neighbour, owner_of, release_of};
use super::checks::{Checks, Rule, Violation, require};
use super::wishes::Wishes;

/// Requires that each rollback which has a cause has happened.
pub fn rolled_back(checks: &Checks, wishes: &Wishes) -> Result<(), Violation> {
    for (app, wish) in wishes.iter().enumerate() {
        let runs = release_of(checks.object(app, "server"));
        let config = checks.live.get(&(HOME, APPS[app].name.to_owned()));
        let status = config.map_or(&Value::Null, |config| &config.object["status"]);
        let is_done = match wish.rollback_to {
            Some(release) => runs == Some(release),
            // A neighbour that is stuck may hold an item back, and a conflict is no cause for a rollback.
            None if wish.is_sound() || !wishes[neighbour(app)].is_sound() => true,
            None if checks.records[app].claimed_ready.is_empty() => true,
            None => {
                wish.release_in(&status["history"][0]["sources"]) == Some(wish.newest_number())
                    && status["rollback"].is_object()
                    && runs.is_some_and(|release| wish.releases[release].flaw.is_none())
            }
        };
        require(is_done, Rule::NoConvergence, || format!("{} is not rolled back, and runs {runs:?}", APPS[app].name))?;
    }
    Ok(())
}

/// Requires that the clusters have the newest releases and nothing else, and that all their hooks have run.
pub fn converged(checks: &Checks, wishes: &Wishes) -> Result<(), Violation> {
    for (index, (app, wish)) in APPS.iter().zip(wishes).enumerate() {
        let (name, newest, record) = (app.name, wish.newest_number(), &checks.records[index]);
        let unmet = |holds, what: &str| require(holds, Rule::NoConvergence, || format!("{name} {newest}: {what}"));
        for role in ["settings", "server"].into_iter().chain(app.is_chart.then_some("login")) {
            unmet(release_of(checks.object(index, role)) == Some(newest), &format!("its {role} is not applied"))?;
        }
        unmet(checks.object(index, "settings")["data"]["colour"] == "blue", "an edit by hand stays")?;
        for item in &wish.newest().items {
            let live = checks.live.get(&(app.site, item.clone())).map(|change| &change.object);
            let is_applied = live.is_some_and(|live| live["data"]["app"] == name && owner_of(live) == Some(index));
            unmet(is_applied, &format!("{item} is not applied"))?;
        }
        let is_ready = checks.live.get(&(HOME, name.to_owned())).is_some_and(|config| {
            let conditions = items(&config.object["status"]["conditions"]);
            conditions.iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
        });
        unmet(is_ready && record.claimed_ready.contains(&newest), "it is not Ready")?;
        for release in &record.claimed_ready {
            require(record.succeeded.contains(&("post".to_owned(), *release)), Rule::HookSkipped, || {
                format!("{name} {release} was called Ready without its post hook")
            })?;
        }
    }
    no_orphan(checks, |name| !name.starts_with("item-") || wishes.iter().any(|it| it.newest().items.contains(name)))
}

/// Requires that the deleted configs are gone, with all that they had made.
pub fn removed(checks: &Checks, _: &Wishes) -> Result<(), Violation> {
    for app in &APPS {
        let is_gone = !checks.live.contains_key(&(HOME, app.name.to_owned()));
        require(is_gone, Rule::NoConvergence, || format!("the config {} stays", app.name))?;
    }
    // A delete hook outlasts its config. The other object is the Secret with the kubeconfig.
    no_orphan(checks, |name| name.ends_with("-farewell") || name == SITES[EDGE])
}

fn no_orphan(checks: &Checks, is_wanted: impl Fn(&str) -> bool) -> Result<(), Violation> {
    checks.live.keys().try_for_each(|(_, name)| {
        require(is_wanted(name) || checks.released.contains(name), Rule::Orphan, || format!("nobody wants {name}"))
    })
}
