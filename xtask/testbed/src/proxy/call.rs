//! A request as the API server would name it: verb, resource and object.

use std::time::Instant;

use ureq::http::{Method, Uri};

use super::Fault;

/// One request that reached the proxy.
#[derive(Clone, Debug)]
pub struct ProxiedRequest {
    pub at: Instant,
    /// As in RBAC: get, list, watch, create, update, patch or delete.
    pub verb: &'static str,
    pub path: String,
    /// The plural, with any subresource: `desiredconfigs/status`. Empty for discovery and schemas.
    pub resource: String,
    pub name: String,
    pub dry_run: bool,
    /// The resource version that a watch resumes from, if it does.
    pub resumes_from: Option<u64>,
    pub fault: Option<Fault>,
    /// The API server's own answer, once there is one, whether or not the client got it.
    pub code: Option<u16>,
}

impl ProxiedRequest {
    pub(super) fn new(method: &Method, uri: &Uri) -> Self {
        let parameter = |key: &str| uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let segments: Vec<&str> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
        let in_group = match segments.as_slice() {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let in_scope = match in_group {
            ["namespaces", _, rest @ ..] if !rest.is_empty() => rest,
            all => all,
        };
        let (resource, name) = match in_scope {
            [] => (String::new(), ""),
            [resource] => (resource.to_string(), ""),
            [resource, name] => (resource.to_string(), *name),
            [resource, name, subresource, ..] => (format!("{resource}/{subresource}"), *name),
        };
        let verb = match *method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if matches!(parameter("watch"), Some("true" | "1")) => "watch",
            _ if name.is_empty() && !resource.is_empty() => "list",
            _ => "get",
        };
        let resumes = verb == "watch" && parameter("sendInitialEvents") != Some("true");
        let version = parameter("resourceVersion").and_then(|digits| digits.parse().ok());
        // Version 0 means any version, so such a watch starts anew.
        let resumes_from = if resumes && version != Some(0) { version } else { None };
        Self {
            at: Instant::now(),
            verb,
            path: uri.path().to_owned(),
            resource,
            name: name.to_owned(),
            dry_run: parameter("dryRun").is_some(),
            resumes_from,
            fault: None,
            code: None,
        }
    }

    /// Returns whether it reads a whole collection: a list, or a watch that begins with one.
    pub fn is_list(&self) -> bool {
        self.verb == "list" || (self.verb == "watch" && self.resumes_from.is_none())
    }

    /// Returns whether it asks to change something stored.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb, "get" | "list" | "watch") && !self.dry_run && !self.resource.ends_with("reviews")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(request: &str) -> ProxiedRequest {
        let (method, uri) = request.split_once(' ').unwrap();
        ProxiedRequest::new(&method.parse().unwrap(), &uri.parse().unwrap())
    }

    #[test]
    fn requests_are_named_as_in_rbac() {
        for (request, expected) in [
            ("GET /apis/apps/v1", ("get", "", "", false)),
            ("GET /api/v1/namespaces/a", ("get", "namespaces", "a", false)),
            ("GET /api/v1/namespaces/a/secrets?limit=5", ("list", "secrets", "", false)),
            ("GET /api/v1/pods?&watch=true", ("watch", "pods", "", false)),
            ("PATCH /apis/g/v1/namespaces/a/things/b/status", ("patch", "things/status", "b", true)),
            ("PATCH /api/v1/namespaces/a/secrets/b?dryRun=All", ("patch", "secrets", "b", false)),
            ("DELETE /api/v1/namespaces/a/secrets/b", ("delete", "secrets", "b", true)),
        ] {
            let call = call(request);
            assert_eq!((call.verb, &*call.resource, &*call.name, call.is_write()), expected, "{request}");
        }
    }

    #[test]
    fn a_watch_that_starts_with_a_listing_does_not_resume() {
        assert_eq!(call("GET /api/v1/pods?watch=true&resourceVersion=7").resumes_from, Some(7));
        assert_eq!(call("GET /api/v1/pods?watch=true&resourceVersion=0").resumes_from, None);
        assert_eq!(call("GET /api/v1/pods?watch=true&resourceVersion=7&sendInitialEvents=true").resumes_from, None);
    }
}
