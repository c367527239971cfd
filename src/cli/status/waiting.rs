//! The parts of a status that say what is held back: a pending change, and a set's stages.

use desiredconfig_core::api::{PendingReason, StagePhase, StageStatus};

use crate::{
    cli::{
        table::{Cell, table},
        terminal::{GREEN, RED, YELLOW},
    },
    view::{ConfigReport, ConfigState},
};

/// A stage with more configs than this shows only the first ones.
const MAX_NAMES: usize = 3;

/// Returns what waits, and the commands that show it and let it go. A status that is behind may name an earlier change.
pub fn pending_lines(report: &ConfigReport) -> Vec<String> {
    let pending = report.status.pending.as_ref().filter(|_| report.state != ConfigState::Pending);
    let Some(pending) = pending else { return Vec::new() };
    let target = format!("{} -n {}", report.id().command_name(), report.namespace);
    let approve = format!("desiredconfig approve {target} --id {}", pending.id);
    let last = match (pending.reason, &pending.until) {
        (PendingReason::AwaitingApproval, _) => format!("Approve it: {approve}"),
        (PendingReason::OutsideWindow, Some(until)) => format!("It starts at {until}. Start it now: {approve} --now"),
        (PendingReason::OutsideWindow, None) => format!("No window is known to open. Start it now: {approve} --now"),
    };
    vec![pending.changes.clone(), format!("Review it: desiredconfig diff {target}"), last]
}

/// Returns nothing for a config, or a set without stages.
pub fn stage_table(stages: &[StageStatus]) -> String {
    if stages.is_empty() {
        return String::new();
    }
    let header = ["STAGE", "PHASE", "UPDATED", "READY", "CONFIGS", "MESSAGE"];
    format!("\n{}", table(header, stages.iter().zip(1..).map(|(stage, number)| stage_row(number, stage))))
}

fn stage_row(number: usize, stage: &StageStatus) -> Vec<Cell> {
    let style = match stage.phase {
        StagePhase::Done => GREEN,
        StagePhase::Halted => RED,
        StagePhase::Waiting | StagePhase::Updating | StagePhase::Soaking => YELLOW,
    };
    let total = stage.configs.len();
    let names = match total {
        0 => "-".to_owned(),
        1..=MAX_NAMES => stage.configs.join(", "),
        _ => format!("{} and {} more", stage.configs[..MAX_NAMES].join(", "), total - MAX_NAMES),
    };
    vec![
        Cell::plain(number.to_string()),
        Cell::styled(format!("{:?}", stage.phase), style),
        Cell::plain(format!("{}/{total}", stage.updated)),
        Cell::plain(format!("{}/{total}", stage.ready)),
        Cell::plain(names),
        Cell::plain(&stage.message),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_stage_shows_how_far_it_is_and_what_it_waits_for() {
        let stages = json!([
            {"configs": ["a"], "updated": 1, "ready": 1, "phase": "Soaking", "message": "soaking until T"},
            {"configs": ["b", "c", "d", "e"], "updated": 0, "ready": 0, "phase": "Waiting", "message": "for stage 1"},
        ]);
        let expected = "
STAGE  PHASE    UPDATED  READY  CONFIGS             MESSAGE
1      Soaking  1/1      1/1    a                   soaking until T
2      Waiting  0/4      0/4    b, c, d and 1 more  for stage 1
";
        let shown = stage_table(&serde_json::from_value::<Vec<_>>(stages).unwrap());
        assert_eq!(anstream::adapter::strip_str(&shown).to_string(), expected);
    }
}
