//! `desiredconfig join`: makes a ServiceAccount in the cluster that is to be managed, and prints the Secret that reaches it.

use std::{collections::BTreeMap, process::ExitCode, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use desiredconfig_core::{
    api::{DeleteOptions, names},
    manifest::yaml,
};
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use super::{
    arguments,
    connection::{Connection, REQUEST_TIMEOUT},
    terminal,
};
use crate::cluster::{
    Client, Cluster, ClusterAccess, Health, ObjectClient, Request, Resource,
    other::{Kubeconfig, connect_once},
};

const RBAC: &str = "rbac.authorization.k8s.io";
const ACCOUNT_NAMESPACE: &str = "kube-system";
/// A controller fills in the token, and the API server's own caches must see it. Each is asked about this often.
const ATTEMPTS: u32 = 40;
const PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Secret, by which configs refer to the cluster. Choose the cluster with --context
    #[arg(value_parser = arguments::namespace)]
    name: String,
    /// The namespace of the Secret, which is that of the configs [default: none, so kubectl chooses]
    #[arg(short, long, value_parser = arguments::namespace)]
    namespace: Option<String>,
    /// A label for the Secret, by which a set can select the cluster; may be repeated
    #[arg(short, long = "label", value_name = "KEY=VALUE", value_parser = label)]
    labels: Vec<(String, String)>,
    /// The ClusterRole that the ServiceAccount gets
    #[arg(long, value_name = "NAME", default_value = "cluster-admin", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    cluster_role: String,
    /// Grant only the right to identify the cluster. `rights --other-cluster` prints what each config needs
    #[arg(long, conflicts_with = "cluster_role")]
    least_rights: bool,
    /// The URL at which the operator reaches the cluster. It is not tried from here [default: the context's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Issue a token that expires after this long [default: one that lasts until it is deleted]
    #[arg(long, value_name = "DURATION", value_parser = arguments::duration)]
    duration: Option<Duration>,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let label = text.split_once('=').filter(|(key, _)| !key.is_empty());
    label.map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

pub async fn run(args: Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let access = connection.access().await?;
    // A server that no config could use is refused before anything is made.
    read_back(&secret(&args, &access, "unknown"))?;
    let cluster = Cluster::new(Client::connect(access.clone(), REQUEST_TIMEOUT)?);
    let account =
        Account { client: ObjectClient::without_impersonation(&cluster), name: format!("desiredconfig-{}", args.name) };

    account.apply(&accounts(), json!({"automountServiceAccountToken": false})).await?;
    let role = if args.least_rights {
        let rule = json!({"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get", "watch"]});
        account.apply(&rbac("ClusterRole", "clusterroles"), json!({"rules": [rule]})).await?;
        &account.name
    } else {
        &args.cluster_role
    };
    account.bind(role).await?;
    terminal::note(&format!(
        "in {}, the ServiceAccount {ACCOUNT_NAMESPACE}/{} has the ClusterRole {role}",
        access.cluster_url, account.name
    ));
    let token = match args.duration {
        Some(duration) => account.expiring_token(duration).await?,
        None => account.lasting_token().await?,
    };
    let secret = secret(&args, &access, &token);
    if args.server.is_none() {
        try_out(&read_back(&secret)?).await?;
    }
    terminal::print(&yaml::to_string(&secret))?;
    Ok(ExitCode::SUCCESS)
}

fn secret(args: &Args, access: &ClusterAccess, token: &str) -> Value {
    let name = &args.name;
    let mut cluster = json!({"server": args.server.clone().unwrap_or_else(|| access.cluster_url.to_string())});
    if let Some(pem) = &access.authority {
        cluster["certificate-authority-data"] = BASE64_STANDARD.encode(pem.as_bytes()).into();
    }
    if let Some(server_name) = access.tls_server_name() {
        cluster["tls-server-name"] = server_name.into();
    }
    let kubeconfig = yaml::to_string(&json!({
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }));
    let mut metadata = json!({"name": name});
    if let Some(namespace) = &args.namespace {
        metadata["namespace"] = namespace.as_str().into();
    }
    if !args.labels.is_empty() {
        metadata["labels"] = json!(args.labels.iter().cloned().collect::<BTreeMap<_, _>>());
    }
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"kubeconfig": BASE64_STANDARD.encode(kubeconfig)}})
}

/// Reads the Secret as the operator will.
fn read_back(secret: &Value) -> anyhow::Result<Kubeconfig> {
    Kubeconfig::from_secret(secret)
        .map_err(|error| anyhow!("the Secret would be refused: {}; see --server", error.message))
}

/// A gateway in front of the API server may accept only logins of its own, and the caller's kubeconfig may skip the check
/// of the certificate.
async fn try_out(kubeconfig: &Kubeconfig) -> anyhow::Result<()> {
    for _ in 0..ATTEMPTS {
        match connect_once(kubeconfig, REQUEST_TIMEOUT).await.map_err(|error| anyhow!(error.message))?.1 {
            Health::Up { .. } => return Ok(()),
            Health::Unreachable(cause) => bail!("the new kubeconfig does not work: {cause}"),
            Health::Unauthorized | Health::Unknown => tokio::time::sleep(PAUSE).await,
        }
    }
    bail!("the server does not accept the new token; if it is a gateway, name the API server itself with --server")
}

fn accounts() -> Arc<Resource> {
    Resource::known("v1", "ServiceAccount", "serviceaccounts", true)
}

fn rbac(kind: &str, plural: &str) -> Arc<Resource> {
    Resource::known(&format!("{RBAC}/v1"), kind, plural, false)
}

/// The ServiceAccount. Its binding and the Secret with its token have the same name.
struct Account {
    client: ObjectClient,
    name: String,
}

impl Account {
    async fn apply(&self, resource: &Resource, mut object: Value) -> anyhow::Result<Value> {
        let key = resource.key(ACCOUNT_NAMESPACE, &self.name);
        object["apiVersion"] = resource.api_version.as_str().into();
        object["kind"] = (*resource.of.kind).into();
        object["metadata"]["name"] = self.name.as_str().into();
        let options = PatchParams::apply(names::MANAGER).force();
        let request = resource.within(&key.namespace).patch(&key.name, &options, &Patch::Apply(object));
        let applied = self.client.cluster.client.fetch(Request::new("patch", request)).await;
        applied.with_context(|| format!("cannot apply the {key}"))
    }

    async fn bind(&self, role: &str) -> anyhow::Result<()> {
        let (roles, bindings) =
            (rbac("ClusterRole", "clusterroles"), rbac("ClusterRoleBinding", "clusterrolebindings"));
        if self.client.get(&roles, &roles.key("", role)).await?.is_none() {
            bail!("there is no ClusterRole {role}");
        }
        let key = bindings.key("", &self.name);
        // The role of a binding cannot be edited.
        if let Some(live) = self.client.get_value(&bindings, &key).await?
            && live["roleRef"]["name"] != role
        {
            let deleted = self.client.delete(&bindings, &key, &live, &DeleteOptions::default()).await;
            deleted.with_context(|| format!("cannot replace the {key}"))?;
        }
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": ACCOUNT_NAMESPACE, "name": self.name}],
        });
        self.apply(&bindings, binding).await.map(drop)
    }

    async fn lasting_token(&self) -> anyhow::Result<String> {
        let secrets = Resource::known("v1", "Secret", "secrets", true);
        let request = json!({
            "metadata": {"annotations": {"kubernetes.io/service-account.name": self.name}},
            "type": "kubernetes.io/service-account-token",
        });
        let mut secret = self.apply(&secrets, request).await?;
        for _ in 0..ATTEMPTS {
            if let Some(token) = secret["data"]["token"].as_str() {
                return Ok(String::from_utf8_lossy(&BASE64_STANDARD.decode(token)?).into_owned());
            }
            tokio::time::sleep(PAUSE).await;
            secret =
                self.client.get_value(&secrets, &secrets.key(ACCOUNT_NAMESPACE, &self.name)).await?.unwrap_or_default();
        }
        bail!("no controller has issued a token in {:?}; ask for one that expires, with --duration", PAUSE * ATTEMPTS)
    }

    async fn expiring_token(&self, duration: Duration) -> anyhow::Result<String> {
        let body = json!({"spec": {"expirationSeconds": duration.as_secs()}}).to_string().into();
        let request =
            accounts().within(ACCOUNT_NAMESPACE).create_subresource("token", &self.name, &PostParams::default(), body);
        let reply: Value =
            self.client.cluster.client.fetch(Request::new("create", request)).await.context("cannot get a token")?;
        // The server may have shortened the duration.
        let expires_at = reply["status"]["expirationTimestamp"].as_str().unwrap_or_default();
        terminal::note(&format!("the token expires at {expires_at}; join again before then"));
        Ok(reply["status"]["token"].as_str().context("the server's reply has no token")?.to_owned())
    }
}
