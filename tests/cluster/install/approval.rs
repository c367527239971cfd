//! Who may approve a change, and that nobody else gets around that. No operator runs: the policy alone is tested.

use serde_json::{Value, json};
use testbed::{Client, Reply, eventually, text};

use super::{Account, STANDARD};

const APPROVED: &str = "desiredconfig.dev/approved";
const BY: &str = "desiredconfig.dev/approved-by";
const NOW: &str = "desiredconfig.dev/approved-now";

/// A config or a set that waits for approvals, with an `author` who has the role `edit` and an `approver`.
struct Gated {
    collection: String,
    manifest: Value,
    author: Client,
    approver: Client,
    approver_name: String,
}

impl Gated {
    /// Returns one config and one set.
    fn both(namespace: &str) -> [Self; 2] {
        let cluster = &STANDARD.cluster;
        let [author, approver] = ["author", "approver"].map(|name| Account::new(cluster, namespace, name));
        author.bind(namespace, "ClusterRole", "edit");
        approver.bind(namespace, "ClusterRole", "desiredconfig.desiredconfig:approve-configs");
        let sets = "desiredconfigsets.desiredconfig.dev";
        eventually("the roles hold", || {
            author.may("create", sets, namespace) && approver.may("approve", sets, namespace)
        });
        let set = json!({"generators": [{"name": "a", "list": []}], "template": {}});
        [("DesiredConfig", json!({})), ("DesiredConfigSet", set)].map(|(kind, mut spec)| {
            spec["approval"] = json!("Manual");
            spec["suspend"] = json!(true);
            let gated = Self {
                collection: format!("/apis/desiredconfig.dev/v1/namespaces/{namespace}/{}s", kind.to_lowercase()),
                manifest: json!({"apiVersion": "desiredconfig.dev/v1", "kind": kind, "metadata": {"name": "app"}, "spec": spec}),
                author: author.client(),
                approver: approver.client(),
                approver_name: format!("system:serviceaccount:{namespace}:approver"),
            };
            gated.author.post(&gated.collection, &gated.manifest).success();
            gated
        })
    }

    fn path(&self) -> String {
        format!("{}/app", self.collection)
    }

    fn annotate(&self, client: &Client, annotations: Value) -> Reply {
        client.merge(&self.path(), &json!({"metadata": {"annotations": annotations}}))
    }
}

#[track_caller]
fn assert_refused(reply: Reply, words: &str) {
    assert!(reply.code == 403 && text(&reply.body["message"]).contains(words), "{reply:?}");
}

#[test]
fn an_approval_takes_the_verb_approve_and_bears_the_requesters_name() {
    for gated in Gated::both("approvals") {
        let Gated { author, approver, approver_name: name, .. } = &gated;
        let admin: &Client = &STANDARD.cluster;
        let own_name = "system:serviceaccount:approvals:author";
        assert_refused(gated.annotate(author, json!({APPROVED: "a", BY: own_name})), "the verb approve");
        assert_refused(gated.annotate(author, json!({NOW: "a"})), "the verb approve");
        assert_refused(gated.annotate(approver, json!({APPROVED: "a"})), "your own name");
        assert_refused(gated.annotate(approver, json!({APPROVED: "a", BY: "another"})), "your own name");
        gated.annotate(approver, json!({APPROVED: "a", BY: name})).success();

        for change in [json!({APPROVED: "b"}), json!({NOW: "a"}), json!({BY: null})] {
            assert_refused(gated.annotate(admin, change), "your own name");
        }
        let mut copy = gated.manifest.clone();
        copy["metadata"] = json!({"name": "copy", "annotations": {APPROVED: "a", BY: name}});
        assert_refused(admin.post(&gated.collection, &copy), "your own name");

        assert_refused(approver.merge(&gated.path(), &json!({"spec": {"suspend": false}})), "may not impersonate");
        author.merge(&gated.path(), &json!({"spec": {"revisionHistoryLimit": 3}})).success();
        gated.annotate(author, json!({APPROVED: null, BY: null})).success();
    }
}

#[test]
fn an_author_may_tighten_the_gate_and_can_neither_loosen_nor_delete_it() {
    let window = |kind, hour| json!({"kind": kind, "schedule": format!("0 {hour} * * *"), "duration": "1h"});
    let (early, late, deny) = (window("Allow", 1), window("Allow", 2), window("Deny", 3));
    for gated in Gated::both("gates") {
        let edit = |client: &Client, spec: &Value| client.merge(&gated.path(), &json!({"spec": spec}));
        for (before, after, is_admitted) in [
            (json!({"approval": "Manual"}), json!({"approval": "Deletions"}), false),
            (json!({"approval": "Deletions"}), json!({"approval": null}), false),
            (json!({"approval": "Deletions"}), json!({"approval": "Manual"}), true),
            (json!({"windows": null}), json!({"windows": [early, deny]}), true),
            (json!({"windows": [early, late]}), json!({"windows": [deny, late]}), true),
            (json!({"windows": [early]}), json!({"windows": [early, late]}), false),
            (json!({"windows": [early]}), json!({"windows": [deny]}), false),
            (json!({"windows": [early, deny]}), json!({"windows": [early]}), false),
        ] {
            edit(&STANDARD.cluster, &before).success();
            let reply = edit(&gated.author, &after);
            if is_admitted { drop(reply.success()) } else { assert_refused(reply, "would loosen") }
        }
        if gated.manifest["kind"] == "DesiredConfigSet" {
            assert_refused(edit(&gated.author, &json!({"maxDeletions": 4})), "would loosen");
            edit(&gated.author, &json!({"maxDeletions": 2})).success();
        }

        let rerun =
            json!({"desiredconfig.dev/reconcile-requested-at": "t", "desiredconfig.dev/rerun-requested-at": "t Job/a"});
        assert_refused(gated.annotate(&gated.author, rerun), "run a Job again");
        let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "1"});
        assert_refused(
            gated.author.merge(&gated.path(), &json!({"metadata": {"ownerReferences": [owner]}})),
            "would delete",
        );
        assert_refused(gated.author.delete(&gated.path()), "would delete");
        assert_refused(gated.author.delete(&gated.collection), "would delete");
        edit(&STANDARD.cluster, &json!({"approval": null, "windows": null})).success();
        gated.author.delete(&gated.path()).success();
    }
}
