//! The logins in a docker config, and which of them a repository gets.

use base64::prelude::{BASE64_STANDARD, Engine};
use desiredconfig_http::BasicAuth;
use globset::Glob;
use serde_json::Value;

use crate::{address::Address, error::RenderError};

/// Docker Hub is one service under all of these names.
const DOCKER_HUB_HOSTS: [&str; 4] = ["docker.io", "index.docker.io", "registry-1.docker.io", "auth.docker.io"];

#[derive(Clone, Default)]
pub struct DockerConfig(Vec<Login>);

/// An entry of a docker config. It has a password or one of the tokens.
#[derive(Clone)]
pub struct Login {
    /// The host and port. A label of the host may have a `*`.
    authority: String,
    /// The segments that the name of a repository must start with.
    path: Vec<String>,
    pub auth: Option<BasicAuth>,
    /// An OAuth refresh token, which the registry's token service exchanges for a token.
    pub identity_token: Option<String>,
    /// A token for the registry itself.
    pub registry_token: Option<String>,
}

impl DockerConfig {
    /// Skips the entries that have no secret, such as those that are kept in a credential helper.
    pub fn parse(text: &str) -> Result<Self, RenderError> {
        let config: Value = serde_json::from_str(text).map_err(|error| {
            let line = error.line();
            RenderError::permanent(format!("the docker config in secretRef is not valid JSON, at line {line}"))
        })?;
        // The old `.dockercfg` has its entries at the top.
        let Some(entries) = config.get("auths").unwrap_or(&config).as_object() else { return Ok(Self::default()) };
        let mut logins = Vec::new();
        for (key, entry) in entries {
            let field = |name: &str| Some(entry[name].as_str()?.trim().to_owned()).filter(|text| !text.is_empty());
            let auth = encoded_auth(entry).or_else(|| plain_auth(entry));
            let (identity_token, registry_token) = (field("identitytoken"), field("registrytoken"));
            if auth.is_some() || identity_token.is_some() || registry_token.is_some() {
                let (authority, path) = parse_key(key);
                logins.push(Login { authority, path, auth, identity_token, registry_token });
            } else if field("auth").is_some() {
                return Err(RenderError::permanent(
                    "an `auth` of the docker config in secretRef is not `user:password` in base64",
                ));
            }
        }
        Ok(Self(logins))
    }

    /// Returns the login for the address of `/v2/NAME/`. As for the kubelet, a host without a `*` comes first, and then
    /// the longest path.
    pub fn login_for(&self, address: &Address) -> Option<&Login> {
        let segments = address.segments();
        let name = segments.get(1..).unwrap_or_default();
        let authority = normal_authority(address.authority());
        let matches = |login: &&Login| name.starts_with(&login.path) && authority_matches(&login.authority, authority);
        self.0.iter().filter(matches).max_by_key(|login| (!login.authority.contains('*'), login.path.len()))
    }

    pub fn logins(&self) -> &[Login] {
        &self.0
    }
}

pub fn is_docker_hub(authority: &str) -> bool {
    DOCKER_HUB_HOSTS.contains(&authority)
}

fn normal_authority(authority: &str) -> &str {
    if is_docker_hub(authority) { DOCKER_HUB_HOSTS[0] } else { authority.trim_end_matches(":443") }
}

/// A key is a host with an optional path, or a URL such as `https://index.docker.io/v1/`.
fn parse_key(key: &str) -> (String, Vec<String>) {
    let key = key.trim().to_ascii_lowercase();
    let mut segments = key.split_once("://").map_or(&*key, |(_, rest)| rest).split('/');
    let authority = normal_authority(segments.next().unwrap_or_default()).to_owned();
    let mut segments = segments.filter(|segment| !segment.is_empty()).peekable();
    segments.next_if(|first| matches!(*first, "v1" | "v2"));
    (authority, segments.map(str::to_owned).collect())
}

/// A `*` stands for a part of one label of the host, and never for a port.
fn authority_matches(pattern: &str, authority: &str) -> bool {
    if !pattern.contains('*') {
        return pattern == authority;
    }
    let [(pattern, pattern_port), (host, port)] =
        [pattern, authority].map(|text| text.split_once(':').unwrap_or((text, "")));
    let label_matches = |(glob, label)| Glob::new(glob).is_ok_and(|glob| glob.compile_matcher().is_match(label));
    pattern_port == port
        && pattern.split('.').count() == host.split('.').count()
        && pattern.split('.').zip(host.split('.')).all(label_matches)
}

fn encoded_auth(entry: &Value) -> Option<BasicAuth> {
    let bytes = BASE64_STANDARD.decode(entry["auth"].as_str()?.trim()).ok()?;
    let (user, password) = str::from_utf8(&bytes).ok()?.trim_end_matches(['\r', '\n']).split_once(':')?;
    Some(BasicAuth::new(user, password))
}

fn plain_auth(entry: &Value) -> Option<BasicAuth> {
    Some(BasicAuth::new(entry["username"].as_str()?, entry["password"].as_str()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_that_does_not_decode_is_an_error_and_not_an_anonymous_request() {
        let count = |entry: &str| {
            DockerConfig::parse(&format!(r#"{{"auths": {{"a": {entry}}}}}"#)).ok().map(|config| config.0.len())
        };
        assert_eq!(count(r#"{"auth": "a:b"}"#), None);
        assert_eq!(count(r#"{"auth": "YWI="}"#), None);
        assert_eq!(count(r#"{"auth": "a:b", "username": "a", "password": "b"}"#), Some(1));
        assert_eq!(count(r#"{"identitytoken": "a"}"#), Some(1));
        assert_eq!(count(r#"{"auth": ""}"#), Some(0));
        assert_eq!(count("{}"), Some(0));
    }

    #[test]
    fn a_repository_gets_the_most_specific_entry_that_covers_it() {
        let keys = "https://index.docker.io/v1/ docker.io/team example.com example.com/a https://example.com/a/b/ \
                    *.example.com *.example.com/a eu.example.com example.org/a example.org:5000";
        let auths: serde_json::Map<_, _> = keys
            .split(' ')
            .map(|key| (key.to_owned(), serde_json::json!({"username": key, "password": "p"})))
            .collect();
        let config = DockerConfig::parse(&Value::from(auths).to_string()).unwrap();
        for (host, name, expected) in [
            ("registry-1.docker.io", "library/web", Some("https://index.docker.io/v1/")),
            ("registry-1.docker.io", "team/web", Some("docker.io/team")),
            ("example.com", "a/web", Some("example.com/a")),
            ("example.com", "a/b", Some("https://example.com/a/b/")),
            ("example.com", "ab/web", Some("example.com")),
            ("us.example.com", "b/web", Some("*.example.com")),
            ("us.example.com", "a/web", Some("*.example.com/a")),
            ("eu.example.com", "a/web", Some("eu.example.com")),
            ("example.org:5000", "a/web", Some("example.org:5000")),
            ("a.us.example.com", "web", None),
            ("us.example.com:5000", "web", None),
            ("example.org", "b/web", None),
        ] {
            let login = config.login_for(&Address::parse(&format!("https://{host}/v2/{name}/")).unwrap());
            assert_eq!(login.map(|login| &*login.auth.as_ref().unwrap().user), expected, "{host}/{name}");
        }
    }
}
