//! Which field managers stand for a person, and which for a tool that deploys manifests.

use crate::api::names::CONFIG_MANAGER_PREFIX;

/// Put before the name of a manager whose fields were there at adoption, so that they are no hand edits later.
pub(super) const ADOPTED_PREFIX: &str = "adopted/";

/// A web console passes on the browser's user agent, and the server cuts that to `Mozilla`.
const TOOLS: [&str; 5] = ["kubectl.exe", "oc", "k9s", "Mozilla", "dashboard"];

/// `patterns` is `spec.handEditManagers`. Not even `*` makes a person of a config, or undoes an adoption.
pub fn is_person(manager: &str, patterns: &[String]) -> bool {
    let is_named = || patterns.iter().any(|pattern| fits(pattern, manager));
    let is_reserved = [CONFIG_MANAGER_PREFIX, ADOPTED_PREFIX].iter().any(|prefix| manager.starts_with(prefix));
    is_kubectl(manager) || TOOLS.contains(&manager) || (!is_reserved && is_named())
}

/// Helm, which goes by the name of its program file, and the controllers of Flux and Argo CD.
pub(super) fn is_deployer(manager: &str) -> bool {
    const CONTROLLERS: [&str; 4] =
        ["helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller"];
    matches!(manager.trim_end_matches(".exe"), "helm" | "helm3" | "helm4") || CONTROLLERS.contains(&manager)
}

/// The only people that the first release knew.
pub(super) fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-")
}

/// `*` stands for any text, and every other character for itself.
fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::is_person;

    #[test]
    fn a_person_is_a_known_tool_or_fits_a_pattern() {
        for (pattern, people, others) in [
            ("", "kubectl kubectl-edit kubectl.exe oc k9s Mozilla dashboard", "helm ocm kubectlx dashboard-operator"),
            ("ops-*", "ops- ops-portal", "ops devops-portal"),
            ("a*b*a", "aba a-b-a", "a aa ab"),
            ("a.[b]?", "a.[b]?", "a.bc"),
            ("*", "helm", "desiredconfig/team/web adopted/oc"),
        ] {
            let patterns = [pattern.to_owned()];
            assert_eq!(people.split(' ').find(|name| !is_person(name, &patterns)), None, "{pattern}");
            assert_eq!(others.split(' ').find(|name| is_person(name, &patterns)), None, "{pattern}");
        }
    }
}
