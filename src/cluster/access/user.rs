//! A kubeconfig's user: which of its settings gives the credential.

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, Cluster};
use secrecy::{ExposeSecret, SecretString};

use super::{
    credential::{Credential, Identity, basic, bearer, content, given},
    exec,
    oidc::{Oidc, Origin},
};

/// How often a file with a token, a certificate or a key is read, since another program may replace it.
const REREAD: SignedDuration = SignedDuration::from_secs(50);

#[derive(Default)]
pub struct User {
    settings: AuthInfo,
    /// For a plugin that asks about it.
    cluster: Cluster,
    oidc: Option<Oidc>,
}

impl User {
    pub fn new(settings: AuthInfo, cluster: Cluster, origin: Origin) -> anyhow::Result<Self> {
        let mut oidc = None;
        if let Some(provider) = &settings.auth_provider {
            ensure!(
                provider.name == "oidc",
                "the auth-provider {:?} is not supported; use its exec plugin",
                provider.name
            );
            oidc = Some(Oidc::new(provider.config.clone(), origin));
        }
        Ok(Self { settings, cluster, oidc })
    }

    pub async fn credential(&mut self) -> anyhow::Result<Credential> {
        let stated = self.stated()?;
        match (&mut self.oidc, &self.settings.exec) {
            _ if stated.authorization.is_some() => Ok(stated),
            (Some(oidc), _) => {
                Ok(Credential { identity: stated.identity, ..oidc.credential().await.context("auth-provider")? })
            }
            (None, Some(plugin)) if stated.identity.is_none() => exec::run(plugin, &self.cluster).await.context("exec"),
            _ => Ok(stated),
        }
    }

    /// Whether no plugin or issuer has a part in the credential.
    pub fn has_only_files(&self) -> bool {
        self.oidc.is_none() && self.settings.exec.is_none()
    }

    /// What the settings and their files hold.
    fn stated(&self) -> anyhow::Result<Credential> {
        let user = &self.settings;
        let mut identity = None;
        if let Some(pem) =
            content("client-certificate", given(&user.client_certificate_data), &user.client_certificate)?
        {
            let key = content("client-key", secret(&user.client_key_data), &user.client_key)?;
            let key = key.context("client-certificate needs client-key")?;
            identity = Some(Identity::new(("client-certificate", &pem), ("client-key", &key))?);
        }
        let authorization = match (content("tokenFile", None, &user.token_file), secret(&user.token)) {
            (Ok(Some(token)), _) if !token.trim().is_empty() => Some(bearer("tokenFile", &token)?),
            (_, Some(token)) => Some(bearer("token", token)?),
            (Ok(Some(_)), None) => bail!("tokenFile is empty"),
            (Err(error), None) => return Err(error),
            (Ok(None), None) => {
                given(&user.username).and_then(|name| basic(name, secret(&user.password).unwrap_or_default()))
            }
        };
        let has_files =
            [&user.token_file, &user.client_certificate, &user.client_key].iter().any(|path| path.is_some());
        Ok(Credential { authorization, identity, expires: has_files.then(|| Timestamp::now() + REREAD) })
    }
}

fn secret(setting: &Option<SecretString>) -> Option<&str> {
    setting.as_ref().map(ExposeSecret::expose_secret).filter(|text| !text.is_empty())
}
