//! The next steps of a move, and of its undoing.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{
    forest::{Forest, Member},
    json::{items, text},
    stop::{HelmRecords, Mark, as_before, disarmed, is_busy, stopped, was_suspended},
};
use crate::{
    api::names::{APPROVED, CONVERTED_FROM},
    convert::ObjectName,
    model::{
        ObjectKey,
        live::{annotation, is_terminating},
    },
};

/// The config or set that takes the place of a former object.
pub struct Successor {
    pub key: ObjectKey,
    /// Says why it has not taken its objects over yet.
    pub delay: Option<String>,
    /// Its first revision waits for an approval that nobody has given yet.
    pub awaits_first_approval: bool,
    /// The root of its tree, as `KIND/NAMESPACE/NAME`, if it converts in turn.
    pub root: Option<String>,
    /// Only `metadata` is kept, which is what a delete needs.
    pub object: Value,
}

impl Successor {
    /// Returns the former object that a config or a set was converted from.
    pub fn origin(config: &Value) -> Option<ObjectName> {
        let (kind, rest) = annotation(config, CONVERTED_FROM)?.split_once('/')?;
        let (namespace, name) = rest.split_once('/')?;
        Some(ObjectName::new(kind, namespace, name))
    }

    pub fn of(config: &Value) -> Self {
        let (metadata, status) = (&config["metadata"], &config["status"]);
        let ready = items(&status["conditions"]).find(|it| it["type"] == "Ready").unwrap_or(&Value::Null);
        // A workload that was unhealthy under the former tool stays so, and need not hold the move up.
        let entries: Vec<_> = items(&status["resources"]).collect();
        let has_all_objects = !entries.is_empty() && entries.iter().all(|entry| entry["sync"] == "InSync");
        let delay = if is_terminating(config) {
            Some("it is being deleted")
        } else if ready.is_null() || ready["observedGeneration"] != metadata["generation"] {
            Some("the operator has not seen it yet")
        } else {
            (ready["status"] != "True" && !has_all_objects).then(|| text(&ready["message"]))
        };
        let pending = &status["pending"];
        let root = ["/spec", "/spec/template/spec"]
            .iter()
            .find_map(|spec| config.pointer(&format!("{spec}/resourcesFrom/0/tree/ancestors/0"))?.as_str());
        let (api_version, kind) = (text(&config["apiVersion"]), text(&config["kind"]));
        Self {
            key: ObjectKey::new(api_version, kind, text(&metadata["namespace"]), text(&metadata["name"])),
            delay: delay.map(str::to_owned),
            awaits_first_approval: pending["reason"] == "AwaitingApproval"
                && items(&status["history"]).next().is_none()
                && annotation(config, APPROVED) != pending["id"].as_str(),
            root: root.map(str::to_owned),
            object: serde_json::json!({"metadata": metadata}),
        }
    }
}

/// Each write goes only to the version of the object that was observed.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Edits the former object to be this, so that its tool leaves it alone.
    Stop(ObjectName, Value),
    /// Edits the former object to be this, so that its tool goes on.
    Resume(ObjectName, Value),
    /// Previews the trees of these roots once more, and creates their configs.
    Create(Vec<ObjectName>),
    /// Previews the first revision of the former object's successor, and approves it if it changes nothing.
    Approve(ObjectName),
    /// Edits the former object to be this, so that deleting it deletes nothing else.
    Disarm(ObjectName, Value),
    /// Deletes the records, and then the former object without its dependents.
    Delete(ObjectName, Option<HelmRecords>),
    /// Deletes the former object's successor, and leaves the objects of that.
    Orphan(ObjectName),
    Wait(String),
}

/// What was observed of one move.
pub struct Move<'a> {
    pub forest: &'a Forest,
    pub members: Vec<Member<'a>>,
    pub successors: &'a BTreeMap<ObjectName, Successor>,
}

impl Move<'_> {
    /// Returns why the move must not begin or go on.
    pub fn refusals(&self) -> Vec<String> {
        let mut refusals = Vec::new();
        for member @ Member { name, object, .. } in &self.members {
            if is_removing(object) {
                continue;
            }
            if is_terminating(object) {
                refusals.push(format!("{name}: it is being deleted"));
            } else if was_suspended(object) {
                refusals.push(format!("{name}: it is suspended, so no config would take it over. Resume it first"));
            } else if member.is_root() {
                refusals.extend(self.forest.keeper_of(object).map(|why| format!("{name}: {why}")));
            }
        }
        refusals
    }

    /// Returns whether anything has been stopped.
    pub fn has_begun(&self) -> bool {
        self.members.iter().any(|member| Mark::of(member.object).is_some())
    }

    /// Returns the roots that have no config yet.
    pub fn new_roots(&self) -> Vec<ObjectName> {
        let roots = self.members.iter().filter(|member| member.is_root() && !is_removing(member.object));
        roots.filter(|root| !self.successors.contains_key(root.name)).map(|root| root.name.clone()).collect()
    }

    /// Returns the steps that can be taken now, in any order. There are none once the move is complete.
    pub fn next_steps(&self) -> Vec<Step> {
        let phases: [fn(&Self) -> Vec<Step>; 4] = [Self::stop, Self::create, Self::wait_for_successors, Self::remove];
        phases.iter().map(|phase| phase(self)).find(|steps| !steps.is_empty()).unwrap_or_default()
    }

    /// A parent would undo the edit of its child, so a child's turn comes when its parent has come to rest.
    fn stop(&self) -> Vec<Step> {
        let mut running = HashSet::new();
        let mut steps = Vec::new();
        for Member { name, object, parent, root } in &self.members {
            let target = stopped(object, root);
            let is_stopped = target == **object;
            if parent.is_some_and(|parent| running.contains(parent)) {
                running.insert(*name);
                continue;
            }
            let step = match (is_stopped, is_busy(object)) {
                _ if is_terminating(object) => continue,
                (true, false) => continue,
                (false, false) => Step::Stop((*name).clone(), target),
                // A sync began just as the Application was stopped, and would stay half done.
                (true, true)
                    if name.kind == "Application" && !self.successors.contains_key(root) && !is_removing(object) =>
                {
                    Step::Resume((*name).clone(), as_before(object))
                }
                (true, true) if name.kind == "Application" => continue,
                (_, true) => Step::Wait(format!("{name}: it is being applied")),
            };
            running.insert(*name);
            steps.push(step);
        }
        steps
    }

    fn create(&self) -> Vec<Step> {
        let roots = self.new_roots();
        if roots.is_empty() { Vec::new() } else { vec![Step::Create(roots)] }
    }

    fn wait_for_successors(&self) -> Vec<Step> {
        let wait = |member: &Member| match self.successors.get(member.name) {
            None => Some(format!("{}: it has no config yet", member.name)),
            Some(Successor { key, delay, .. }) => delay.as_ref().map(|delay| format!("{key}: {delay}")),
        };
        let awaits_approval =
            |member: &&Member| self.successors.get(member.name).is_some_and(|it| it.awaits_first_approval);
        let approvals = self.members.iter().filter(awaits_approval).map(|member| Step::Approve(member.name.clone()));
        approvals.chain(self.members.iter().filter_map(wait).map(Step::Wait)).collect()
    }

    /// An ApplicationSet would make its Applications again, so here too the parents go first.
    fn remove(&self) -> Vec<Step> {
        let step = |Member { name, object, .. }: &Member| {
            let target = disarmed(object);
            if target != **object {
                Step::Disarm((*name).clone(), target)
            } else if is_terminating(object) {
                Step::Wait(format!("{name}: it is being deleted"))
            } else {
                Step::Delete((*name).clone(), HelmRecords::of(name, object))
            }
        };
        self.members.iter().filter(|member| member.parent.is_none()).map(step).collect()
    }

    /// Returns the next steps that give the trees back to the former tool, or why that can no longer be done.
    pub fn undo_steps(&self) -> Result<Vec<Step>, String> {
        let is_past_undoing = |it: &&Member| is_removing(it.object) || (it.parent.is_none() && !it.is_root());
        if let Some(Member { root, .. }) = self.members.iter().find(is_past_undoing) {
            return Err(format!("the removal of {root} has begun, so its move can only be completed"));
        }
        let is_marked = |member: &&Member| Mark::of(member.object).is_some();
        let marked: Vec<_> = self.members.iter().filter(is_marked).collect();

        // A config would make its children again.
        let has_successor = |name: &ObjectName| self.successors.contains_key(name);
        let orphan = |name: &ObjectName| {
            let Successor { key, object, .. } = self.successors.get(name)?;
            Some(if is_terminating(object) {
                Step::Wait(format!("{key}: it is being deleted"))
            } else {
                Step::Orphan(name.clone())
            })
        };
        let uppermost = marked.iter().filter(|member| !member.parent.is_some_and(has_successor));
        let mut steps: Vec<_> = uppermost.filter_map(|member| orphan(member.name)).collect();
        if steps.is_empty() {
            // A commit during the move may have added a child, which the former tool will now make as well.
            let roots: HashSet<_> = marked.iter().map(|member| member.root.path()).collect();
            let added =
                self.successors.iter().filter(|(_, it)| it.root.as_ref().is_some_and(|root| roots.contains(root)));
            steps.extend(added.filter_map(|(name, _)| orphan(name)));
        }
        if !steps.is_empty() {
            return Ok(steps);
        }
        // Children go first here, since a parent that runs again may rewrite them, and so lose their marks.
        let parents: HashSet<_> = marked.iter().filter_map(|member| member.parent).collect();
        let leaves = marked.iter().filter(|member| !parents.contains(member.name));
        Ok(leaves.map(|member| Step::Resume(member.name.clone(), as_before(member.object))).collect())
    }
}

fn is_removing(object: &Value) -> bool {
    Mark::of(object).is_some_and(|mark| mark.removing)
}
