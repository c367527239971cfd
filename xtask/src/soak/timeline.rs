//! All that happened in a run, in one list by time: the users, the faults, the requests and what was stored.

use std::time::{Instant, SystemTime};

use serde_json::Value;
use testbed::{Change, items, text};

use super::apps::{APPS, SITES, owner_of, release_of};
use super::world::World;

/// Each line starts with the time of day in UTC, which the operator's log has too.
pub fn lines(world: &World) -> Vec<String> {
    let mut entries = world.journal.lock().clone();
    for (name, site) in SITES.iter().zip(&world.sites) {
        entries.extend(site.history.after(0).iter().map(|it| (it.at, format!("  {name} stores {}", describe(it)))));
        for request in site.proxy.calls() {
            let fault = request.fault.map(|fault| format!(", fault {fault:?}")).unwrap_or_default();
            let code = request.code.map_or("no answer".to_owned(), |code| code.to_string());
            let dry_run = if request.dry_run { " (dry run)" } else { "" };
            entries.push((
                request.at,
                format!("    {name} gets {} {}{dry_run}: {code}{fault}", request.verb, request.path),
            ));
        }
    }
    entries.sort();
    entries.into_iter().map(|(at, what)| format!("{} {what}", time_of_day(at))).collect()
}

fn time_of_day(at: Instant) -> String {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(at.elapsed());
    let seconds = time.as_secs();
    format!("{:02}:{:02}:{:02}.{:03}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60, time.subsec_millis())
}

fn describe(change: &Change) -> String {
    let object = &change.object;
    let details = match change.resource.as_str() {
        _ if change.is_deletion => "DELETED".to_owned(),
        "desiredconfigs" => describe_status(&object["status"]),
        "events" => format!("{} {}", object["reason"], object["message"]),
        _ => {
            let status = &object["status"];
            let counts = ["succeeded", "failed", "observedGeneration", "availableReplicas"];
            let counts = counts.iter().filter(|it| !status[**it].is_null()).map(|it| format!("{it} {}", status[*it]));
            let owner = owner_of(object).map(|app| format!("owner {}", APPS[app].name));
            let release = release_of(object).map(|release| format!("release {release}"));
            owner.into_iter().chain(release).chain(counts).collect::<Vec<_>>().join(", ")
        }
    };
    format!("{}/{}: {details}", change.resource, change.name())
}

fn describe_status(status: &Value) -> String {
    let newest = &status["history"][0];
    let ready = items(&status["conditions"]).iter().find(|it| it["type"] == "Ready").unwrap_or(&Value::Null);
    format!(
        "at {:.7}, enforces {}, revision {} of {:.7} is {} with hooks {}, {}: {}",
        text(&status["observedSources"][0]["revision"]),
        status["revision"],
        newest["revision"],
        text(&newest["sources"][0]["revision"]),
        text(&newest["outcome"]),
        newest["hooks"],
        text(&ready["reason"]),
        text(&ready["message"]),
    )
}
