//! What each earlier release stored opens whole in this build. `xtask/src/record/scenes` says what is in each
//! namespace. A recording is never changed to suit the code.

mod objects;
mod opening;
mod release;
mod revisions;
mod sources;
mod static_pods;

use serde_json::Value;
use testbed::{EtcdSnapshot, eventually};

use self::release::{Recording, Release};
use crate::person::{value, wait_value};

#[test]
fn what_a_release_stored_opens_with_no_write_and_is_then_guarded_and_removed() {
    for recording in Recording::all() {
        let release = Release::restore(&recording);
        let operator = release.upgrade();
        opening::opens_whole(&release, &operator);
        objects::corrects_drift(&release, &operator);
        if recording.has_revisions() {
            opening::finishes_the_handover(&release, &operator);
            objects::accepts_what_a_controller_wrote(&release, &operator);
            static_pods::undoes_the_recorded_changes(&release, &operator);
        }
        objects::removes_as_before(&release, &operator);
        if recording.has_revisions() {
            objects::leaves_only_what_is_kept(&release, &operator);
        }
    }
}

#[test]
fn recorded_revisions_hooks_and_fetched_content_are_carried_on() {
    for recording in Recording::with_revisions() {
        let release = Release::restore(&recording);
        for repository in sources::NAMESPACES {
            release.remotes.set_down(repository, true);
        }
        let operator = release.upgrade();
        sources::guards_the_last_good_content(&release, &operator);
        release.remotes.set_down("secret-chart", false);
        sources::keeps_the_generated_password_in_a_new_chart(&release, &operator);

        revisions::holds_each_rollback(&release, &operator);
        revisions::rolls_back_to_a_recorded_copy(&release, &operator);
        revisions::continues_after_the_running_hook(&release, &operator);
        revisions::reruns_the_failed_hook_only_on_request(&release, &operator);
        revisions::runs_finished_hooks_for_the_next_revision(&release, &operator);
        objects::restarts_only_on_new_data(&release, &operator);
    }
}

#[test]
fn what_was_asked_between_two_releases_is_carried_out() {
    for recording in Recording::all() {
        let release = Release::restore(&recording);
        let kubectl = |words: &str| release.cluster.kubectl(&words.split(' ').collect::<Vec<_>>());
        let drop_second = r#"[{"op":"remove","path":"/spec/resources/1"}]"#;
        kubectl(&format!("-n interrupted patch dcfg config --type=json -p {drop_second}"));
        kubectl("-n drifted label secret source touched=yes");
        kubectl("-n packed delete dcfg config --wait=false");
        kubectl("-n plain delete dcfg config --wait=false --cascade=orphan");
        eventually("the garbage collector has taken its finalizer off", || {
            !kubectl("-n plain get dcfg config -o jsonpath={.metadata.finalizers}").contains("orphan")
        });
        if recording.has_revisions() {
            sources::commit_a_rename(&release);
            sources::add_a_credential(&release);
        }

        let operator = release.upgrade();
        let [interrupted, packed, plain] =
            ["interrupted", "packed", "plain"].map(|name| release.config(&operator, name));
        wait_value(&interrupted, "second", Value::Null);
        assert_eq!(value(&interrupted, "created"), "1");
        eventually("the deleted configs are gone", || packed.object().is_null() && plain.object().is_null());
        assert!(value(&packed, "created").is_null() && packed.live("v1", "secrets/login").is_null());
        assert_eq!([value(&plain, "created"), value(&plain, "late")], ["1", "1"]);

        // With a new version of its source, only the digest shows that a secret manifest is the one that was applied.
        let drifted = release.config(&operator, "drifted");
        drifted.reconcile();
        assert_eq!(value(&drifted, "hidden"), "by hand");
        if recording.has_revisions() {
            sources::applies_the_rename(&release, &operator);
            sources::moves_private_copies_to_secrets(&release, &operator);
        }
    }
}

/// Otherwise the tests above could pass on a recording that lacks what they are about.
#[test]
fn each_recording_has_everything_that_is_stored() {
    let in_every_release = r#"desiredconfig.dev/inventory v:\"orphan\" desiredconfig.dev/first-inventory
        "origin":"adopted" "origin":"created" "wave":1 "prune": "applied":"v "mutated":true "finished": "role":"Absent"
        "role":"Patch" desiredconfig.dev/owner desiredconfig.dev/digest desiredconfig.dev/undo- "manager":"adopted/
        "manager":"oc" "manager":"desiredconfig/long-name/ "binaryData":{"manifests.gz.part" "data":{"digest":
        helm.sh/hook"#;
    let since_the_second = r#""keptOn": "spared": "restored": "lent": "dataChangedAt": "notRolled":true "hookRun":
        "hooks":["pre-upgrade","post-upgrade"] "kept":{ "secret":true "rollback":{ "lastHandledRollback": "slot":0
        "slot":1 "basis": .r1.1 .fetched0.1 desiredconfig.dev/former-owner desiredconfig.dev/data-digest
        desiredconfig.dev/data-changed-at desiredconfig.dev/hook-run "role":"StaticPod" "notes": "order": "report":
        node/state/state.json \"holdings\" \"Trying\""#;
    for recording in Recording::all() {
        let mut marks: Vec<_> = in_every_release.split_whitespace().collect();
        if recording.has_revisions() {
            marks.extend(since_the_second.split_whitespace());
        }
        marks.retain(|mark| !recording.lines.contains(mark));
        assert_eq!(marks, [""; 0], "missing from {}", recording.version);

        let snapshot = EtcdSnapshot::from_lines(&recording.lines);
        let configs = snapshot.objects().filter(|object| object["kind"] == "DesiredConfig");
        assert_eq!(configs.filter(|config| config["status"]["resources"].is_null()).count(), 1);
    }
}
