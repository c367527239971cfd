//! Reads which repository an authenticated delivery is about.

use http::HeaderMap;
use percent_encoding::percent_decode;
use serde::Deserialize;

use super::repository::RepositoryId;

const EVENT_HEADERS: [&str; 3] = ["x-github-event", "x-gitea-event", "x-gitlab-event"];
/// The events that move a branch or a tag. GitHub and Gitea share the first three names.
const PUSH_EVENTS: [&str; 5] = ["push", "create", "delete", "Push Hook", "Tag Push Hook"];
/// A hook for a whole GitLab instance has this one event, and names what happened in the body.
const SYSTEM_EVENT: &str = "System Hook";
const SYSTEM_PUSH_EVENTS: [&str; 3] = ["push", "tag_push", "repository_update"];

#[derive(Debug, PartialEq)]
pub enum Event {
    /// A repository has several ids if its server has one name for HTTPS and another for SSH.
    Push(Vec<RepositoryId>),
    /// This is a ping, or any other event that moves no branch and no tag.
    Other,
}

#[derive(Deserialize)]
struct Payload {
    event_name: Option<String>,
    repository: Option<Urls>,
    project: Option<Urls>,
}

/// GitHub and Gitea send the first two, and GitLab the others.
#[derive(Deserialize)]
struct Urls {
    clone_url: Option<String>,
    ssh_url: Option<String>,
    git_http_url: Option<String>,
    git_ssh_url: Option<String>,
}

/// Parses a delivery. One that names no event is a push, so that a script need not set that header.
pub fn parse(headers: &HeaderMap, body: &[u8]) -> Result<Event, &'static str> {
    let event =
        EVENT_HEADERS.iter().find_map(|name| headers.get(*name)).map(|value| value.to_str().unwrap_or_default());
    let is_system_event = event == Some(SYSTEM_EVENT);
    if event.is_some_and(|event| !PUSH_EVENTS.contains(&event)) && !is_system_event {
        return Ok(Event::Other);
    }
    let field = form_field(body);
    // A commit's message need not be UTF-8.
    let json = String::from_utf8_lossy(field.as_deref().unwrap_or(body));
    let payload: Payload =
        serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|_| "the body is not the JSON of a push")?;
    if is_system_event && !SYSTEM_PUSH_EVENTS.contains(&payload.event_name.as_deref().unwrap_or_default()) {
        return Ok(Event::Other);
    }
    let urls = [payload.repository, payload.project].into_iter().flatten();
    let urls = urls.flat_map(|urls| [urls.clone_url, urls.ssh_url, urls.git_http_url, urls.git_ssh_url]).flatten();
    let mut repositories: Vec<_> = urls.filter_map(|url| RepositoryId::of_url(&url)).collect();
    repositories.sort();
    repositories.dedup();
    if repositories.is_empty() {
        return Err("the body has no valid URL in repository.clone_url or project.git_http_url");
    }
    Ok(Event::Push(repositories))
}

/// Returns the JSON in a body that is a form. The `Content-Type` is not asked, since curl calls any body a form.
pub fn form_field(body: &[u8]) -> Option<Vec<u8>> {
    let encoded = body.strip_prefix(b"payload=")?.split(|byte| *byte == b'&').next()?;
    let with_spaces: Vec<_> = encoded.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    Some(percent_decode(&with_spaces).collect())
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use serde_json::json;

    use super::*;

    const HTTPS: &str = "https://example.com/team/shop.git";
    const SSH: &str = "git@git.example.org:team/shop.git";

    fn parsed(header: &'static str, event: &str, body: &str) -> Result<Event, &'static str> {
        let mut headers = HeaderMap::new();
        headers.insert(header, event.parse().unwrap());
        parse(&headers, body.as_bytes())
    }

    #[test]
    fn each_servers_push_names_the_repository_by_both_its_hosts() {
        let github = json!({"ref": "refs/tags/v1", "repository": {"clone_url": HTTPS, "ssh_url": SSH}}).to_string();
        let form = format!("payload={}", utf8_percent_encode(&github, NON_ALPHANUMERIC));
        let project = json!({"git_http_url": HTTPS, "git_ssh_url": SSH, "ssh_url": SSH});
        let gitlab = json!({"project": project, "repository": {"git_http_url": HTTPS}}).to_string();
        let system = json!({"event_name": "repository_update", "project": project}).to_string();
        let mut expected = [HTTPS, SSH].map(|url| RepositoryId::of_url(url).unwrap());
        expected.sort();
        for (header, event, body) in [
            ("x-github-event", "push", &github),
            ("x-github-event", "push", &form),
            ("x-gitea-event", "create", &github),
            ("x-gitlab-event", "Push Hook", &gitlab),
            ("x-gitlab-event", "Tag Push Hook", &gitlab),
            ("x-gitlab-event", "System Hook", &system),
            ("user-agent", "a script", &github),
        ] {
            assert_eq!(parsed(header, event, body), Ok(Event::Push(expected.into())), "{event}: {body}");
        }
    }

    #[test]
    fn other_events_are_no_error_but_a_push_without_a_repository_is() {
        assert_eq!(parsed("x-github-event", "ping", "{}"), Ok(Event::Other));
        assert_eq!(parsed("x-gitlab-event", "System Hook", r#"{"event_name": "user_create"}"#), Ok(Event::Other));
        for body in ["", "[]", "{}", "payload=%ff", r#"{"repository": {"clone_url": "shop"}}"#, &"[".repeat(100_000)] {
            assert!(parsed("x-github-event", "push", body).is_err(), "{body:.40}");
        }
    }
}
