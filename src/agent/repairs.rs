//! Finds the files that have lost their changes, and starts the trial that puts those back.

use desiredconfig_core::plan::static_pods::{
    AppliedEdit, PodFile, PodState, Repair, RepairInput, StaticPodKey, plan_repair,
};

use super::{
    folder::ManifestFolder,
    orders,
    state::{AgentState, StateStore},
    trials::PhaseTimer,
};

/// A file that lacks changes which a config enforces.
pub struct RewrittenFile {
    /// The file's pod, as one of those configs names it.
    pub key: StaticPodKey,
    file: PodFile,
    edits: Vec<(StaticPodKey, AppliedEdit)>,
}

/// Leaves out a file that a repair has been tried on, and one that an order would be refused for.
pub fn find_rewritten(folder: &ManifestFolder, state: &AgentState) -> Vec<RewrittenFile> {
    let mut rewritten: Vec<RewrittenFile> = Vec::new();
    for key in &state.enforced {
        let (Some(edit), Ok(Some(file))) = (state.applied_edit(key), folder.find(key)) else { continue };
        if !edit.is_lost_from(&file) || state.repaired.get(&file.name) == Some(&file.pod) {
            continue;
        }
        let edit = (key.clone(), edit.clone());
        match rewritten.iter_mut().find(|known| known.file.name == file.name) {
            Some(known) => known.edits.push(edit),
            None => rewritten.push(RewrittenFile { key: key.clone(), file, edits: vec![edit] }),
        }
    }
    rewritten
}

/// Starts a trial if the file is due for a repair.
pub fn start_if_due(
    folder: &ManifestFolder,
    store: &mut StateStore,
    timer: &mut PhaseTimer,
    rewritten: &RewrittenFile,
    pod: PodState,
) {
    let RewrittenFile { file, edits, .. } = rewritten;
    let input = RepairInput {
        file,
        file_age: folder.age(file),
        edits,
        pod,
        recover_after: timer.timeout(),
        deadline: timer.deadline_from_now(),
    };
    let Some(Repair { trial, edits }) = plan_repair(&input) else { return };
    tracing::warn!(file = file.name, "the file has lost its changes and its pod is down, so they are put back");
    // These are saved together with the trial.
    store.state.repaired.insert(file.name.clone(), file.pod.clone());
    for (key, edit) in edits {
        store.state.set_applied_edit(&key, Some(edit));
    }
    timer.restart();
    orders::start_trial(folder, store, &trial);
}
