//! From the claims of an ID token to the Kubernetes user that is impersonated.

use serde_json::Value;

use crate::view::text::escape_controls;

/// Which claims name the user, as in the API server's own `--oidc-*` flags.
pub struct ClaimMapping {
    pub username_claim: String,
    pub username_prefix: String,
    pub groups_claim: String,
    pub groups_prefix: String,
}

#[derive(Debug, PartialEq)]
pub struct Identity {
    pub username: String,
    pub groups: Vec<String>,
}

impl ClaimMapping {
    /// Fails with the reason if the claims name nobody, or anybody whom Kubernetes reserves for itself.
    pub fn identity(&self, claims: &Value) -> Result<Identity, String> {
        let is_verified = claims.get("email_verified").is_none_or(|it| *it == true || *it == "true");
        if self.username_claim == "email" && !is_verified {
            return Err("the provider has not verified your email address".into());
        }
        let username = name(&self.username_claim, &self.username_prefix, &claims[&self.username_claim])?;
        let groups = match &claims[&self.groups_claim] {
            Value::Null => &[],
            Value::Array(groups) => groups.as_slice(),
            group => std::slice::from_ref(group),
        };
        let groups = groups.iter().map(|group| name(&self.groups_claim, &self.groups_prefix, group));
        Ok(Identity { username, groups: groups.collect::<Result<_, _>>()? })
    }
}

fn name(claim: &str, prefix: &str, value: &Value) -> Result<String, String> {
    // Without a user to impersonate, a request would have the server's own rights.
    let Some(text) = value.as_str().filter(|text| !text.trim().is_empty()) else {
        return Err(format!("the claim {claim} of your ID token is missing, empty or no text"));
    };
    let name = format!("{prefix}{text}");
    // HTTP drops the space around a header's value, which would give another name than the one that is checked here.
    if name.trim() != name || escape_controls(&name) != name {
        return Err(format!("the claim {claim} has a control character, or begins or ends with a space"));
    }
    if name.to_ascii_lowercase().starts_with("system:") {
        return Err(format!("the claim {claim} gives the name {name}, and Kubernetes reserves those with system:"));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn identity(prefix: &str, claims: Value) -> Result<Identity, String> {
        let (username_claim, groups_claim) = ("email".into(), "groups".into());
        let mapping =
            ClaimMapping { username_claim, username_prefix: prefix.into(), groups_claim, groups_prefix: prefix.into() };
        mapping.identity(&claims)
    }

    #[test]
    fn the_prefixes_are_added_and_one_group_needs_no_list() {
        let expected = Identity { username: "oidc:a@example.com".into(), groups: vec!["oidc:system:masters".into()] };
        assert_eq!(identity("oidc:", json!({"email": "a@example.com", "groups": "system:masters"})), Ok(expected));
    }

    #[test]
    fn no_name_is_empty_or_reserved() {
        for (prefix, claims) in [
            ("", json!({})),
            ("oidc:", json!({"email": ""})),
            ("", json!({"email": 7})),
            ("", json!({"email": "system:admin"})),
            ("", json!({"email": " system:admin"})),
            ("sys", json!({"email": "tem:admin"})),
            ("", json!({"email": "a\r\nImpersonate-Group: b"})),
            ("", json!({"email": "a", "email_verified": false})),
            ("", json!({"email": "a", "groups": ["team", "system:masters"]})),
            ("", json!({"email": "a", "groups": ["\tsystem:masters"]})),
            ("", json!({"email": "a", "groups": [""]})),
            ("", json!({"email": "a", "groups": {"team": true}})),
        ] {
            assert!(identity(prefix, claims.clone()).is_err(), "{claims}");
        }
    }
}
