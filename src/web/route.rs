//! The addresses of the pages, and the parameters of a query or a form.

use std::collections::BTreeMap;

use desiredconfig_core::model::ConfigId;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::form_urlencoded;

use crate::view::{ConfigKind, names};

pub const CALLBACK_PATH: &str = "/auth/callback";
pub const LOGOUT_PATH: &str = "/auth/logout";

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    List,
    /// The page of a config or a set.
    Config(ConfigId),
    /// What a rollback of it would change.
    Rollback(ConfigId),
    Audit,
}

impl Route {
    /// Names end up in requests to the API server, so only valid ones pass.
    pub fn parse(path: &str) -> Option<Self> {
        let path = percent_decode_str(path).decode_utf8().ok()?;
        let parts: Vec<_> = path.trim_end_matches('/').split('/').skip(1).collect();
        let (folder, namespace, name, rest) = match parts[..] {
            [] => return Some(Self::List),
            ["audit"] => return Some(Self::Audit),
            [folder, namespace, name, ref rest @ ..] => (folder, namespace, name, rest),
            _ => return None,
        };
        // An alert knows a set only by its id, which is `set:NAME`.
        let id = match folder {
            "configs" => ConfigId::new(namespace, name),
            "sets" => ConfigId::of_set(namespace, name),
            _ => return None,
        };
        names::namespace(&id.namespace).and(names::name(id.object_name())).ok()?;
        match rest {
            [] => Some(Self::Config(id)),
            ["rollback"] => Some(Self::Rollback(id)),
            _ => None,
        }
    }
}

/// Returns the path of a config's or a set's page. The names may come from a status, which anybody could have written.
pub fn path_of(id: &ConfigId) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    let folder = if ConfigKind::of(id) == ConfigKind::Set { "sets" } else { "configs" };
    let [namespace, name] = [&*id.namespace, id.object_name()].map(|name| utf8_percent_encode(name, RESERVED));
    format!("/{folder}/{namespace}/{name}")
}

/// A parameter that is empty counts as absent.
#[derive(Clone, Default)]
pub struct Params(BTreeMap<String, String>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    /// Returns the parameters with this one changed. They lead to the first page, unless the change is to the page.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut changed = self.clone();
        changed.0.remove("page");
        changed.0.insert(name.to_owned(), value.to_string());
        changed
    }

    pub fn url(&self, path: &str) -> String {
        let pairs = self.0.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }

    /// Returns the words of the search, in lower case.
    pub fn search_words(&self) -> Vec<String> {
        const MAX_WORDS: usize = 16;
        self.get("q").split_whitespace().take(MAX_WORDS).map(str::to_lowercase).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_valid_names_have_a_page() {
        let set = ConfigId::of_set("fleet", "agents");
        for (path, route) in [
            ("/", Some(Route::List)),
            ("/configs/shop/web.1/", Some(Route::Config(ConfigId::new("shop", "web.1")))),
            (&path_of(&set), Some(Route::Config(set.clone()))),
            ("/configs/fleet/set%3Aagents/rollback", Some(Route::Rollback(set.clone()))),
            ("/configs/shop/..", None),
            ("/configs/shop/a%2Fstatus", None),
            ("/configs//web", None),
            ("/sets/fleet/set:agents", None),
            ("/%ff", None),
        ] {
            assert_eq!(Route::parse(path), route, "{path}");
        }
    }

    #[test]
    fn another_filter_leads_to_the_first_page() {
        let params = Params::parse(b"q=a+%26+b&page=3&set=");
        assert_eq!(params.with("state", "ready").url("/"), "/?q=a+%26+b&state=ready");
        assert_eq!(params.with("page", 4).url("/"), "/?page=4&q=a+%26+b");
    }
}
