//! The agent's decisions: what to make of a file, and whether the change stays.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    board::{Order, Place, Report, Step},
    edit::{Holding, edit},
    file::File,
    meaning::{meaning, unmirrored},
    mirror::{config_hash, is_up},
};
use crate::{compare::KindSchema, plan::patch::Undo, readiness};

/// A mirror pod that differs from a file this old does not lag: admission has changed it.
const MIRRORING: Duration = Duration::from_secs(120);

/// A change that has yet to prove itself. It is stored before the file is touched, and needs no API server to undo.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub order: String,
    pub place: Place,
    pub before: File,
    pub after: File,
    /// The config's changes with and without this one.
    pub holding: Option<Holding>,
    former: Undo,
    /// That of the mirror pod before.
    hash: Option<String>,
    /// Where that differed from its file.
    mutated: Vec<String>,
    pub phase: Phase,
    /// Of this phase.
    pub deadline: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Phase {
    Trying,
    /// With the cause. Stored before the file is put back, so that a crash can't make the failure pass for a rewrite.
    Restoring(String),
    /// The pod restarts for one of these two, and no other node may begin until it is back.
    Restored(String),
    Overtaken,
}

pub enum Beginning {
    Wait(&'static str),
    /// The file stays as it is, and this is what the config holds in it.
    Leave(Report, Option<Box<Holding>>),
    Try(Box<Trial>),
}

/// `age` is the time since the file was last changed. Fails with the cause of a refusal.
pub fn begin(
    order: &Order,
    (file, age): (&File, Duration),
    mirror: Option<&Value>,
    held: Option<&Holding>,
    (kind, deadline): (&KindSchema, Timestamp),
) -> Result<Beginning, String> {
    if file.pod["metadata"]["uid"].as_str().is_some_and(|uid| !uid.is_empty()) {
        return Err(format!(
            "{} sets metadata.uid, so the kubelet would show no new mirror pod to wait for",
            file.name
        ));
    }
    let held = held.filter(|_| !order.afresh);
    let mutated = mirror.map(|mirror| unmirrored(&file.pod, mirror)).unwrap_or_default();
    // Or the pod of somebody else's change would pass for that of ours.
    if !mutated.is_empty() && age < MIRRORING {
        return Ok(Beginning::Wait("its file has just been rewritten; waiting for the kubelet to show that"));
    }
    if !order.even_if_down && !mirror.is_some_and(is_up) {
        return Ok(Beginning::Wait("waiting for its pod to be Ready before the file is changed"));
    }
    let ignore = order.ignore.iter().map(|path| path.parse()).collect::<Result<_, _>>();
    let ignore = ignore.map_err(|error| format!("ignore: {error}"))?;
    let (pod, undo) = edit((&order.entries, ignore), (&file.pod, mirror.unwrap_or(&Value::Null)), held, kind)?;
    let hash = mirror.and_then(config_hash).map(str::to_owned);
    let original = held.filter(|held| held.written == file.pod).map_or(&file.text, |held| &held.original);
    let holding = |written: &Value| {
        (!undo.is_empty()).then(|| Holding { undo: undo.clone(), written: written.clone(), original: original.clone() })
    };
    if meaning(&pod) == meaning(&file.pod) {
        let report =
            Report { undo: undo.clone(), hash, ..Report::new(&order.id, Step::Unchanged, "its file is right") };
        return Ok(Beginning::Leave(report, holding(&file.pod).map(Box::new)));
    }
    let after = File::parse(&file.name, original.clone()).ok().filter(|original| original.pod == pod);
    Ok(Beginning::Try(Box::new(Trial {
        order: order.id.clone(),
        place: order.place.clone(),
        before: file.clone(),
        holding: holding(&pod),
        after: after.unwrap_or_else(|| file.with(pod)),
        former: held.map(|held| held.undo.clone()).unwrap_or_default(),
        hash,
        mutated,
        phase: Phase::Trying,
        deadline,
    })))
}

/// What the agent sees during a trial.
pub struct Sight<'a> {
    /// `None` if no file that can be read has the pod.
    pub file: Option<&'a File>,
    /// An error if the API server can't be asked.
    pub mirror: Result<Option<&'a Value>, &'a str>,
    /// The mirror pod has been as it is for a moment. Without probes, one that crashes is Ready for an instant.
    pub is_steady: bool,
    pub is_overdue: bool,
}

#[derive(Debug, PartialEq)]
pub enum Move {
    Wait,
    /// Write this file if there is one, and then enter the phase.
    Enter(Phase, Option<File>),
    /// With `Changed`, the trial's holding is the config's from now on.
    End(Report),
}

impl Trial {
    pub fn next(&self, sight: &Sight) -> Move {
        let mirror = sight.mirror.ok().flatten();
        let is_running = sight.file.zip(mirror).is_some_and(|(file, mirror)| {
            is_up(mirror) && unmirrored(&file.pod, mirror).iter().all(|place| self.mutated.contains(place))
        });
        let is_proven = is_running && (sight.is_steady || sight.is_overdue);
        let hash = mirror.and_then(config_hash).filter(|hash| Some(*hash) != self.hash.as_deref());
        let end = |step, message: &str| Report::new(&self.order, step, message);
        match &self.phase {
            Phase::Trying if sight.file.is_some_and(|file| self.taken_back(file).is_none()) => {
                Move::Enter(Phase::Overtaken, None)
            }
            Phase::Trying if is_proven && hash.is_some() => Move::End(Report {
                undo: self.holding.iter().map(|holding| holding.undo.clone()).next().unwrap_or_default(),
                hash: hash.filter(|_| sight.file.is_some_and(|file| file.pod == self.after.pod)).map(str::to_owned),
                ..end(Step::Changed, "its file is changed, and its new pod is Ready")
            }),
            Phase::Trying if sight.is_overdue => Move::Enter(Phase::Restoring(cause(sight, hash.is_some())), None),
            Phase::Restoring(cause) => match sight.file {
                Some(file) => Move::Enter(
                    Phase::Restored(format!("{cause}; the earlier file is restored")),
                    self.taken_back(file),
                ),
                None => Move::Enter(
                    Phase::Restored(format!("{cause}; its file is gone or unreadable, and was left so")),
                    None,
                ),
            },
            Phase::Restored(message) if is_proven || sight.is_overdue => Move::End(end(Step::Restored, message)),
            Phase::Overtaken if is_proven || sight.is_overdue => {
                Move::End(end(Step::Overtaken, "its file was rewritten"))
            }
            Phase::Trying | Phase::Restored(_) | Phase::Overtaken => Move::Wait,
        }
    }

    /// What to tell the operator meanwhile.
    pub fn report(&self) -> Report {
        let (step, message) = match &self.phase {
            Phase::Trying => (Step::Trying, "its file is changed; waiting for the new pod to be Ready"),
            Phase::Restoring(cause) => (Step::Trying, cause.as_str()),
            Phase::Restored(message) => (Step::Recovering, message.as_str()),
            Phase::Overtaken => (Step::Trying, "something else rewrote its file; waiting for that pod to be Ready"),
        };
        Report::new(&self.order, step, message)
    }

    /// The file without what is left in it of this change, if anything is. What others have changed since stays.
    fn taken_back(&self, file: &File) -> Option<File> {
        if file.pod == self.after.pod {
            return Some(File { name: file.name.clone(), ..self.before.clone() });
        }
        let mut pod = file.pod.clone();
        for undo in self.holding.iter().map(|holding| &holding.undo).chain([&self.former]) {
            undo.standing(&self.after.pod, &file.pod).towards(&self.before.pod).revert(&mut pod);
        }
        (pod != file.pod).then(|| file.with(pod))
    }
}

fn cause(sight: &Sight, is_new: bool) -> String {
    let why = match sight.mirror {
        Err(error) => error.to_owned(),
        Ok(Some(pod)) if is_new && is_up(pod) => "its mirror pod does not match the file".to_owned(),
        Ok(Some(pod)) if is_new => readiness::judge(pod, None, &readiness::Context::default()).message,
        Ok(_) => "the kubelet showed no new mirror pod".to_owned(),
    };
    format!("the changed pod was not Ready in time ({why})")
}
