//! The install files that are derived: the chart's copy of the CRD, and `deploy/` from the chart.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::cargo;

const NOTICE: &str = "# Generated from charts/desiredconfig by `cargo xtask generate`.\n";

const KUSTOMIZATION: &str = "\
# No Namespace and no CRD: `kubectl delete -k` would take configs and their objects with those. The operator applies the CRD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - desiredconfig.yaml
";

/// Returns each file's path, from the project's root, and its content.
pub fn files(crd: &str) -> Result<Vec<(PathBuf, String)>> {
    let mut helm = Command::new(testbed::try_tool("helm").map_err(anyhow::Error::msg)?);
    helm.current_dir(testbed::project_root()).env("KUBECONFIG", "/dev/null");
    helm.args(["template", "desiredconfig", "charts/desiredconfig", "--namespace=kube-system"]);
    let rendered = cargo::output(helm.arg("--set=crd.installedBy=operator"))?;
    let lines = rendered.lines().filter(|line| !line.is_empty() && !line.starts_with("# Source: "));
    let manifests: String = lines.flat_map(|line| [line, "\n"]).collect();
    Ok(vec![
        // Helm reads no file outside the chart.
        ("charts/desiredconfig/files/crd.yaml".into(), crd.to_owned()),
        ("deploy/desiredconfig.yaml".into(), format!("{NOTICE}{manifests}")),
        ("deploy/kustomization.yaml".into(), format!("{NOTICE}{KUSTOMIZATION}")),
    ])
}
