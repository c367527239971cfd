//! Names the ResourceQuota that has refused a secret object. The amounts are left out, since they may be its values.

/// Returns `None` if the error is not a quota's. The server has no reason code for one, so its wording decides.
pub(super) fn describe(code: u16, message: &str) -> Option<String> {
    let (object, denial) = message.split_once(" is forbidden: ")?;
    // The server begins with `secrets "name"`. A webhook's text, which may quote anything, comes after more words.
    if code != 403 || object.split(' ').count() > 2 {
        return None;
    }
    let (start, rest) = denial.split_once(": ")?;
    let quota = rest.split([',', ':']).next().filter(|name| is_name(name))?;
    match start {
        "exceeded quota" => {
            let requested = rest.split_once("requested: ")?.1.split(' ').next()?;
            let resources = requested.split(',').filter_map(|amount| Some(amount.split_once('=')?.0));
            let resources: Vec<_> = resources.filter(|name| is_name(name)).collect();
            Some(format!(
                "it would exceed the ResourceQuota {quota} for {}; raise that, or make room",
                resources.join(", ")
            ))
        }
        "failed quota" => Some(format!("the ResourceQuota {quota} requires requests or limits that it does not set")),
        "status unknown for quota" => Some(format!("the usage of the ResourceQuota {quota} has not been counted yet")),
        _ => None,
    }
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|character| character.is_ascii_alphanumeric() || "-./".contains(character))
}

#[cfg(test)]
mod tests {
    use crate::cluster::ApiError;

    #[test]
    fn a_quota_is_named_without_amounts_and_only_in_the_servers_own_words() {
        let redacted = |denial: &str| ApiError::new(403, format!(r#"secrets "a" is forbidden: {denial}"#)).redacted();
        assert_eq!(
            redacted("exceeded quota: team, requested: count/secrets=1,secrets=1, used: secrets=7, limited: secrets=7"),
            "it would exceed the ResourceQuota team for count/secrets, secrets; raise that, or make room"
        );
        assert!(redacted("failed quota: team: must specify limits.cpu for: app").contains("ResourceQuota team"));
        assert!(redacted("status unknown for quota: team, resources: secrets").contains("ResourceQuota team"));
        assert!(!redacted("a policy saw exceeded quota: hunter2, requested: a=1").contains("hunter2"));
        let webhook = r#"admission webhook "w" denied the request: a is forbidden: failed quota: hunter2"#;
        assert!(!ApiError::new(403, webhook).redacted().contains("hunter2"));
    }
}
