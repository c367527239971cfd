//! A credential plugin: `exec` in a kubeconfig's user.

use std::{io::IsTerminal, process::Stdio, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use jiff::Timestamp;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::credential::{Credential, Identity, bearer, given};

/// Long enough for a person to log in.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct Output {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

pub async fn run(exec: &ExecConfig, cluster: &Cluster) -> anyhow::Result<Credential> {
    let program = given(&exec.command).context("command is missing")?;
    // Without a terminal, standard input may hold the manifests.
    let interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let needs_terminal = exec.interactive_mode == Some(ExecInteractiveMode::Always);
    ensure!(interactive || !needs_terminal, "interactiveMode is Always, and standard input is no terminal");
    let mut request =
        json!({"kind": "ExecCredential", "apiVersion": exec.api_version, "spec": {"interactive": interactive}});
    if exec.provide_cluster_info {
        request["spec"]["cluster"] = json!(ExecAuthCluster::try_from(cluster)?);
    }
    let variables = exec.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let child = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| {
            let hint = given(&exec.install_hint).map(|hint| format!(". {}", hint.trim())).unwrap_or_default();
            anyhow!("cannot run {program}: {error}{hint}")
        })?;
    let Ok(output) = tokio::time::timeout(PATIENCE, child.wait_with_output()).await else {
        bail!("{program} did not end within {PATIENCE:?}")
    };
    let output = output?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    read(&output.stdout).with_context(|| format!("cannot use the output of {program}"))
}

fn read(output: &[u8]) -> anyhow::Result<Credential> {
    // The parser's message would quote the token.
    let Output { status } = serde_saphyr::from_slice(output).map_err(|_| anyhow!("it is no ExecCredential"))?;
    let key = ("clientKeyData", given(&status.client_key_data).unwrap_or_default());
    let identity = given(&status.client_certificate_data).map(|pem| Identity::new(("clientCertificateData", pem), key));
    let authorization = given(&status.token).map(|token| bearer("token", token)).transpose()?;
    ensure!(authorization.is_some() || identity.is_some(), "it has neither a token nor a certificate");
    Ok(Credential { authorization, identity: identity.transpose()?, expires: status.expiration_timestamp })
}
