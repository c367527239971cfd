//! A release named `web`, and an audit of its namespace.

use serde_json::{Value, json};
use testbed::{Config, Output, TempFolder, items, run, text, tool};

pub const PASSWORD: &str = "hunter2-hunter2";

pub struct Helm<'a> {
    pub config: &'a Config,
    pub program: &'a str,
    pub driver: &'a str,
    chart: TempFolder,
}

impl<'a> Helm<'a> {
    pub fn new(config: &'a Config, program: &'a str, driver: &'a str) -> Self {
        let chart = TempFolder::new("chart");
        chart.write("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n");
        Self { config, program, driver, chart }
    }

    pub fn run(&self, args: &[&str]) -> Output {
        let mut helm = self.config.cluster().command(tool(self.program));
        run(
            helm.env("HELM_DRIVER", self.driver)
                .current_dir(self.chart.path())
                .args(args)
                .args(["-n", &self.config.namespace]),
            "",
        )
    }

    pub fn try_deploy(&self, release: &str, manifests: &[Value]) -> Output {
        self.chart.write("templates/all.yaml", manifests.iter().map(|it| format!("---\n{it:#}\n")).collect::<String>());
        self.run(&["upgrade", "--install", release, "."])
    }

    #[track_caller]
    pub fn deploy(&self, manifests: &[Value]) {
        self.try_deploy("web", manifests).success();
    }
}

pub fn secret() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": PASSWORD}})
}

pub fn service() -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "front"},
           "spec": {"type": "NodePort", "selector": {"app": "app"}, "ports": [{"port": 80}]}})
}

pub fn audit(config: &Config, flags: &[&str]) -> Output {
    config.operator.cli(&[&["audit", "-n", &config.namespace], flags].concat(), "")
}

#[track_caller]
pub fn report(config: &Config, flags: &[&str], code: i32) -> Value {
    let output = audit(config, &[flags, &["-o", "json"]].concat());
    assert_eq!(output.code, code, "{output:?}");
    output.json()
}

/// Each object as `name sync`, sorted.
pub fn verdicts(report: &Value) -> Vec<String> {
    let mut all: Vec<_> =
        items(&report["objects"]).iter().map(|it| format!("{} {}", text(&it["name"]), text(&it["sync"]))).collect();
    all.sort();
    all
}
