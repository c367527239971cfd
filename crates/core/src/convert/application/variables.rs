//! Argo CD's build environment, which it expands in parameters, values files, images and labels.

use crate::convert::{failure::Failure, field::Field, name::ObjectName};

pub struct Variables(Vec<(&'static str, String)>);

impl Variables {
    pub(super) fn new(spec: &Field, source: &Field, name: &ObjectName) -> Result<Self, Failure> {
        let mut variables = vec![("ARGOCD_APP_NAME", name.name.clone())];
        for (variable, field) in [
            ("ARGOCD_APP_NAMESPACE", spec.at("destination.namespace")),
            ("ARGOCD_APP_PROJECT_NAME", spec.at("project")),
            ("ARGOCD_APP_SOURCE_REPO_URL", source.at("repoURL")),
            ("ARGOCD_APP_SOURCE_PATH", source.at("path")),
            ("ARGOCD_APP_SOURCE_TARGET_REVISION", source.at("targetRevision")),
        ] {
            variables.push((variable, field.text()?.unwrap_or_default().to_owned()));
        }
        Ok(Self(variables))
    }

    /// As in Argo CD, `$$` is a dollar sign and an unknown variable is empty.
    pub(super) fn expand(&self, field: &Field) -> Result<String, Failure> {
        let mut result = String::new();
        let mut rest = field.text()?.unwrap_or_default();
        while let Some((before, after)) = rest.split_once('$') {
            result += before;
            let word = after.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(after.len());
            let (name, after_name) = match after.strip_prefix('{') {
                // This is a placeholder of a set's template.
                Some(inner) if inner.starts_with('{') => ("", after),
                Some(inner) => inner.split_once('}').unwrap_or(("", after)),
                None if after.starts_with(|it: char| it.is_ascii_digit() || "*#$@!?-".contains(it)) => {
                    after.split_at(1)
                }
                None => after.split_at(word),
            };
            if name.starts_with("ARGOCD_APP_REVISION") {
                return Err(field.refuse("$ARGOCD_APP_REVISION is not supported"));
            }
            let value = self.0.iter().find(|(known, _)| *known == name).map_or("", |(_, value)| value);
            result += if ["", "$"].contains(&name) { "$" } else { value };
            rest = after_name;
        }
        Ok(result + rest)
    }
}
