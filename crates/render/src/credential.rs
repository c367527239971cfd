//! A source's Secret, and which server gets what of it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{
    address::Address,
    order::{Failure, Remote},
};

const TOKENS: [&str; 3] = ["password", "token", "bearerToken"];
const DOCKER_CONFIGS: [&str; 3] = [".dockerconfigjson", ".dockercfg", "config.json"];
/// Docker Hub is one service under all of these.
const DOCKER_HUB: [&str; 4] = ["docker.io", "index.docker.io", "registry-1.docker.io", "auth.docker.io"];

/// A user and a password.
type Login = (String, String);

#[derive(Clone)]
pub struct Credential {
    entries: BTreeMap<String, String>,
    /// The server that the source names. No other gets the password.
    home: Address,
    /// A docker config's users and passwords, by host.
    registries: Vec<(String, Login)>,
}

impl Credential {
    pub fn new(remote: &Remote) -> Result<Self, Failure> {
        let clean =
            |text: &str| text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned();
        let entries: BTreeMap<_, _> = remote.credential.iter().map(|(key, text)| (key.clone(), clean(text))).collect();
        let mut known = TOKENS.iter().chain(&DOCKER_CONFIGS).chain(&["identity", "known_hosts", "ca.crt"]);
        if !entries.is_empty() && !known.any(|key| entries.contains_key(*key)) {
            return Err(Failure::lasting(
                "the Secret in secretRef has none of the entries password, token, bearerToken, identity, ca.crt and \
                 .dockerconfigjson",
            ));
        }
        let registries = DOCKER_CONFIGS.iter().find_map(|key| entries.get(*key)).map(|text| registries(text));
        let registries = registries.transpose()?.unwrap_or_default();
        Ok(Self { entries, home: remote.access.server(&remote.location.address()?)?, registries })
    }

    pub fn entry(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The `Authorization` header for a file or a chart repository.
    pub fn for_web(&self, address: &Address) -> Option<String> {
        let token =
            self.entry("token").filter(|_| self.entry("username").is_none() && address.has_origin_of(&self.home));
        token.map(bearer).or_else(|| self.for_git(address))
    }

    /// Git's hosts take a token as the password of any user.
    pub fn for_git(&self, address: &Address) -> Option<String> {
        let written = |address: &Address| address.login.as_ref().map(|(user, password)| basic(user, password));
        if !address.has_origin_of(&self.home) {
            return written(address);
        }
        let user = self.entry("username").map(str::trim).or(self.home.login.as_ref().map(|(user, _)| &**user));
        let password = self.entry("password").or(self.entry("token").map(str::trim));
        (self.entry("bearerToken").map(bearer))
            .or_else(|| Some(basic(user.unwrap_or("git"), password?)))
            .or_else(|| written(address))
            .or_else(|| written(&self.home))
    }

    /// For a registry, or the server that gives its tokens.
    pub fn for_registry(&self, address: &Address) -> Option<String> {
        let is_hub = |host: &str| DOCKER_HUB.contains(&host) && DOCKER_HUB.contains(&address.authority());
        let listed = self.registries.iter().find(|(host, _)| host == address.authority() || is_hub(host));
        let server = if is_hub(self.home.authority()) && address.scheme() == "https" { &self.home } else { address };
        listed.map(|(_, (user, password))| basic(user, password)).or_else(|| self.for_git(server))
    }

    /// A server or a program may repeat what it was given.
    pub fn hide_in(&self, message: &str) -> String {
        let logins = self.registries.iter().map(|(_, login)| login).chain(&self.home.login);
        let passwords = logins.map(|(user, password)| if password.is_empty() { user } else { password });
        let header = self.for_git(&self.home);
        let secrets = (header.iter().filter_map(|header| header.split(' ').nth(1)))
            .chain(TOKENS.iter().filter_map(|key| self.entry(key)))
            .chain(passwords.map(String::as_str))
            .chain(self.home.url.query());
        // Hiding a shorter one would garble the message, and give it away by that.
        secrets.filter(|secret| secret.len() > 3).fold(message.to_owned(), |text, secret| text.replace(secret, "***"))
    }
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn bearer(token: &str) -> String {
    format!("Bearer {}", token.split_whitespace().collect::<String>())
}

fn registries(text: &str) -> Result<Vec<(String, Login)>, Failure> {
    let config: Value = serde_json::from_str(text).map_err(|error| {
        Failure::lasting(format!("the docker config in secretRef is not valid JSON, at line {}", error.line()))
    })?;
    let login = |entry: &Value| {
        let encoded = entry["auth"].as_str().and_then(|auth| BASE64_STANDARD.decode(auth.trim()).ok());
        let decoded = encoded.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
        let (user, password) = (decoded.trim_end_matches(['\r', '\n']).split_once(':'))
            .or_else(|| entry["username"].as_str().zip(entry["password"].as_str()))?;
        Some((user.to_owned(), password.to_owned()))
    };
    let host = |key: &str| {
        let host = key.split_once("://").map_or(key, |(_, rest)| rest).split('/').next().unwrap_or_default();
        host.trim_end_matches(":443").to_ascii_lowercase()
    };
    let entries = config.get("auths").unwrap_or(&config).as_object().into_iter().flatten();
    Ok(entries.filter_map(|(key, entry)| Some((host(key), login(entry)?))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::{Access, Location};

    fn credential(repository: &str, entries: &[(&str, &str)]) -> Credential {
        let location = Location::Chart { repository: repository.to_owned(), name: "web".to_owned(), version: None };
        let credential = entries.iter().map(|(key, text)| (key.to_string(), text.to_string())).collect();
        Credential::new(&Remote { location, credential, access: Access::default() }).unwrap()
    }

    fn at(url: &str) -> Address {
        Address::parse(url).unwrap()
    }

    #[test]
    fn a_password_goes_to_its_own_origin_only() {
        let given = credential("https://example.com/a", &[("username", "\u{feff}me\n"), ("password", "p w\r\n")]);
        assert_eq!(given.for_web(&at("https://example.com/b")), Some(basic("me", "p w")));
        for other in ["http://example.com/a", "https://example.com:8443/a", "https://a.example.com/a"] {
            assert_eq!((given.for_web(&at(other)), given.for_registry(&at(other))), (None, None));
        }
    }

    #[test]
    fn a_token_alone_is_sent_as_each_kind_of_server_takes_it() {
        let (given, home) = (credential("https://example.com", &[("token", "abc\n")]), at("https://example.com"));
        assert_eq!((given.for_web(&home), given.for_git(&home)), (Some(bearer("abc")), Some(basic("git", "abc"))));
    }

    #[test]
    fn a_docker_config_is_looked_up_by_host() {
        let config = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "YTpi"},
                                   "example.com": {"username": "c", "password": "d"}}}"#;
        let given = credential("oci://docker.io/team", &[(".dockerconfigjson", config)]);
        let found = ["https://auth.docker.io/token", "https://example.com", "https://example.org"];
        assert_eq!(found.map(|url| given.for_registry(&at(url))), [Some(basic("a", "b")), Some(basic("c", "d")), None]);
    }
}
