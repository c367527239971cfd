//! An object that one config drops is not deleted while another may be about to list it.

use serde_json::{Value, json};
use testbed::{Config, Remotes, eventually, text};

use super::fixtures::{HangingRemote, child, config_with_own_operator, invalid_service, request_count};
use super::{REMOTES, cli, commit, git, operator, value, wait_ready_at};
use crate::approval::{approve, pending};
use crate::lifecycle::fixtures::{Steps, config_map, owner, uid};
use crate::preview::{actions, edited};

/// Two configs of one repository. The giver follows `giver/`, which has the ConfigMap `moved`.
struct Pair {
    repository: &'static str,
    giver: Config,
    receiver: Config,
    moved_uid: String,
}

impl Pair {
    /// The receiver follows `receiver/`. It polls only once an hour, so it looks only when a drop has it look.
    fn start(giver: Config, repository: &'static str) -> Self {
        commit(repository, &[("giver/a", "1"), ("giver/moved", "1"), ("receiver/b", "1")]);
        let receiver = Config::new(&giver.operator, &giver.namespace, "receiver");
        let mut sources = [git(repository, "giver"), git(repository, "receiver")];
        sources[1]["interval"] = "1h".into();
        for (config, mut source) in [&giver, &receiver].into_iter().zip(sources) {
            if repository.starts_with("private") {
                let login = json!({"username": Remotes::USERNAME, "password": Remotes::PASSWORD});
                let metadata = json!({"name": config.name});
                config
                    .create(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": login}));
                source["secretRef"] = metadata;
            }
            config.set(json!({"resourcesFrom": [source]}));
        }
        giver.wait_for("Ready");
        receiver.wait_for("Ready");
        Self { repository, moved_uid: uid(&giver.map("moved")), giver, receiver }
    }

    /// Makes one commit that moves the ConfigMap and writes these files.
    fn commit_move(&self, files: &[(&str, &str)]) -> String {
        REMOTES.git(self.repository, &["mv", "giver/moved.yaml", "receiver"]);
        REMOTES.commit(self.repository, files)
    }

    fn commit_removal(&self, path: &str) -> String {
        REMOTES.git(self.repository, &["rm", path]);
        REMOTES.commit(self.repository, &[])
    }

    #[track_caller]
    fn wait_kept(&self, why: &str) {
        wait_kept(&self.giver, "moved", "receiver", why);
    }

    #[track_caller]
    fn wait_handed_over(&self) {
        self.giver.expect("it has let go", || self.giver.entry("ConfigMap", "moved").is_null());
        assert_eq!(self.receiver.wait_sync("ConfigMap", "moved", "InSync")["origin"], "created");
        assert_eq!(uid(&self.giver.map("moved")), self.moved_uid);
    }
}

/// Waits until the entry of a dropped ConfigMap names the config that it is kept for, and the reason.
#[track_caller]
fn wait_kept(config: &Config, name: &str, awaited: &str, why: &str) {
    let awaited = format!("DesiredConfig {}/{awaited} ", config.namespace);
    config.expect(&format!("{name} is kept for the {awaited}which {why}"), || {
        let entry = config.entry("ConfigMap", name);
        assert!(config.has(name), "{name} was deleted\n{}", config.describe());
        [&awaited, why].iter().all(|words| text(&entry["message"]).contains(words))
    });
}

const BROKEN_KUSTOMIZATION: (&str, &str) = ("receiver/kustomization.yaml", "resources: [b.yaml, mvoed.yaml]");

#[test]
fn a_move_waits_for_a_receiver_with_a_typo_also_through_a_restart() {
    let pair = Pair::start(config_with_own_operator("moves-typo"), "moves-typo");
    pair.giver.set(json!({"onFailure": "RollBack", "progressDeadline": "1s"})).wait_for("Ready");
    pair.commit_move(&[BROKEN_KUSTOMIZATION]);
    pair.wait_kept("cannot load its sources");

    pair.giver.operator.restart();
    pair.giver.reconcile();
    pair.giver.stays("the wait is no failure of the revision", || {
        pair.giver.has("moved") && pair.giver.status()["revision"] == 2 && pair.giver.status()["rollback"].is_null()
    });
    pair.wait_kept("cannot load its sources");
    pair.commit_removal(BROKEN_KUSTOMIZATION.0);
    pair.receiver.reconcile();
    pair.wait_handed_over();
}

#[test]
fn a_move_waits_for_a_receiver_whose_own_credential_has_expired() {
    let pair = Pair::start(operator().config("moves-credential"), "private-moves");
    let set_password = |password: &str| {
        let path = pair.receiver.object_path("v1", "secrets/receiver");
        pair.receiver.cluster().merge(&path, &json!({"stringData": {"password": password}})).success();
    };
    set_password("expired");
    pair.receiver.wait_condition("SourceReady", "False", "");
    pair.commit_move(&[]);
    pair.wait_kept("cannot load its sources");
    set_password(Remotes::PASSWORD);
    pair.wait_handed_over();
}

#[test]
fn adding_first_and_dropping_later_starts_no_rollback_and_diff_says_hand_over() {
    let pair = Pair::start(operator().config("moves-two-steps"), "moves-two-steps");
    let Pair { giver, receiver, .. } = &pair;
    receiver.set(json!({"onFailure": "RollBack", "progressDeadline": "1s"})).wait_for("Ready");
    commit(pair.repository, &[("receiver/moved", "2")]);
    assert_eq!(receiver.reconcile().wait_for("Stalled")["reason"], "Conflict");
    receiver.stays("it is not rolled back", || receiver.status()["revision"] == 2 && value(giver, "moved") == "1");

    // The giver has not seen the next commit when the preview fetches it.
    let mut source = git(pair.repository, "giver");
    source["interval"] = "1h".into();
    giver.set(json!({"resourcesFrom": [source]})).wait_for("Ready");
    giver.reconcile();
    let dropped = pair.commit_removal("giver/moved.yaml");
    let preview = cli(
        giver,
        &["diff", "-f", "-", "-o", "json", "--allow-source", &super::prefix()],
        &edited(giver, json!({})).to_string(),
    );
    assert_eq!(actions(&preview), ["moved handOver"]);
    wait_ready_at(giver.reconcile(), &dropped);
    pair.wait_handed_over();
    assert_eq!(value(giver, "moved"), "2");
}

#[test]
fn a_rollback_releases_what_the_failed_revision_took_and_deletes_what_it_made() {
    let pair = Pair::start(operator().config("moves-rollback"), "moves-rollback");
    let Pair { giver, receiver, .. } = &pair;
    // Nothing has failed until the Deployment's deadline is over, so the handover is complete by then.
    let never_ready = crate::objects::deployment("broken:1").to_string();
    receiver.set(json!({"onFailure": "RollBack"})).wait_for("Ready");
    pair.commit_move(&[("receiver/app.yaml", &never_ready), ("receiver/new.yaml", &config_map("new").to_string())]);
    pair.wait_handed_over();
    assert!(receiver.has("new"));

    receiver.set(json!({"progressDeadline": "1s"})).wait_condition(
        "Stalled",
        "True",
        "rolled back from revision 2 to 1",
    );
    receiver.wait_gone("new");
    receiver.expect("it has let go", || receiver.entry("ConfigMap", "moved").is_null());
    assert_eq!((uid(&giver.map("moved")), owner(&giver.map("moved"))), (pair.moved_uid.clone(), ""));
}

#[test]
fn content_that_a_rollback_holds_back_keeps_a_dropped_object_until_it_is_mended() {
    let pair = Pair::start(operator().config("moves-held-back"), "moves-held-back");
    pair.receiver.set(json!({"onFailure": "RollBack"})).wait_for("Ready");
    let files = [("receiver/invalid.yaml", invalid_service()), ("receiver/moved.yaml", config_map("moved"))];
    let files = files.map(|(path, manifest)| (path, manifest.to_string()));
    REMOTES.commit(pair.repository, &files.each_ref().map(|(path, text)| (*path, text.as_str())));
    pair.receiver.reconcile().wait_condition("Stalled", "True", "rolled back");
    pair.commit_removal("giver/moved.yaml");
    pair.wait_kept("holds back");
    pair.commit_removal("receiver/invalid.yaml");
    pair.receiver.reconcile();
    pair.wait_handed_over();
}

#[test]
fn reconcile_prune_ends_the_wait_for_what_is_dropped_now_and_for_nothing_later() {
    let pair = Pair::start(operator().config("moves-prune"), "moves-prune");
    let giver = &pair.giver;
    wait_ready_at(giver, &commit(pair.repository, &[("giver/later", "1")]));
    pair.commit_move(&[BROKEN_KUSTOMIZATION]);
    pair.wait_kept("`desiredconfig reconcile config -n moves-prune --prune`");
    assert!(giver.reconcile().has("moved"));
    cli(giver, &["reconcile", &giver.name, "--prune"], "").success();
    giver.wait_gone("moved");

    pair.commit_removal("giver/later.yaml");
    wait_kept(giver, "later", "receiver", "cannot load its sources");
    pair.receiver.set(json!({"suspend": true}));
    giver.wait_gone("later");
}

#[test]
fn a_renamed_child_takes_its_objects_along_once_its_remote_answers() {
    let parent = operator().config("moves-renamed");
    let list = |name: &str, repository: &str| {
        parent.set(json!({"resources": [child(name, json!({"resourcesFrom": [git(repository, "")]}))]}));
        Config::new(operator(), &parent.namespace, name)
    };
    commit("moves-renamed-from", &[("moved", "1"), ("left", "1")]);
    commit("moves-renamed-to", &[("moved", "2")]);
    let old = list("old", "moves-renamed-from");
    old.wait_for("Ready");
    let before = uid(&old.map("moved"));

    // The two share no repository, only their parent.
    REMOTES.set_down("moves-renamed-to", true);
    let new = list("new", "moves-renamed-to");
    new.wait_condition("SourceReady", "False", "503");
    old.stays("nothing is deleted", || old.has("moved") && old.has("left"));
    REMOTES.set_down("moves-renamed-to", false);
    new.reconcile();
    old.expect("the old config is gone", || old.object().is_null());
    new.wait_for("Ready");
    assert_eq!((uid(&new.map("moved")), value(&new, "moved"), new.map("left")), (before, json!("2"), Value::Null));
}

#[test]
fn a_remote_that_starts_to_hang_delays_no_pruning_of_an_unrelated_config() {
    let [config, stranger] = ["config", "stranger"].map(|name| Config::new(operator(), "moves-stranger", name));
    commit("moves-mine", &[("a", "1"), ("dropped", "1")]);
    commit("moves-stranger", &[("b", "1")]);
    config.set(json!({"resourcesFrom": [git("moves-mine", "")]})).wait_for("Ready");
    stranger.set(json!({"resourcesFrom": [git("moves-stranger", "")]})).wait_for("Ready");

    let _hanging = HangingRemote::start("moves-stranger");
    let before = request_count("moves-stranger");
    eventually("a poll hangs", || request_count("moves-stranger") > before);
    REMOTES.git("moves-mine", &["rm", "dropped.yaml"]);
    REMOTES.commit("moves-mine", &[]);
    config.wait_gone("dropped");
    assert!(stranger.condition_is_true("SourceReady"), "the pruning came only after the poll had timed out");
}

#[test]
fn a_move_that_is_taken_back_deletes_nothing_although_the_receiver_is_the_first_to_know() {
    let pair = Pair::start(config_with_own_operator("moves-back"), "moves-back");
    pair.commit_move(&[BROKEN_KUSTOMIZATION]);
    pair.wait_kept("cannot load its sources");

    REMOTES.git(pair.repository, &["mv", "receiver/moved.yaml", "giver"]);
    REMOTES.git(pair.repository, &["mv", BROKEN_KUSTOMIZATION.0, "giver"]);
    wait_ready_at(&pair.receiver, &REMOTES.commit(pair.repository, &[]));
    wait_kept(&pair.giver, "moved", &pair.giver.name, "cannot load its sources");

    wait_ready_at(&pair.giver, &pair.commit_removal("giver/kustomization.yaml"));
    assert_eq!(uid(&pair.giver.map("moved")), pair.moved_uid);
}

#[test]
fn a_dropped_object_stays_if_the_change_that_waits_lists_it_again() {
    let pair = Pair::start(config_with_own_operator("moves-relisted"), "moves-relisted");
    pair.commit_move(&[BROKEN_KUSTOMIZATION]);
    pair.wait_kept("cannot load its sources");
    pair.giver.set(json!({"approval": "Manual"})).wait("the edit is seen", |status| status["approved"].is_object());

    REMOTES.git(pair.repository, &["mv", "receiver/moved.yaml", "giver"]);
    commit(pair.repository, &[("giver/a", "2")]);
    wait_ready_at(&pair.receiver, &pair.commit_removal(BROKEN_KUSTOMIZATION.0));
    wait_kept(&pair.giver, "moved", &pair.giver.name, "a pending approval holds back");

    approve(&pair.giver, &pending(&pair.giver, "")).wait_for("Ready");
    assert_eq!(uid(&pair.giver.map("moved")), pair.moved_uid);
}
