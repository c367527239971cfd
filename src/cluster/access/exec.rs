//! A credential plugin: `exec` in a kubeconfig's user.

use std::{io::IsTerminal, process::Stdio, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::{
    credential::{ClientCertificate, Credential, PemSetting, bearer_header},
    settings::non_empty,
};

/// This is long enough for a person to log in.
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Runs the plugin and returns the credential that it prints.
pub async fn run(exec: &ExecConfig, cluster: &Cluster) -> anyhow::Result<Credential> {
    let program = non_empty(&exec.command).context("command is missing")?;
    // Without a terminal, standard input may hold the manifests.
    let interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let needs_terminal = exec.interactive_mode == Some(ExecInteractiveMode::Always);
    ensure!(interactive || !needs_terminal, "interactiveMode is Always, and standard input is no terminal");
    let mut exec_info =
        json!({"kind": "ExecCredential", "apiVersion": exec.api_version, "spec": {"interactive": interactive}});
    if exec.provide_cluster_info {
        exec_info["spec"]["cluster"] = json!(ExecAuthCluster::try_from(cluster)?);
    }

    let mut command = Command::new(program);
    for variable in exec.env.iter().flatten() {
        if let (Some(name), Some(value)) = (variable.get("name"), variable.get("value")) {
            command.env(name, value);
        }
    }
    let child = command
        .args(exec.args.iter().flatten())
        .env("KUBERNETES_EXEC_INFO", exec_info.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| match non_empty(&exec.install_hint) {
            Some(hint) => anyhow!("cannot run {program}: {error}. {}", hint.trim()),
            None => anyhow!("cannot run {program}: {error}"),
        })?;
    let Ok(output) = tokio::time::timeout(PLUGIN_TIMEOUT, child.wait_with_output()).await else {
        bail!("{program} did not end within {PLUGIN_TIMEOUT:?}")
    };
    let output = output?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    parse_output(&output.stdout).with_context(|| format!("cannot use the output of {program}"))
}

fn parse_output(output: &[u8]) -> anyhow::Result<Credential> {
    // The parser's message would quote the token.
    let ExecCredential { status } = serde_saphyr::from_slice(output).map_err(|_| anyhow!("it is no ExecCredential"))?;
    let authorization = non_empty(&status.token).map(|token| bearer_header("token", token)).transpose()?;
    let certificate = match non_empty(&status.client_certificate_data) {
        Some(pem) => Some(ClientCertificate::new(
            PemSetting { name: "clientCertificateData", pem },
            PemSetting { name: "clientKeyData", pem: status.client_key_data.as_deref().unwrap_or_default() },
        )?),
        None => None,
    };
    ensure!(authorization.is_some() || certificate.is_some(), "it has neither a token nor a certificate");
    Ok(Credential { authorization, certificate, expires: status.expiration_timestamp })
}
