//! Which field managers stand for a person, and which for a tool that deploys manifests.

use crate::api::names::CONFIG_MANAGER_PREFIX;

/// An adoption puts this before the name of a person's manager, so that the fields it has then are not hand edits
/// later.
pub(super) const ADOPTED_PREFIX: &str = "adopted/";

/// The manager of a client-side `kubectl apply`.
pub(super) const CLIENT_SIDE_APPLY: &str = "kubectl-client-side-apply";

/// `Mozilla` is any web console that passes on the browser's user agent, which the server cuts down to that word.
const INTERACTIVE_TOOLS: [&str; 5] = ["kubectl.exe", "oc", "k9s", "Mozilla", "dashboard"];

/// Whether the manager is a tool that people use, or matches one of the patterns in `spec.handEditManagers`.
pub fn is_person(manager: &str, hand_edit_managers: &[String]) -> bool {
    if is_kubectl(manager) || INTERACTIVE_TOOLS.contains(&manager) {
        return true;
    }
    // Not even `*` makes a person of a config, or undoes an adoption.
    if is_config(manager) || manager.starts_with(ADOPTED_PREFIX) {
        return false;
    }
    hand_edit_managers.iter().any(|pattern| matches_pattern(pattern, manager))
}

/// Whether the manager is that of any DesiredConfig.
pub(super) fn is_config(manager: &str) -> bool {
    manager.starts_with(CONFIG_MANAGER_PREFIX)
}

/// Whether the manager is Helm, which goes by the name of its program file, or a controller of Flux or Argo CD.
pub(super) fn is_deploy_tool(manager: &str) -> bool {
    const CONTROLLERS: [&str; 4] =
        ["helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller"];
    matches!(manager.trim_end_matches(".exe"), "helm" | "helm3" | "helm4") || CONTROLLERS.contains(&manager)
}

/// Whether the manager is kubectl. Every release has counted it as a person, so it never has exempt fields.
pub(super) fn is_kubectl(manager: &str) -> bool {
    manager == "kubectl" || manager.starts_with("kubectl-")
}

/// Whether the manager is a kubectl command that sends a whole manifest, and so is credited with its defaults too.
pub(super) fn writes_whole_manifests(manager: &str) -> bool {
    matches!(manager, "kubectl" | "kubectl-create" | "kubectl-replace" | CLIENT_SIDE_APPLY)
}

/// In the pattern, `*` stands for any text, and every other character for itself.
fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((prefix, after_prefix)) = pattern.split_once('*') else { return pattern == name };
    let (middle, suffix) = after_prefix.rsplit_once('*').unwrap_or(("", after_prefix));
    let Some(mut unmatched) = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(suffix)) else {
        return false;
    };
    for literal in middle.split('*') {
        let Some((_, after_literal)) = unmatched.split_once(literal) else { return false };
        unmatched = after_literal;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::is_person;

    #[test]
    fn a_person_is_a_known_tool_or_matches_a_pattern() {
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
