//! A source's Secret, and which of its entries each server gets.

use std::collections::BTreeMap;

use desiredconfig_http::BasicAuth;

use crate::{
    address::Address,
    docker_config::{DockerConfig, is_docker_hub},
    error::RenderError,
    protocol::{Location, Remote},
};

const TOKEN_KEYS: [&str; 3] = ["password", "token", "bearerToken"];
const DOCKER_CONFIG_KEYS: [&str; 3] = [".dockerconfigjson", ".dockercfg", "config.json"];
const OTHER_KEYS: [&str; 3] = ["identity", "known_hosts", "ca.crt"];
/// These carry the login in a source's URL to a further remote. No Secret can have such a key.
const URL_LOGIN_KEYS: [&str; 2] = ["url/user", "url/password"];
/// Hiding a shorter secret would garble the message, and the garbling would give the secret away.
const MIN_REDACTED_LENGTH: usize = 4;

#[derive(Clone)]
pub struct Credential {
    entries: BTreeMap<String, String>,
    /// The server that the source names. No other server gets the password.
    source_server: Address,
    docker_config: DockerConfig,
}

impl Credential {
    pub fn new(remote: &Remote) -> Result<Self, RenderError> {
        let mut entries: BTreeMap<_, _> =
            remote.credential.iter().map(|(key, text)| (key.clone(), normalize_text(text))).collect();
        let [url_user, url_password] = URL_LOGIN_KEYS.map(|key| entries.remove(key));
        let has_known_key =
            TOKEN_KEYS.iter().chain(&DOCKER_CONFIG_KEYS).chain(&OTHER_KEYS).any(|key| entries.contains_key(*key));
        if !entries.is_empty() && !has_known_key {
            return Err(RenderError::permanent(
                "the Secret in secretRef has none of the entries password, token, bearerToken, identity, ca.crt and \
                 .dockerconfigjson",
            ));
        }
        let docker_config = match DOCKER_CONFIG_KEYS.iter().find_map(|key| entries.get(*key)) {
            Some(text) => DockerConfig::parse(text)?,
            None => DockerConfig::default(),
        };
        let mut source_server = remote.access.endpoint(&remote.location.address()?)?;
        let inherited = url_user.zip(url_password).map(|(user, password)| BasicAuth::new(user, password));
        source_server.auth = source_server.auth.or(inherited);
        Ok(Self { entries, source_server, docker_config })
    }

    /// Returns the entries for a further remote on this server. Another origin gets no password or token. The other
    /// entries name the hosts that they are for.
    pub fn entries_for(&self, server: &Address) -> BTreeMap<String, String> {
        let mut entries = self.entries.clone();
        if !server.has_same_origin(&self.source_server) {
            entries.retain(|key, _| DOCKER_CONFIG_KEYS.iter().chain(&OTHER_KEYS).any(|kept| kept == key));
        } else if let Some(BasicAuth { user, password }) = self.source_server.auth.clone() {
            entries.extend(URL_LOGIN_KEYS.map(str::to_owned).into_iter().zip([user, password]));
        }
        entries
    }

    /// Returns an entry of the Secret, unless it is empty.
    pub fn entry(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// Returns the `Authorization` header for a file or a chart repository. A token without a user is a bearer token.
    pub fn download_authorization(&self, address: &Address) -> Option<String> {
        if let Some(token) = self.entry("token")
            && self.entry("username").is_none()
            && address.has_same_origin(&self.source_server)
        {
            return Some(bearer(token));
        }
        self.git_authorization(address)
    }

    /// Returns the `Authorization` header for a Git server. Git's hosts take a token as the password of any user.
    pub fn git_authorization(&self, address: &Address) -> Option<String> {
        if !address.has_same_origin(&self.source_server) {
            return address.auth.as_ref().map(BasicAuth::header_text);
        }
        if let Some(token) = self.entry("bearerToken") {
            return Some(bearer(token));
        }
        let source_auth = self.source_server.auth.as_ref();
        if let Some(password) = self.entry("password").or(self.entry("token").map(str::trim)) {
            let user = self.entry("username").map(str::trim).or(source_auth.map(|auth| auth.user.as_str()));
            return Some(BasicAuth::new(user.unwrap_or("git"), password).header_text());
        }
        address.auth.as_ref().or(source_auth).map(BasicAuth::header_text)
    }

    /// Returns the `Authorization` header for a repository in a registry, which is also for its token service.
    pub fn registry_authorization(&self, address: &Address) -> Option<String> {
        if let Some(login) = self.docker_config.login_for(address) {
            return login.registry_token.as_deref().map(bearer).or(login.auth.as_ref().map(BasicAuth::header_text));
        }
        if is_docker_hub(self.source_server.authority())
            && is_docker_hub(address.authority())
            && address.scheme() == "https"
        {
            return self.git_authorization(&self.source_server);
        }
        self.git_authorization(address)
    }

    /// Returns the refresh token that a docker config has for a repository in a registry.
    pub fn identity_token(&self, address: &Address) -> Option<&str> {
        self.docker_config.login_for(address)?.identity_token.as_deref()
    }

    /// Hides every secret in a message, since a server or a program may repeat what it was given.
    pub fn redact(&self, message: &str) -> String {
        let header = self.git_authorization(&self.source_server);
        let mut secrets = Vec::new();
        if let Some(header) = &header {
            secrets.extend(header.split(' ').nth(1));
        }
        secrets.extend(TOKEN_KEYS.iter().filter_map(|key| self.entry(key)));
        let logins = self.docker_config.logins();
        secrets.extend(
            logins
                .iter()
                .flat_map(|login| [&login.identity_token, &login.registry_token])
                .flatten()
                .map(String::as_str),
        );
        for auth in logins.iter().flat_map(|login| &login.auth).chain(&self.source_server.auth) {
            // A user without a password is a token.
            secrets.push(if auth.password.is_empty() { &auth.user } else { &auth.password });
        }
        secrets.extend(self.source_server.url.query());

        let mut message = message.to_owned();
        for secret in secrets {
            if secret.len() >= MIN_REDACTED_LENGTH {
                message = message.replace(secret, "***");
            }
        }
        message
    }
}

impl Remote {
    /// Returns a further remote under the same prefixes. It has this one's password only if it is on the same origin.
    pub fn leading_to(&self, location: Location) -> Result<Self, RenderError> {
        let credential = Credential::new(self)?.entries_for(&self.access.endpoint(&location.address()?)?);
        Ok(Self { location, credential, access: self.access.clone() })
    }
}

/// Removes what an editor adds to a file: a byte order mark, carriage returns and final newlines.
pub fn normalize_text(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned()
}

fn bearer(token: &str) -> String {
    format!("Bearer {}", token.split_whitespace().collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::AccessPolicy;

    fn credential(repository: &str, entries: &[(&str, &str)]) -> Credential {
        let location = Location::Chart {
            repository: repository.to_owned(),
            name: "web".to_owned(),
            version: None,
            digest: None,
            ignores_index_digest: false,
        };
        let credential = entries.iter().map(|(key, text)| (key.to_string(), text.to_string())).collect();
        Credential::new(&Remote { location, credential, access: AccessPolicy::default() }).unwrap()
    }

    fn basic(user: &str, password: &str) -> String {
        BasicAuth::new(user, password).header_text()
    }

    fn address(url: &str) -> Address {
        Address::parse(url).unwrap()
    }

    #[test]
    fn a_password_goes_to_its_own_origin_only() {
        let given = credential("https://example.com/a", &[("username", "\u{feff}me\n"), ("password", "p w\r\n")]);
        assert_eq!(given.download_authorization(&address("https://example.com/b")), Some(basic("me", "p w")));
        for other in ["http://example.com/a", "https://example.com:8443/a", "https://a.example.com/a"] {
            assert_eq!(given.download_authorization(&address(other)), None);
            assert_eq!(given.registry_authorization(&address(other)), None);
        }
    }

    #[test]
    fn a_further_remote_has_the_password_only_on_the_same_origin() {
        let git = |url: &str| Location::Git { url: url.to_owned(), at: crate::GitRef::Head };
        let secret = BTreeMap::from([("username", "me"), ("password", "pw")].map(|(a, b)| (a.into(), b.into())));
        for (url, credential) in [("https://example.com/a", secret), ("https://me:pw@example.com/a", BTreeMap::new())] {
            let source = Remote { location: git(url), credential, access: AccessPolicy::default() };
            let sent_to = |url| {
                let further = Credential::new(&source.leading_to(git(url)).unwrap()).unwrap();
                further.git_authorization(&address(url))
            };
            let urls = ["https://example.com/b", "https://example.org/b", "http://example.com/b"];
            assert_eq!(urls.map(sent_to), [Some(basic("me", "pw")), None, None]);
        }
    }

    #[test]
    fn a_token_alone_is_sent_as_each_kind_of_server_takes_it() {
        let given = credential("https://example.com", &[("token", "abc\n")]);
        let server = address("https://example.com");
        assert_eq!(given.download_authorization(&server), Some(bearer("abc")));
        assert_eq!(given.git_authorization(&server), Some(basic("git", "abc")));
    }

    #[test]
    fn a_docker_config_is_looked_up_by_host() {
        let config = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "YTpi"},
                                   "example.com": {"username": "c", "password": "d"}}}"#;
        let given = credential("oci://docker.io/team", &[(".dockerconfigjson", config)]);
        let urls = ["https://auth.docker.io/token", "https://example.com", "https://example.org"];
        assert_eq!(
            urls.map(|url| given.registry_authorization(&address(url))),
            [Some(basic("a", "b")), Some(basic("c", "d")), None]
        );
    }
}
