//! The requests to an OpenID Connect provider, and the check of the ID token that it gives.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use desiredconfig_http::{BasicAuth, Client, Roots, Route, is_loopback};
use http::{Request, Uri, header, request::Builder};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::{
    DecodingKey, Validation,
    errors::ErrorKind,
    jwk::{AlgorithmParameters, Jwk},
};
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use url::{Url, form_urlencoded};

use crate::view::text::escape_controls;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RESPONSE_BYTES: usize = 1 << 20;

/// A provider, and this server's registration with it. It caches nothing, so a rotated key or secret counts at once.
pub struct Provider {
    pub issuer: String,
    pub client_id: String,
    pub client_secret_file: PathBuf,
    /// These are trusted beside the public roots.
    pub extra_roots: Roots,
}

/// The provider's discovery document.
#[derive(Deserialize)]
pub struct Endpoints {
    issuer: String,
    pub authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// Parses a URL that credentials are sent to. They never cross a network in the clear.
pub fn secure_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).context("not a valid URL")?;
    let is_local = url.as_str().parse::<Uri>().is_ok_and(|uri| is_loopback(&uri));
    ensure!(url.scheme() == "https" || (url.scheme() == "http" && is_local), "it must be https://, except on loopback");
    ensure!(url.username().is_empty() && url.password().is_none(), "it must have no user or password");
    Ok(url)
}

impl Provider {
    pub fn client_secret(&self) -> anyhow::Result<String> {
        let path = self.client_secret_file.display();
        let bytes = std::fs::read(&self.client_secret_file).with_context(|| format!("cannot read {path}"))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let secret = text.trim();
        let is_one_line = !secret.is_empty() && !secret.contains(['\r', '\n']);
        ensure!(is_one_line && !is_malformed, "{path} must hold the client secret, as one line of text");
        Ok(secret.to_owned())
    }

    pub async fn discover(&self) -> anyhow::Result<Endpoints> {
        let url = format!("{}/.well-known/openid-configuration", self.issuer.trim_end_matches('/'));
        let document = self.send(Request::get(url), String::new()).await?;
        let endpoints = Endpoints::deserialize(document).context("the provider's discovery document is incomplete")?;
        let Endpoints { issuer, authorization_endpoint, token_endpoint, jwks_uri, .. } = &endpoints;
        ensure!(*issuer == self.issuer, "the provider calls itself {issuer:?}, and --oidc-issuer must be exactly that");
        for url in [authorization_endpoint, token_endpoint, jwks_uri] {
            secure_url(url).with_context(|| format!("the provider names the endpoint {url:?}"))?;
        }
        Ok(endpoints)
    }

    /// Redeems a code, and returns the ID token, unchecked, with the keys that may have signed it.
    pub async fn redeem(&self, code: &str, verifier: &str, redirect_uri: &str) -> anyhow::Result<(String, Vec<Jwk>)> {
        let endpoints = self.discover().await?;
        let secret = self.client_secret()?;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect_uri),
        ];
        let mut request =
            Request::post(&endpoints.token_endpoint).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let methods = &endpoints.token_endpoint_auth_methods_supported;
        if methods.as_ref().is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic")) {
            let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
            let auth = BasicAuth::new(escape(&self.client_id), escape(&secret));
            request = request.header(header::AUTHORIZATION, auth.header_value());
        } else {
            form.extend([("client_id", self.client_id.as_str()), ("client_secret", secret.as_str())]);
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let tokens = self.send(request, body).await?;
        let id_token = tokens["id_token"].as_str().context("the provider sent no ID token")?;

        let key_set = self.send(Request::get(&endpoints.jwks_uri), String::new()).await?;
        // A set may also have keys for encryption, of kinds that are not known here.
        let keys = key_set["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok());
        Ok((id_token.to_owned(), keys.collect()))
    }

    /// Returns the claims of a token that this provider has signed for this client and this login, and that is in date.
    pub fn verify(&self, id_token: &str, keys: &[Jwk], nonce: &str) -> anyhow::Result<Value> {
        let header = jsonwebtoken::decode_header(id_token).map_err(|_| anyhow!("the ID token is no signed JWT"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.issuer]);
        validation.set_audience(&[&self.client_id]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        validation.validate_nbf = true;
        // With a published symmetric key, anybody could sign.
        let is_public = |key: &&Jwk| !matches!(key.algorithm, AlgorithmParameters::OctetKey(_));
        let is_named = |key: &&Jwk| header.kid.is_none() || key.common.key_id == header.kid;
        for key in keys.iter().filter(is_public).filter(is_named).filter_map(|key| DecodingKey::from_jwk(key).ok()) {
            let claims = match jsonwebtoken::decode::<Value>(id_token, &key, &validation) {
                Ok(token) => token.claims,
                Err(error) => match error.kind() {
                    ErrorKind::InvalidSignature | ErrorKind::InvalidAlgorithm => continue,
                    ErrorKind::InvalidIssuer => bail!("the ID token is from another issuer"),
                    ErrorKind::InvalidAudience => bail!("the ID token is for another audience"),
                    ErrorKind::ExpiredSignature => bail!("the ID token has expired"),
                    ErrorKind::ImmatureSignature => bail!("the ID token is not valid yet"),
                    ErrorKind::MissingRequiredClaim(claim) => bail!("the ID token has no valid claim {claim}"),
                    _ => bail!("the ID token is malformed"),
                },
            };
            ensure!(claims["nonce"] == nonce, "the ID token has the nonce of another login");
            let is_for_this_client = claims.get("azp").is_none_or(|party| *party == self.client_id);
            ensure!(is_for_this_client, "the ID token was issued to another client");
            ensure!(claims["sub"] != "", "the ID token has no valid claim sub");
            return Ok(claims);
        }
        bail!("none of the provider's keys has signed the ID token")
    }

    async fn send(&self, request: Builder, body: String) -> anyhow::Result<Value> {
        let request = request.header(header::ACCEPT, "application/json").body(Body::from(body.into_bytes()))?;
        let client = Client::new(&Route::to(request.uri(), self.extra_roots.clone())?, None);
        let exchange = async {
            let response = client.send(request).await;
            let response = response.map_err(|error| anyhow!(error.with_trust_hint("--oidc-ca-file")))?;
            let status = response.status();
            let body = Limited::new(response.into_body(), MAX_RESPONSE_BYTES).collect().await;
            anyhow::Ok((status, body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
        };
        let reply = tokio::time::timeout(TIMEOUT, exchange).await.context("the provider did not answer")?;
        let (status, body) = reply.context("cannot reach the provider")?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        // The error's description is left out, since it may quote the request.
        let code = json["error"].as_str().map(|code| format!(": {}", escape_controls(code))).unwrap_or_default();
        ensure!(status.is_success(), "the provider answered {status}{code}");
        Ok(json)
    }
}
