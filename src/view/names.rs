//! Names that a user gives. They end up in URLs and selectors, so only valid ones pass.

use desiredconfig_core::model::{is_dns_label, is_dns_subdomain};

/// Accepts the name of an object.
pub fn name(text: &str) -> Result<String, &'static str> {
    if !is_dns_subdomain(text) {
        return Err("a name is up to 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end");
    }
    Ok(text.to_owned())
}

/// Accepts the name of a namespace.
pub fn namespace(text: &str) -> Result<String, &'static str> {
    if text.len() > 63 || !is_dns_label(text) {
        return Err("a namespace is up to 63 lower-case letters, digits and '-', with a letter or digit at each end");
    }
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_kubernetes_accepts_pass() {
        assert!(name("a.b-1").is_ok() && namespace("a-1").is_ok() && namespace("a.b").is_err());
        for text in ["", "A", "a/../b", "a,b=c", "a?x", "-a", "a-.b", "a..b", &"a".repeat(254)] {
            assert!(name(text).is_err() && namespace(text).is_err(), "{text}");
        }
    }
}
