//! Parsers for values on the command line.

use std::time::Duration;

use desiredconfig_core::model::ConfigId;
use jiff::SignedDuration;

use crate::view::ConfigKind;
pub use crate::view::names::{name, namespace};

/// A config or a set, as the user names it.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigName {
    pub kind: ConfigKind,
    pub name: String,
}

impl ConfigName {
    pub fn in_namespace(&self, namespace: &str) -> ConfigId {
        self.kind.id(namespace, &self.name)
    }
}

/// Accepts `NAME` and `set/NAME`, and also the forms that `kubectl get -o name` prints.
pub fn config_name(text: &str) -> Result<ConfigName, &'static str> {
    let (kind, rest) = text.split_once('/').unwrap_or(("dcfg", text));
    let kind = match kind.to_ascii_lowercase().trim_end_matches(".desiredconfig.dev").trim_end_matches('s') {
        "dcfg" | "desiredconfig" => ConfigKind::Config,
        "set" | "dcfgset" | "desiredconfigset" => ConfigKind::Set,
        _ => return Err("expected the NAME of a config, or set/NAME"),
    };
    Ok(ConfigName { kind, name: name(rest)? })
}

/// Accepts a positive duration with its units.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    match text.parse::<SignedDuration>() {
        Ok(duration) if duration.is_positive() => Ok(duration.unsigned_abs()),
        _ => Err("expected a positive duration, such as 90s, 30m or 1h30m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_named_with_its_kind() {
        for (text, expected) in [
            ("set", Some("set")),
            ("set/a", Some("set/a")),
            ("desiredconfigset.desiredconfig.dev/a", Some("set/a")),
            ("dcfg/a", Some("a")),
            ("set/", None),
            ("set/a/b", None),
            ("set:a", None),
            ("pod/a", None),
        ] {
            let parsed = config_name(text).ok().map(|name| name.in_namespace("team").command_name());
            assert_eq!(parsed.as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_duration_needs_a_unit_and_must_be_positive() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert!(["30", "0s", "-5m", "soon"].iter().all(|text| duration(text).is_err()));
    }
}
