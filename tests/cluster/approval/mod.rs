//! Changes that wait for a person or a window. The tests write the annotations that `approve` does.

mod changes;
mod guarding;

use serde_json::{Value, json};
use testbed::{Config, text};

/// Waits for a change with these words in its message, and returns its id.
#[track_caller]
pub fn pending(config: &Config, words: &str) -> String {
    let is_waiting = |status: &Value| {
        let ready = &status["conditions"][0];
        status["pending"].is_object()
            && ready["reason"] == status["pending"]["reason"]
            && text(&ready["message"]).contains(words)
    };
    let status = config.wait(&format!("a change waits, saying {words:?}"), is_waiting);
    assert!((0..3).all(|index| status["conditions"][index]["status"] == "False"), "{status}");
    text(&status["pending"]["id"]).to_owned()
}

pub fn approve<'a>(config: &'a Config, id: &str) -> &'a Config {
    let annotations = json!({"desiredconfig.dev/approved": id, "desiredconfig.dev/approved-by": "ada"});
    config.cluster().merge(&config.path(), &json!({"metadata": {"annotations": annotations}})).success();
    config
}
