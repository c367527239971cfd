//! A CRD that comes from the `crds/` of several releases.

use serde_json::json;
use testbed::Config;

use super::fixtures::*;
use crate::bare;

#[test]
fn the_first_config_keeps_a_charts_crd_and_a_remaining_one_takes_it_on() {
    let [first, second, third] = ["first", "second", "third"].map(|name| Config::new(bare(), "shared-crd", name));
    let path = format!("{CRDS}/widgets.shared-crd.example.com");
    let live = || first.cluster().get(&path).success();
    let install = |config: &Config, version: &str| {
        let crd = marked(annotated(config.widget_crd(), "chart-crd", "true"), "version", version);
        config.set(json!({"resources": [crd]})).wait_for("Ready");
    };
    let is_owned_by = |name: &str| owner(&live()).starts_with(&format!("shared-crd/{name}/"));
    install(&first, "1");
    let created = live();
    install(&second, "2");
    assert_eq!(live()["metadata"]["annotations"], created["metadata"]["annotations"]);
    assert!(!created.to_string().contains("chart-crd"), "{created}");

    first.delete();
    second.expect("it is handed over", || is_owned_by("second") && live()["metadata"]["annotations"]["version"] == "2");
    install(&third, "3");
    second.set(json!({"suspend": true})).delete();
    third.expect("it is adopted from a config that has left it behind", || is_owned_by("third"));
    assert_eq!(uid(&live()), uid(&created));
}
