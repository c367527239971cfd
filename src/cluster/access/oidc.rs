//! The `oidc` auth provider. Many issuers take a refresh token only once, so the tokens are shared with kubectl through
//! the kubeconfig.

use std::{
    collections::HashMap,
    fs,
    io::Write,
    os::unix::fs::{MetadataExt, fchown},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use desiredconfig_core::manifest::yaml;
use http::{Request, StatusCode, header, request::Builder};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use kube::{client::ConfigExt, config::Kubeconfig};
use serde_json::Value;
use url::form_urlencoded;

use super::{
    credential::{Credential, basic, bearer, certificates, content},
    proxy::Proxy,
    route::{Route, explain},
};

const AUTHORITY: &str = "idp-certificate-authority";
const TIMEOUT: Duration = Duration::from_secs(30);
/// A token is replaced this many seconds before it expires.
const MARGIN: f64 = 10.0;

type Settings = HashMap<String, String>;

/// Where a user is defined, and how to tell a person that new tokens could not be saved there.
pub struct Origin {
    pub file: PathBuf,
    pub user: String,
    pub warn: fn(&str),
}

pub struct Oidc {
    settings: Settings,
    /// As the file last had them. They are older than `settings` if it could not be written.
    stored: Settings,
    origin: Origin,
}

impl Oidc {
    pub fn new(settings: Settings, origin: Origin) -> Self {
        Self { stored: settings.clone(), settings, origin }
    }

    pub async fn credential(&mut self) -> anyhow::Result<Credential> {
        if let Some(stored) = self.origin.read().ok().and_then(|mut all| self.origin.settings(&mut all).cloned())
            && stored != self.stored
        {
            (self.stored, self.settings) = (stored.clone(), stored);
        }
        let known = self.get("id-token").ok().map(credential).transpose()?;
        match known.filter(|known| known.expires > Some(Timestamp::now())) {
            Some(known) => Ok(known),
            None => self.refresh().await.context("id-token has expired, and cannot be refreshed"),
        }
    }

    fn get(&self, key: &str) -> anyhow::Result<&str> {
        self.settings
            .get(key)
            .map(String::as_str)
            .filter(|it| !it.is_empty())
            .with_context(|| format!("{key} is missing"))
    }

    async fn refresh(&mut self) -> anyhow::Result<Credential> {
        let grant = [("grant_type", "refresh_token"), ("refresh_token", self.get("refresh-token")?)];
        let (id, secret) = (self.get("client-id")?, self.get("client-secret").ok());
        let discovery =
            format!("{}/.well-known/openid-configuration", self.get("idp-issuer-url")?.trim_end_matches('/'));
        let (status, document) = self.ask(Request::get(discovery), &[]).await.context("idp-issuer-url")?;
        let endpoint = document["token_endpoint"].as_str();
        let endpoint = endpoint.with_context(|| format!("idp-issuer-url names no token_endpoint ({status})"))?;

        // Issuers take the client's name either in a header or in the form.
        let post = || Request::post(endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let login = basic(&escape(id), &escape(secret.unwrap_or_default())).context("client-id")?;
        let (mut status, mut tokens) = self.ask(post().header(header::AUTHORIZATION, login), &grant).await?;
        if !status.is_success() {
            let client = [("client_id", id)].into_iter().chain(secret.map(|secret| ("client_secret", secret)));
            (status, tokens) = self.ask(post(), &Vec::from_iter(grant.into_iter().chain(client))).await?;
        }
        ensure!(
            status.is_success(),
            "the issuer refused refresh-token, client-id or client-secret ({status}); log in again"
        );

        for (key, name) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
            self.settings
                .extend(tokens[name].as_str().filter(|it| !it.is_empty()).map(|token| (key.into(), token.into())));
        }
        match self.origin.save(&self.settings) {
            Ok(()) => self.stored = self.settings.clone(),
            Err(error) => {
                (self.origin.warn)(&format!("cannot save the new tokens in {}: {error:#}", self.origin.file.display()))
            }
        }
        credential(tokens["id_token"].as_str().context("the issuer sent no id_token")?)
    }

    async fn ask(&self, request: Builder, form: &[(&str, &str)]) -> anyhow::Result<(StatusCode, Value)> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.body(body.into_bytes().into()).context("not a valid URL")?;
        let path = self.get(AUTHORITY).ok().map(Into::into);
        let authority = content(AUTHORITY, self.get("idp-certificate-authority-data").ok(), &path)?;
        let mut trust = kube::Config::new(request.uri().clone());
        trust.root_cert = authority.map(|pem| certificates(AUTHORITY, &pem)).transpose()?;
        let tls = trust.rustls_client_config().with_context(|| format!("check {AUTHORITY}"))?;
        let route = Route { tls, server_name: None, proxy: Proxy::from_environment(request.uri())? };
        let reply = route.pool(None, Some(TIMEOUT)).request(request).await;
        let (head, body) =
            reply.map_err(|error| anyhow!("cannot reach the issuer: {}", explain(&error, AUTHORITY)))?.into_parts();
        let body =
            Limited::new(body, 1 << 20).collect().await.map_err(|error| anyhow!("the issuer's reply: {error}"))?;
        Ok((head.status, serde_json::from_slice(&body.to_bytes()).unwrap_or_default()))
    }
}

fn credential(id_token: &str) -> anyhow::Result<Credential> {
    let claims = id_token.split('.').nth(1).and_then(|claims| BASE64_URL_SAFE_NO_PAD.decode(claims).ok());
    let claims: Value = claims.and_then(|json| serde_json::from_slice(&json).ok()).context("id-token is no JWT")?;
    let expires = Timestamp::from_second((claims["exp"].as_f64().unwrap_or_default() - MARGIN) as i64);
    let expires = Some(expires.context("id-token has no valid expiry")?);
    Ok(Credential { authorization: Some(bearer("id-token", id_token)?), identity: None, expires })
}

impl Origin {
    /// With its paths as they are written.
    fn read(&self) -> anyhow::Result<Kubeconfig> {
        let bytes = fs::read(&self.file)?;
        Kubeconfig::from_yaml(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|_| anyhow!("not a valid kubeconfig"))
    }

    fn settings<'a>(&self, kubeconfig: &'a mut Kubeconfig) -> Option<&'a mut Settings> {
        let named = kubeconfig.auth_infos.iter_mut().find(|named| named.name == self.user)?;
        Some(&mut named.auth_info.as_mut()?.auth_provider.as_mut()?.config)
    }

    /// Under the lock that kubectl takes for the same.
    fn save(&self, settings: &Settings) -> anyhow::Result<()> {
        let lock = self.file.with_added_extension("lock");
        fs::File::create_new(&lock).with_context(|| format!("cannot create {}", lock.display()))?;
        let replaced = self.replace(settings);
        fs::remove_file(lock)?;
        replaced
    }

    /// The file is replaced whole or not at all. A link to it, its owner and its mode stay.
    fn replace(&self, settings: &Settings) -> anyhow::Result<()> {
        let mut kubeconfig = self.read()?;
        self.settings(&mut kubeconfig).context("the user is gone")?.clone_from(settings);
        let target = fs::canonicalize(&self.file)?;
        let old = fs::OpenOptions::new().write(true).open(&target)?.metadata()?;
        let mut new = tempfile::NamedTempFile::new_in(target.with_file_name(""))?;
        new.write_all(yaml::to_string(&serde_json::to_value(kubeconfig)?).as_bytes())?;
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_all()?;
        new.persist(target)?;
        Ok(())
    }
}
