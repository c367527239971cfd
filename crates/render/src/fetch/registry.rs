//! The pulling half of the OCI distribution API, for one repository. It blocks.

use std::{collections::HashMap, path::Path};

use http::{Method, StatusCode};
use regex_lite::Regex;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    trip::Trip,
    web::{Reply, Web, digest, refusal},
};
use crate::{address::Address, order::Failure};

const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
                         application/vnd.docker.distribution.manifest.v2+json";
const MAX_TAGS: usize = 200_000;

pub struct Registry<'a> {
    web: Web<'a>,
    /// As the user wrote it.
    repository: Address,
    /// `/v2/NAME/` on its server.
    base: Address,
    authorization: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layer {
    #[serde(default)]
    pub media_type: String,
    pub digest: String,
    pub annotations: Option<HashMap<String, String>>,
}

impl<'a> Registry<'a> {
    pub fn new(trip: &'a Trip, repository: &Address) -> Result<Self, Failure> {
        let mut name = repository.segments().join("/");
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || "._-/".contains(it)) {
            let hint = "a tag or digest has a field of its own";
            return Err(Failure::lasting(format!("{repository} does not end in a repository's name; {hint}")));
        }
        let server = trip.access.server(repository)?;
        if server.host() == "registry-1.docker.io" && !name.contains('/') {
            name.insert_str(0, "library/");
        }
        let base = server.below(&format!("v2/{name}/"))?;
        Ok(Self { web: Web::new(trip)?, repository: repository.clone(), base, authorization: None })
    }

    pub fn tags(&mut self) -> Result<Vec<String>, Failure> {
        #[derive(Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut page) = (Vec::new(), self.base.below("tags/list")?);
        loop {
            let reply = self.ask(Method::GET, &page)?;
            let link = reply.header("link").and_then(|link| link.split(',').find(|it| it.contains("next")));
            let next = link.and_then(|link| link.split(['<', '>']).nth(1)).map(|link| page.join(link)).transpose()?;
            let found = self.parse::<Page>(&reply.bytes(8)?.0, "list of tags")?.tags.unwrap_or_default();
            let Some(next) = next.filter(|_| !found.is_empty()) else { return Ok([tags, found].concat()) };
            tags.extend(found);
            if tags.len() > MAX_TAGS {
                return Err(Failure::lasting(format!("{} has more than {MAX_TAGS} tags", self.repository)));
            }
            // Only the query is taken, so the next page is in the same place.
            page.url.set_query(next.url.query());
        }
    }

    /// The digest of a tag's manifest.
    pub fn resolve(&mut self, tag: &str) -> Result<String, Failure> {
        let is_tag = |it: char| it.is_ascii_alphanumeric() || "._-".contains(it);
        if !(1..=128).contains(&tag.len()) || tag.starts_with(['.', '-']) || !tag.chars().all(is_tag) {
            return Err(Failure::lasting(format!("{tag:?} is not a valid tag")));
        }
        // Docker Hub counts a GET as a pull, and a HEAD not.
        let reply = self.ask(Method::HEAD, &self.base.below(&format!("manifests/{tag}"))?)?;
        match reply.header("docker-content-digest").and_then(digest).filter(|_| reply.status() == StatusCode::OK) {
            Some(digest) => Ok(digest),
            None => Ok(self.manifest(tag, "tag")?.1),
        }
    }

    pub fn layers(&mut self, wanted: &str) -> Result<Vec<Layer>, Failure> {
        #[derive(Deserialize)]
        struct Manifest {
            layers: Option<Vec<Layer>>,
        }
        let (bytes, found) = self.manifest(&self.checked(wanted)?, "digest")?;
        self.compare(&found, wanted)?;
        let layers = self.parse::<Manifest>(&bytes, "manifest")?.layers.filter(|layers| !layers.is_empty());
        layers.ok_or_else(|| Failure::lasting(format!("{}@{wanted} has no layers: is it an index?", self.repository)))
    }

    pub fn download(&mut self, layer: &Layer, path: &Path) -> Result<(), Failure> {
        let wanted = self.checked(&layer.digest)?;
        let found = self.ask(Method::GET, &self.base.below(&format!("blobs/{wanted}"))?)?.save(path)?;
        self.compare(&found, &wanted)
    }

    fn manifest(&mut self, reference: &str, kind: &str) -> Result<(Vec<u8>, String), Failure> {
        let reply = self.ask(Method::GET, &self.base.below(&format!("manifests/{reference}"))?)?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Err(Failure::lasting(format!("{} has no {kind} {reference}, or was not found", self.repository)));
        }
        reply.bytes(4)
    }

    fn checked(&self, text: &str) -> Result<String, Failure> {
        digest(text).ok_or_else(|| Failure::lasting(format!("{} names a digest that is not SHA-256", self.repository)))
    }

    fn compare(&self, found: &str, wanted: &str) -> Result<(), Failure> {
        let message = || format!("{} sent content with the digest {found} in place of {wanted}", self.repository);
        if found == wanted { Ok(()) } else { Err(Failure::transient(message())) }
    }

    fn parse<T: DeserializeOwned>(&self, bytes: &[u8], what: &str) -> Result<T, Failure> {
        serde_json::from_slice(bytes).map_err(|_| Failure::lasting(format!("{} sent no valid {what}", self.repository)))
    }

    fn ask(&mut self, method: Method, address: &Address) -> Result<Reply<'a>, Failure> {
        let send = |this: &Self| {
            let authorize = |to: &Address| this.authorization.clone().filter(|_| to.has_origin_of(&this.base));
            this.web.follow(method.clone(), address, Some(("accept", MANIFESTS)), authorize)
        };
        let mut reply = send(self)?;
        if reply.status() == StatusCode::UNAUTHORIZED && reply.address.has_origin_of(&self.base) {
            self.authorization = self.answer(reply.header("www-authenticate").unwrap_or_default())?;
            reply = send(self)?;
        }
        if let status @ (401 | 403) = reply.status().as_u16() {
            let had_credential = self.web.trip.credential.for_registry(&self.base).is_some();
            return Err(refusal(&self.repository, status, had_credential));
        }
        Ok(reply)
    }

    /// The `Authorization` header that meets a challenge.
    fn answer(&self, challenge: &str) -> Result<Option<String>, Failure> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let login = self.web.trip.credential.for_registry(&self.base);
        #[allow(clippy::expect_used, reason = "the pattern is fixed")]
        let pairs = Regex::new(r#"(\w+)="([^"]*)""#).expect("the pattern is valid");
        let fields: HashMap<_, _> = pairs.captures_iter(challenge).map(|it| it.extract().1.into()).collect();
        let has_token = login.as_ref().is_some_and(|login| login.starts_with("Bearer "));
        let wants_token = challenge.to_ascii_lowercase().starts_with("bearer") && !has_token;
        let Some(realm) = fields.get("realm").filter(|_| wants_token) else { return Ok(login) };
        let mut realm = self.base.join(realm)?;
        let is_hub = self.base.host() == "registry-1.docker.io" && realm.url.as_str() == "https://auth.docker.io/token";
        if !realm.has_origin_of(&self.base) && !is_hub {
            let subject = format_args!("{} has its tokens from elsewhere", self.repository);
            self.web.trip.access.check(&realm).map_err(|failure| failure.about(subject))?;
        }
        let scope = format!("repository:{}:pull", self.base.segments()[1..].join("/"));
        (realm.url.query_pairs_mut().extend_pairs(fields.get_key_value("service")))
            .append_pair("scope", fields.get("scope").copied().unwrap_or(&scope));
        let reply =
            self.web.follow(Method::GET, &realm, None, |to| login.clone().filter(|_| to.has_origin_of(&realm)))?;
        let grant: Grant = self.parse(&reply.bytes(1)?.0, "token")?;
        Ok(grant.token.or(grant.access_token).map(|token| format!("Bearer {token}")))
    }
}
