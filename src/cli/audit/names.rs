//! Chooses the name of a config that `audit -o yaml` prints, so that applying it replaces no other.

use desiredconfig_core::api::Spec;
use serde_json::Value;

/// Every printed object has this annotation. On a config, its value says what the config observes.
pub const MARK: &str = "desiredconfig.dev/audit";

/// What a config observes.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Release(&'a str),
    /// What kubectl applied. The text is the name that such a config has if nothing else does.
    Applied(&'a str),
}

#[derive(Debug, PartialEq)]
pub enum Naming {
    /// The name is free, or is that of the same config from an earlier run.
    Use(String),
    /// This config observes the subject already, with settings that someone chose.
    LeaveTo(String),
}

impl Subject<'_> {
    pub fn usual_name(&self) -> &str {
        let (Self::Release(name) | Self::Applied(name)) = self;
        name
    }

    fn is_observed_by(&self, config: &Value) -> bool {
        match self {
            Self::Release(name) => {
                let mut sources = config["spec"]["resourcesFrom"].as_array().into_iter().flatten();
                sources.any(|source| source["helmRelease"]["name"] == *name)
            }
            Self::Applied(name) => config["metadata"]["annotations"][MARK] == *name,
        }
    }

    /// Returns the spec in a form that can be compared, without the manifests that each run copies anew.
    fn settings(&self, spec: &Value) -> Option<String> {
        let mut spec: Spec = serde_json::from_str(&spec.to_string()).ok()?;
        if let Self::Applied(_) = self {
            spec = Spec { resources: Vec::new(), resources_from: Vec::new(), sources_revision: None, ..spec };
        }
        serde_json::to_string(&spec).ok()
    }
}

/// `stored` has the configs of the namespace, and `taken` the names that this run has printed there.
pub fn choose(subject: Subject, spec: &Value, stored: &[Value], taken: &[String]) -> Naming {
    let name_of = |config: &Value| config["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    if let Some(observer) = stored.iter().find(|config| subject.is_observed_by(config)) {
        let is_same = subject.settings(&observer["spec"]).is_some_and(|its| Some(its) == subject.settings(spec));
        return if is_same { Naming::Use(name_of(observer)) } else { Naming::LeaveTo(name_of(observer)) };
    }
    let usual = subject.usual_name();
    let mut name = usual.to_owned();
    let mut attempt = 0;
    while taken.contains(&name) || stored.iter().any(|config| name_of(config) == name) {
        attempt += 1;
        name = if attempt == 1 { format!("{usual}-audit") } else { format!("{usual}-audit-{attempt}") };
    }
    Naming::Use(name)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config(name: &str, mark: &str, spec: Value) -> Value {
        json!({"metadata": {"name": name, "annotations": {MARK: mark}}, "spec": spec})
    }

    #[test]
    fn only_the_same_config_is_printed_under_a_name_that_is_in_use() {
        let spec = json!({"mode": "Observe", "resourcesFrom": [{"helmRelease": {"name": "web"}}]});
        let mut edited = spec.clone();
        edited["suspend"] = json!(true);
        let other = |name| config(name, "", json!({}));
        for (stored, expected) in [
            (vec![other("api")], Naming::Use("web".into())),
            (vec![other("web")], Naming::Use("web-audit".into())),
            (vec![other("web"), other("web-audit")], Naming::Use("web-audit-2".into())),
            (vec![other("web"), config("web-audit", "web", spec.clone())], Naming::Use("web-audit".into())),
            (vec![config("web", "web", edited)], Naming::LeaveTo("web".into())),
        ] {
            assert_eq!(choose(Subject::Release("web"), &spec, &stored, &[]), expected);
        }
        assert_eq!(choose(Subject::Release("web"), &spec, &[], &["web".into()]), Naming::Use("web-audit".into()));
    }

    #[test]
    fn copied_manifests_are_replaced_only_in_a_config_that_an_audit_made_and_nobody_edited() {
        for (mark, mode, expected) in [
            ("applied", "Observe", Naming::Use("applied".into())),
            ("applied", "Enforce", Naming::LeaveTo("applied".into())),
            ("", "Observe", Naming::Use("applied-audit".into())),
        ] {
            let stored = [config("applied", mark, json!({"mode": mode, "resources": [{"kind": "Old"}]}))];
            assert_eq!(choose(Subject::Applied("applied"), &json!({"mode": "Observe"}), &stored, &[]), expected);
        }
    }
}
