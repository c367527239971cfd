//! The `oidc` auth provider. Many issuers take a refresh token only once, so the tokens are shared with kubectl through
//! the kubeconfig.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use desiredconfig_http::{BasicAuth, Client, Proxy, Roots, Route};
use http::{Request, StatusCode, Uri, header, request::Builder};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use kube::client::Body;
use serde_json::Value;
use url::form_urlencoded;

use super::{
    credential::{Credential, bearer_header},
    origin::{ProviderSettings, UserOrigin},
    settings::inline_or_file,
};

const CA_SETTING: &str = "idp-certificate-authority";
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE_BYTES: usize = 1 << 20;
/// A token is replaced this long before it expires.
const EXPIRY_MARGIN_SECONDS: f64 = 10.0;

pub struct Oidc {
    settings: ProviderSettings,
    /// The settings as the file last had them. They are older than `settings` if the file could not be written.
    stored: ProviderSettings,
    origin: UserOrigin,
}

struct IssuerResponse {
    status: StatusCode,
    /// This is null if the body is no JSON, as that of an error page.
    json: Value,
}

impl Oidc {
    pub fn new(settings: ProviderSettings, origin: UserOrigin) -> Self {
        Self { stored: settings.clone(), settings, origin }
    }

    /// Returns the ID token, after refreshing it if it has expired.
    pub async fn credential(&mut self) -> anyhow::Result<Credential> {
        // kubectl may have saved newer tokens. If the file cannot be read again, those in memory are still worth trying.
        if let Ok(stored) = self.origin.load()
            && stored != self.stored
        {
            self.settings = stored.clone();
            self.stored = stored;
        }
        if let Some(id_token) = self.setting("id-token") {
            let current = credential_from(id_token)?;
            if current.expires > Some(Timestamp::now()) {
                return Ok(current);
            }
        }
        self.refresh().await.context("id-token has expired, and cannot be refreshed")
    }

    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn required_setting(&self, key: &str) -> anyhow::Result<&str> {
        self.setting(key).with_context(|| format!("{key} is missing"))
    }

    async fn refresh(&mut self) -> anyhow::Result<Credential> {
        let tokens = self.request_tokens().await?;
        for (setting, field) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
            if let Some(token) = tokens[field].as_str().filter(|token| !token.is_empty()) {
                self.settings.insert(setting.to_owned(), token.to_owned());
            }
        }
        match self.origin.save(&self.settings) {
            Ok(()) => self.stored = self.settings.clone(),
            Err(error) => {
                (self.origin.warn)(&format!("cannot save the new tokens in {}: {error:#}", self.origin.file.display()))
            }
        }
        credential_from(tokens["id_token"].as_str().context("the issuer sent no id_token")?)
    }

    async fn request_tokens(&self) -> anyhow::Result<Value> {
        let mut form =
            vec![("grant_type", "refresh_token"), ("refresh_token", self.required_setting("refresh-token")?)];
        let client_id = self.required_setting("client-id")?;
        let client_secret = self.setting("client-secret");
        let endpoint = self.discover_token_endpoint().await?;
        let post = || Request::post(&endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");

        // Some issuers take the client's ID and secret only in a header, and others only in the form.
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let client_auth = BasicAuth::new(escape(client_id), escape(client_secret.unwrap_or_default()));
        let mut response = self.send(post().header(header::AUTHORIZATION, client_auth.header_value()), &form).await?;
        if !response.status.is_success() {
            form.push(("client_id", client_id));
            if let Some(secret) = client_secret {
                form.push(("client_secret", secret));
            }
            response = self.send(post(), &form).await?;
        }

        let status = response.status;
        let is_unavailable = status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS;
        ensure!(!is_unavailable, "the issuer is unavailable ({status})");
        ensure!(
            status.is_success(),
            "the issuer refused refresh-token, client-id or client-secret ({status}); log in again"
        );
        Ok(response.json)
    }

    async fn discover_token_endpoint(&self) -> anyhow::Result<String> {
        let issuer = self.required_setting("idp-issuer-url")?.trim_end_matches('/');
        let request = Request::get(format!("{issuer}/.well-known/openid-configuration"));
        let IssuerResponse { status, json } = self.send(request, &[]).await.context("idp-issuer-url")?;
        let endpoint = json["token_endpoint"].as_str().map(str::to_owned);
        endpoint.with_context(|| format!("idp-issuer-url names no token_endpoint ({status})"))
    }

    async fn send(&self, request: Builder, form: &[(&str, &str)]) -> anyhow::Result<IssuerResponse> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let request = request.body(Body::from(body.into_bytes())).context("not a valid URL")?;
        let client = Client::new(&self.route_to(request.uri())?, Some(READ_TIMEOUT));
        let response = client
            .send(request)
            .await
            .map_err(|error| anyhow!("cannot reach the issuer: {}", error.with_trust_hint(CA_SETTING)))?;
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_RESPONSE_BYTES)
            .collect()
            .await
            .map_err(|error| anyhow!("the issuer's reply: {error}"))?;
        Ok(IssuerResponse { status, json: serde_json::from_slice(&body.to_bytes()).unwrap_or(Value::Null) })
    }

    fn route_to(&self, url: &Uri) -> anyhow::Result<Route> {
        let ca = inline_or_file(CA_SETTING, self.setting("idp-certificate-authority-data"), self.setting(CA_SETTING))?;
        let Some(pem) = ca else { return Ok(Route::to(url, Roots::default())?) };
        // As in kubectl, the issuer's own authority replaces the default roots.
        let tls = Roots::from_pem(CA_SETTING, pem.as_bytes())?.tls_config();
        Ok(Route { tls, server_name: None, proxy: Proxy::from_environment(url)? })
    }
}

/// A token without an `exp` claim counts as expired.
fn credential_from(id_token: &str) -> anyhow::Result<Credential> {
    let claims = jwt_claims(id_token).context("id-token is no JWT")?;
    let expires = claims["exp"].as_f64().unwrap_or_default() - EXPIRY_MARGIN_SECONDS;
    let expires = Timestamp::from_second(expires as i64).context("id-token has no valid expiry")?;
    Ok(Credential {
        authorization: Some(bearer_header("id-token", id_token)?),
        certificate: None,
        expires: Some(expires),
    })
}

/// The signature is not checked, since the API server does that.
fn jwt_claims(token: &str) -> Option<Value> {
    let json = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    serde_json::from_slice(&json).ok()
}
