//! A kubeconfig's user, and which of its settings gives the credential.

use anyhow::{Context, bail, ensure};
use desiredconfig_http::BasicAuth;
use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, Cluster};

use super::{
    credential::{ClientCertificate, Credential, PemSetting, bearer_header},
    exec,
    oidc::Oidc,
    origin::UserOrigin,
    settings::{inline_or_file, non_empty, non_empty_secret},
};

/// A file with a token, a certificate or a key is read this often, since another program may replace it.
const FILE_REREAD_INTERVAL: SignedDuration = SignedDuration::from_secs(50);

/// The default user is anonymous.
#[derive(Default)]
pub struct User {
    settings: AuthInfo,
    /// A plugin with `provideClusterInfo` is given this.
    cluster: Cluster,
    oidc: Option<Oidc>,
}

impl User {
    pub fn new(settings: AuthInfo, cluster: Cluster, origin: UserOrigin) -> anyhow::Result<Self> {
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

    /// Gets a fresh credential. A token or password in the settings wins over OIDC, and either wins over a plugin. So
    /// does a client certificate.
    pub async fn credential(&mut self) -> anyhow::Result<Credential> {
        let from_settings = self.static_credential()?;
        if from_settings.authorization.is_some() {
            return Ok(from_settings);
        }
        if let Some(oidc) = &mut self.oidc {
            let from_issuer = oidc.credential().await.context("auth-provider")?;
            return Ok(Credential { certificate: from_settings.certificate, ..from_issuer });
        }
        match &self.settings.exec {
            Some(plugin) if from_settings.certificate.is_none() => {
                exec::run(plugin, &self.cluster).await.context("exec")
            }
            _ => Ok(from_settings),
        }
    }

    /// Whether the credential comes only from the settings and their files, and from no plugin or issuer.
    pub fn has_only_static_credentials(&self) -> bool {
        self.oidc.is_none() && self.settings.exec.is_none()
    }

    fn static_credential(&self) -> anyhow::Result<Credential> {
        let user = &self.settings;
        let certificate = client_certificate(user)?;
        let authorization = authorization(user)?;
        let has_files = user.token_file.is_some() || user.client_certificate.is_some() || user.client_key.is_some();
        let expires = if has_files { Some(Timestamp::now() + FILE_REREAD_INTERVAL) } else { None };
        Ok(Credential { authorization, certificate, expires })
    }
}

fn client_certificate(user: &AuthInfo) -> anyhow::Result<Option<ClientCertificate>> {
    const CERTIFICATE: &str = "client-certificate";
    const KEY: &str = "client-key";
    let certificate =
        inline_or_file(CERTIFICATE, non_empty(&user.client_certificate_data), non_empty(&user.client_certificate))?;
    let Some(certificate) = certificate else { return Ok(None) };
    let key = inline_or_file(KEY, non_empty_secret(&user.client_key_data), non_empty(&user.client_key))?;
    let key = key.context("client-certificate needs client-key")?;
    ClientCertificate::new(PemSetting { name: CERTIFICATE, pem: &certificate }, PemSetting { name: KEY, pem: &key })
        .map(Some)
}

/// As in kubectl, `tokenFile` wins over `token`, and `token` stands in when that file is empty or cannot be read.
fn authorization(user: &AuthInfo) -> anyhow::Result<Option<HeaderValue>> {
    let token_file = inline_or_file("tokenFile", None, non_empty(&user.token_file));
    if let Ok(Some(token)) = &token_file
        && !token.trim().is_empty()
    {
        return bearer_header("tokenFile", token).map(Some);
    }
    if let Some(token) = non_empty_secret(&user.token) {
        return bearer_header("token", token).map(Some);
    }
    if token_file?.is_some() {
        bail!("tokenFile is empty");
    }
    let password = non_empty_secret(&user.password).unwrap_or_default();
    Ok(non_empty(&user.username).map(|name| BasicAuth::new(name, password).header_value()))
}
