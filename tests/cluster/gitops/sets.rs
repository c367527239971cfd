//! The commands, given `set/NAME`.

use serde_json::{Value, json};
use testbed::Config;

use super::{cli, wait};
use crate::{bare, objects::config_map};

const RINGS: [&str; 3] = ["canary", "east", "west"];

fn spec(value: &str) -> Value {
    let template = json!({
        "metadata": {"name": "${{ ring.name }}"},
        "spec": {"targetNamespace": "set-commands-${{ ring.name }}", "resources": [config_map("a", value)]},
    });
    json!({
        "generators": [{"name": "ring", "list": RINGS.map(|name| json!({"name": name}))}],
        "stages": [{"where": "ring.name == 'canary'"}],
        "template": template,
    })
}

#[test]
fn a_set_is_previewed_approved_awaited_and_rolled_back() {
    let set = Config::new(bare(), "set-commands", "set/rings");
    let values = || {
        let path = |ring| format!("/api/v1/namespaces/set-commands-{ring}/configmaps/a");
        RINGS.map(|ring| set.cluster().get(&path(ring)).body["data"]["key"].take())
    };
    for ring in RINGS {
        set.cluster().namespace(&format!("set-commands-{ring}"));
    }
    set.set(spec("old"));
    assert!(wait(&set).success().contains("STAGE"));
    cli(&set, "diff", &[], "").success();
    assert!(bare().cli(&["status", "-n", "set-commands"], "").success().contains("set/rings"));
    assert!(cli(&set, "rights", &[], "").success().contains("impersonate"));

    let file = json!({"apiVersion": "desiredconfig.dev/v1", "kind": "DesiredConfigSet", "metadata": {"name": "rings"}, "spec": spec("new")});
    let of_file = bare().cli(&["diff", "-n", "set-commands", "-f", "-"], &file.to_string());
    let of_edit = cli(&set, "diff", &["-f", "-"], &file.to_string());
    let comment = cli(&set, "diff", &["-f", "-", "-o", "markdown"], &file.to_string());
    assert_eq!(comment.stdout.matches("~ ConfigMap a differs").count(), 1, "{comment:?}");
    assert!(
        cli(&set, "diff", &["-f", "-"], &config_map("a", "1").to_string()).stderr.contains("no DesiredConfigSet rings")
    );
    set.set(json!({"approval": "Manual"})).set(spec("new"));
    let status = set.wait("the change waits", |status| status["pending"].is_object());
    let id = testbed::text(&status["pending"]["id"]);
    let of_stored = cli(&set, "diff", &[], "");
    assert!(of_stored.stdout.contains(id), "{of_stored:?}");
    for diff in [of_file, of_edit, of_stored] {
        let expected = "~ ConfigMap a differs\n    in 3 configs: canary, east, west\n    .data.key";
        assert!(diff.code == 1 && diff.stdout.matches(expected).count() == 1, "{diff:?}");
        assert_eq!(diff.stdout.matches("~ ").count(), 2, "{diff:?}");
    }
    assert_eq!(wait(&set).code, 1);
    cli(&set, "approve", &["--id", id], "").success();
    bare().cli(&["status", "-n", "set-commands", "--wait"], "").success();
    assert_eq!(values(), ["new"; 3]);

    cli(&set, "rollback", &["--wait"], "").success();
    assert_eq!(values(), ["old"; 3]);
    for command in ["suspend", "pause", "resume", "resume", "reconcile", "history"] {
        cli(&set, command, &[], "").success();
    }
    wait(&set).success();
    assert_eq!(values(), ["new"; 3]);
}
