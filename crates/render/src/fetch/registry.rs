//! The pulling half of the OCI distribution API, for one repository. Everything here blocks.

use std::{collections::HashMap, path::Path};

use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use regex_lite::Regex;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    context::FetchContext,
    digest::parse_digest,
    http_client::{Downloaded, HttpClient, HttpResponse},
    http_errors::{Authentication, bad_status},
};
use crate::{
    address::{Address, has_only},
    error::RenderError,
};

const MANIFEST_MEDIA_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
                                    application/vnd.oci.image.index.v1+json, \
                                    application/vnd.docker.distribution.manifest.v2+json";
const DOCKER_HUB: &str = "registry-1.docker.io";
const DOCKER_HUB_TOKEN_SERVICE: &str = "https://auth.docker.io/token";
const MAX_TAGS: usize = 200_000;
const MAX_TAG_BYTES: usize = 128;
const MAX_TAG_PAGE_MIB: u64 = 8;
const MAX_MANIFEST_MIB: u64 = 4;
const MAX_REFERRER_PAGES: usize = 20;
const MAX_TOKEN_MIB: u64 = 1;

pub struct Registry<'a> {
    context: &'a FetchContext,
    client: HttpClient<'a>,
    /// The `oci://` address as the user wrote it, for messages.
    repository: Address,
    /// The address of `/v2/NAME/` on the registry's server.
    api_base: Address,
    /// The header that answered the registry's last challenge.
    authorization: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    #[serde(default)]
    pub media_type: String,
    pub digest: String,
    #[serde(default)]
    pub size: u64,
    pub annotations: Option<HashMap<String, String>>,
}

/// A manifest that is attached to another one.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Referrer {
    pub artifact_type: Option<String>,
    pub digest: String,
}

/// A manifest or an index.
#[derive(Default, Deserialize)]
struct Manifest {
    layers: Option<Vec<Layer>>,
    manifests: Option<Vec<Referrer>>,
}

impl<'a> Registry<'a> {
    pub fn new(context: &'a FetchContext, repository: &Address) -> Result<Self, RenderError> {
        let mut name = repository.segments().join("/");
        if name.is_empty() || !has_only(&name, "._-/") {
            let hint = "a tag or digest has a field of its own";
            return Err(RenderError::permanent(format!("{repository} does not end in a repository's name; {hint}")));
        }
        let endpoint = context.access.endpoint(repository)?;
        if endpoint.host() == DOCKER_HUB && !name.contains('/') {
            name.insert_str(0, "library/");
        }
        let api_base = endpoint.join(&format!("v2/{name}/"))?;
        let client = HttpClient::for_registry(context, &endpoint)?;
        Ok(Self { context, client, repository: repository.clone(), api_base, authorization: None })
    }

    /// Returns all tags, from every page of the list.
    pub fn tags(&mut self) -> Result<Vec<String>, RenderError> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let mut tags = Vec::new();
        let mut address = self.api_base.join("tags/list")?;
        loop {
            let response = self.request(&Method::GET, &address)?;
            let next_link = response.header("link").and_then(next_page_link);
            let next = next_link.map(|link| address.resolve_link(link)).transpose()?;
            let page: Page = self.parse_json(&response.read(MAX_TAG_PAGE_MIB)?.bytes, "list of tags")?;
            let page_tags = page.tags.unwrap_or_default();
            if page_tags.is_empty() {
                return Ok(tags);
            }
            tags.extend(page_tags);
            let Some(next) = next else { return Ok(tags) };
            if tags.len() > MAX_TAGS {
                return Err(RenderError::permanent(format!("{} has more than {MAX_TAGS} tags", self.repository)));
            }
            // Only the link's query is taken, so that it cannot lead to another server or repository.
            address.url.set_query(next.url.query());
        }
    }

    /// Returns the digest of a tag's manifest.
    pub fn resolve_tag(&mut self, tag: &str) -> Result<String, RenderError> {
        if !(1..=MAX_TAG_BYTES).contains(&tag.len()) || tag.starts_with(['.', '-']) || !has_only(tag, "._-") {
            return Err(RenderError::permanent(format!("{tag:?} is not a valid tag")));
        }
        // Docker Hub counts a GET against the limit on pulls, but not a HEAD.
        let response = self.request(&Method::HEAD, &self.api_base.join(&format!("manifests/{tag}"))?)?;
        if response.status() == StatusCode::OK
            && let Some(digest) = response.header("docker-content-digest").and_then(parse_digest)
        {
            return Ok(digest);
        }
        Ok(self.manifest(tag, "tag")?.digest)
    }

    /// Returns the layers of the manifest with this digest. There is at least one.
    pub fn layers(&mut self, digest: &str) -> Result<Vec<Layer>, RenderError> {
        let downloaded = self.manifest(&self.require_sha256(digest)?, "digest")?;
        self.verify_digest(&downloaded.digest, digest)?;
        let manifest: Manifest = self.parse_json(&downloaded.bytes, "manifest")?;
        let layers = manifest.layers.filter(|layers| !layers.is_empty());
        layers.ok_or_else(|| {
            RenderError::permanent(format!("{}@{digest} has no layers: is it an index?", self.repository))
        })
    }

    /// Saves a layer to a file, and checks its digest.
    pub fn download(&mut self, layer: &Layer, path: &Path) -> Result<(), RenderError> {
        let expected = self.require_sha256(&layer.digest)?;
        let actual = self.request(&Method::GET, &self.api_base.join(&format!("blobs/{expected}"))?)?.save(path)?;
        self.verify_digest(&actual, &expected)
    }

    /// Reads a small layer, and checks its digest.
    pub fn read(&mut self, layer: &Layer) -> Result<Vec<u8>, RenderError> {
        let expected = self.require_sha256(&layer.digest)?;
        let response = self.request(&Method::GET, &self.api_base.join(&format!("blobs/{expected}"))?)?;
        let downloaded = response.read(MAX_MANIFEST_MIB)?;
        self.verify_digest(&downloaded.digest, &expected)?;
        Ok(downloaded.bytes)
    }

    /// Returns the layers of the manifest with this tag or digest, or none if there is no such manifest.
    pub fn layers_if_any(&mut self, reference: &str) -> Result<Vec<Layer>, RenderError> {
        Ok(self.manifest_if_any(reference)?.layers.unwrap_or_default())
    }

    /// Returns what is attached to a manifest. A registry without the referrers API keeps that list under a tag.
    pub fn referrers(&mut self, digest: &str) -> Result<Vec<Referrer>, RenderError> {
        let mut referrers = Vec::new();
        let mut address = self.api_base.join(&format!("referrers/{digest}"))?;
        for _ in 0..MAX_REFERRER_PAGES {
            let response = self.request(&Method::GET, &address)?;
            if matches!(response.status().as_u16(), 400 | 404..=406 | 501) {
                break;
            }
            let next_link = response.header("link").and_then(next_page_link);
            let next = next_link.map(|link| address.resolve_link(link)).transpose()?;
            let page: Manifest = self.parse_json(&response.read(MAX_MANIFEST_MIB)?.bytes, "list of referrers")?;
            referrers.extend(page.manifests.unwrap_or_default());
            let Some(next) = next else { break };
            address.url.set_query(next.url.query());
        }
        if referrers.is_empty() {
            referrers = self.manifest_if_any(&digest.replace(':', "-"))?.manifests.unwrap_or_default();
        }
        Ok(referrers)
    }

    fn manifest_if_any(&mut self, reference: &str) -> Result<Manifest, RenderError> {
        let response = self.request(&Method::GET, &self.api_base.join(&format!("manifests/{reference}"))?)?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(Manifest::default());
        }
        self.parse_json(&response.read(MAX_MANIFEST_MIB)?.bytes, "manifest")
    }

    /// `kind` says for a message whether the reference is a tag or a digest.
    fn manifest(&mut self, reference: &str, kind: &str) -> Result<Downloaded, RenderError> {
        let response = self.request(&Method::GET, &self.api_base.join(&format!("manifests/{reference}"))?)?;
        if response.status() == StatusCode::NOT_FOUND {
            return Err(RenderError::permanent(format!(
                "{} has no {kind} {reference}, or was not found",
                self.repository
            )));
        }
        response.read(MAX_MANIFEST_MIB)
    }

    fn require_sha256(&self, digest: &str) -> Result<String, RenderError> {
        parse_digest(digest)
            .ok_or_else(|| RenderError::permanent(format!("{} names a digest that is not SHA-256", self.repository)))
    }

    fn verify_digest(&self, actual: &str, expected: &str) -> Result<(), RenderError> {
        if actual == expected {
            return Ok(());
        }
        let repository = &self.repository;
        Err(RenderError::transient(format!(
            "{repository} sent content with the digest {actual} in place of {expected}"
        )))
    }

    fn parse_json<T: DeserializeOwned>(&self, bytes: &[u8], what: &str) -> Result<T, RenderError> {
        serde_json::from_slice(bytes)
            .map_err(|_| RenderError::permanent(format!("{} sent no valid {what}", self.repository)))
    }

    /// Sends a request, and sends it again with authorization if the registry asks for that.
    fn request(&mut self, method: &Method, address: &Address) -> Result<HttpResponse<'a>, RenderError> {
        let mut response = self.send(method, address)?;
        if response.status() == StatusCode::UNAUTHORIZED && response.address.has_same_origin(&self.api_base) {
            self.authorization = self.answer_challenge(response.header("www-authenticate").unwrap_or_default())?;
            response = self.send(method, address)?;
        }
        if matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            let credential = &self.context.credential;
            let login = credential.registry_authorization(&self.api_base);
            let authentication = Authentication::of(login.as_deref().or(credential.identity_token(&self.api_base)));
            return Err(bad_status(&self.repository, response.status().as_u16(), authentication));
        }
        Ok(response)
    }

    fn send(&mut self, method: &Method, address: &Address) -> Result<HttpResponse<'a>, RenderError> {
        let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(MANIFEST_MEDIA_TYPES))]);
        self.client.send(method, address, &headers, only_for(&self.api_base, self.authorization.as_deref()))
    }

    /// Returns the `Authorization` header that meets a `WWW-Authenticate` challenge. That is the source's own login,
    /// unless the registry names a token service and the login is not a token already.
    fn answer_challenge(&mut self, challenge: &str) -> Result<Option<String>, RenderError> {
        #[derive(Deserialize)]
        struct TokenResponse {
            token: Option<String>,
            access_token: Option<String>,
        }
        let login = self.context.credential.registry_authorization(&self.api_base);
        let login_is_token = login.as_ref().is_some_and(|login| login.starts_with("Bearer "));
        if login_is_token || !challenge.to_ascii_lowercase().starts_with("bearer") {
            return Ok(login);
        }
        let parameters = challenge_parameters(challenge);
        let Some(realm) = parameters.get("realm") else { return Ok(login) };

        let mut service = self.token_service(realm)?;
        let pull_scope = format!("repository:{}:pull", self.api_base.segments()[1..].join("/"));
        let mut fields = Vec::from_iter(parameters.get("service").map(|name| ("service", *name)));
        fields.push(("scope", parameters.get("scope").copied().unwrap_or(&pull_scope)));
        let response = if let Some(token) = self.context.credential.identity_token(&self.api_base) {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "desiredconfig"), ("refresh_token", token)]);
            self.client.post_form(&service, &fields)?
        } else {
            service.url.query_pairs_mut().extend_pairs(fields);
            self.client.send(&Method::GET, &service, &HeaderMap::new(), only_for(&service, login.as_deref()))?
        };
        let granted: TokenResponse = self.parse_json(&response.read(MAX_TOKEN_MIB)?.bytes, "token")?;
        Ok(granted.token.or(granted.access_token).map(|token| format!("Bearer {token}")))
    }

    /// A token service gets the password, so one on another server must be under an allowed prefix. Docker Hub's own
    /// is the exception.
    fn token_service(&self, realm: &str) -> Result<Address, RenderError> {
        let service = self.api_base.resolve_link(realm)?;
        let is_docker_hub = self.api_base.host() == DOCKER_HUB && service.url.as_str() == DOCKER_HUB_TOKEN_SERVICE;
        if !service.has_same_origin(&self.api_base) && !is_docker_hub {
            let explain =
                |error: RenderError| error.context(format!("{} has its tokens from elsewhere", self.repository));
            self.context.access.check(&service).map_err(explain)?;
        }
        Ok(service)
    }
}

/// Gives an `Authorization` header to one server, and to no other that a redirect leads to.
fn only_for(server: &Address, authorization: Option<&str>) -> impl Fn(&Address) -> Option<String> {
    move |target| if target.has_same_origin(server) { authorization.map(str::to_owned) } else { None }
}

/// Returns the URL in `<URL>; rel="next"` from a `Link` header.
fn next_page_link(header: &str) -> Option<&str> {
    header.split(',').find(|link| link.contains("next"))?.split(['<', '>']).nth(1)
}

/// Returns the `name="value"` pairs of a challenge.
fn challenge_parameters(challenge: &str) -> HashMap<&str, &str> {
    #[allow(clippy::expect_used, reason = "the pattern is fixed")]
    let pattern = Regex::new(r#"(\w+)="([^"]*)""#).expect("the pattern is valid");
    let mut parameters = HashMap::new();
    for captures in pattern.captures_iter(challenge) {
        let (_, [name, value]) = captures.extract();
        parameters.insert(name, value);
    }
    parameters
}
