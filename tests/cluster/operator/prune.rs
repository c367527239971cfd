//! The default policies for objects that a config drops or leaves.

use serde_json::{Value, json};
use testbed::{Config, items};

use crate::bare;
use crate::objects::config_map;
use crate::person::{value, wait_value};

fn with_one_created_and_one_adopted(namespace: &str) -> Config {
    let config = bare().config(namespace);
    config.cluster().post(&config.object_path("v1", "configmaps"), &config_map("adopted", "a")).success();
    config
        .set(json!({"resources": (["stays", "created", "adopted"].map(|name| config_map(name, "a")))}))
        .wait_for("Ready");
    assert_eq!(config.entry("ConfigMap", "created")["origin"], "created");
    assert_eq!(config.entry("ConfigMap", "adopted")["origin"], "adopted");
    config
}

#[track_caller]
fn assert_released(config: &Config) {
    let adopted = config.live("v1", "configmaps/adopted");
    assert_eq!(adopted["data"]["key"], "a");
    assert!(adopted["metadata"]["annotations"]["desiredconfig.dev/owner"].is_null(), "{adopted}");
}

#[test]
fn a_dropped_object_is_deleted_if_it_was_created_and_released_if_it_was_adopted() {
    let config = with_one_created_and_one_adopted("prune-dropped");
    config.set(json!({"resources": [config_map("stays", "a")]}));
    wait_value(&config, "created", Value::Null);
    config.wait("the inventory shrinks", |status| items(&status["resources"]).len() == 1);
    assert_released(&config);
    assert_eq!(value(&config, "stays"), "a");
}

#[test]
fn a_deleted_config_takes_along_only_what_it_created() {
    let config = with_one_created_and_one_adopted("prune-deleted");
    config.delete();
    assert_eq!([value(&config, "created"), value(&config, "stays")], [Value::Null, Value::Null]);
    assert_released(&config);
}
