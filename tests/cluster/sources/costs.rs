//! Which commits have a source rendered again.

use serde_json::json;
use testbed::eventually_eq;

use super::{REMOTES, fixtures::config_with_own_operator, git, value, wait_ready_at};
use crate::objects::config_map;

#[test]
fn a_chart_is_rendered_again_only_if_a_file_that_it_has_read_changes() {
    let config = config_with_own_operator("costs-readme");
    let template = config_map("a", "{{ .Values.key }}").to_string();
    let files =
        [("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"), ("web/templates/a.yaml", &template)];
    let first = REMOTES.commit("costs-readme", &files);
    REMOTES.commit("costs-values", &[("values.yaml", "key: first")]);
    let mut source = git("costs-readme", "web");
    let values = json!({"file": "values.yaml", "git": git("costs-values", "")["git"]});
    source["helm"] = json!({"valuesFrom": [values, {"file": "/prod.yaml", "optional": true}]});
    config.set(json!({"resourcesFrom": [source]}));
    wait_ready_at(&config, &first);
    let renders = || config.operator.metric("desiredconfig_source_duration_seconds_count", &[("operation", "render")]);
    let before = renders();
    assert!(before.is_some());

    wait_ready_at(&config, &REMOTES.commit("costs-readme", &[("README.md", "new")]));
    let of_values = REMOTES.commit("costs-values", &[("README.md", "new")]);
    config.wait("it names the commit of the values", |status| status["observedSources"][1]["revision"] == of_values);
    assert_eq!((renders(), config.status()["revision"].take()), (before, json!(1)));

    REMOTES.commit("costs-values", &[("values.yaml", "key: second")]);
    eventually_eq("the value", || value(&config, "a"), "second");
    REMOTES.commit("costs-readme", &[("prod.yaml", "key: third")]);
    eventually_eq("the value", || value(&config, "a"), "third");
}
