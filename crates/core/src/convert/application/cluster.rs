//! The Secret through which a config reaches an Application's destination.

use crate::{
    api::names::ARGO_LOCAL_NAME,
    convert::{context::Context, failure::Failure, field::Field},
};

/// What stands in the place of a Secret's name for the cluster that holds the config.
pub const LOCAL_NAMES: [&str; 4] =
    [ARGO_LOCAL_NAME, "kubernetes.default.svc", "kubernetes.default.svc.cluster.local", "kubernetes.default"];

/// Makes a valid name of the text, as Argo CD's function of this name does.
pub fn normalize(text: &str) -> String {
    let allowed = |it: char| if it.is_ascii_alphanumeric() || it == '.' { it.to_ascii_lowercase() } else { '-' };
    text.chars().take(253).map(allowed).collect::<String>().trim_matches(['-', '.']).to_owned()
}

/// Returns the name of the Secret of another cluster.
pub(super) fn secret_of(
    destination: &Field,
    context: &Context,
    warnings: &mut Vec<String>,
) -> Result<Option<String>, Failure> {
    let server = destination.at("server");
    let given = match (server.text()?, destination.at("name").text()?) {
        (Some(url), None) if !url.starts_with("https://") => return Err(server.refuse("expected an https:// URL")),
        (Some(given), None) | (None, Some(given)) => given.trim_end_matches('/'),
        _ => return Err(destination.refuse("it must have exactly one of server and name")),
    };
    let known = context.tree.clusters.get(given);
    // The port and the path count, since one host may serve many clusters.
    let address = given.trim_start_matches("https://").trim_end_matches(":443").trim_end_matches(":6443");
    let secret = known.cloned().unwrap_or_else(|| normalize(address));
    if LOCAL_NAMES.contains(&secret.as_str()) {
        return Ok(None);
    }
    if known.is_none() {
        warnings.push(format!("it needs the Secret {}/{secret}, with a kubeconfig of its cluster", context.namespace));
    }
    Ok(Some(secret))
}
