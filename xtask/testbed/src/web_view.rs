//! The web view as a black box, and a visitor who keeps cookies but runs no script.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;

use parking_lot::Mutex;
use serde_json::Value;
use ureq::http::{HeaderMap, Request, Response};

use crate::cluster::Cluster;
use crate::process::{Process, TempFolder};
use crate::wait::{WAIT_TIMEOUT, wait_until};

/// A running `desiredconfig ui`.
pub struct WebView {
    pub process: Process,
    /// The link that it has printed.
    pub link: String,
    _folder: TempFolder,
}

impl WebView {
    /// Starts it with the kubeconfig of `admin`.
    #[track_caller]
    pub fn start(cluster: &Cluster, binary: impl AsRef<Path>, flags: &[&str]) -> Self {
        let folder = TempFolder::new("ui");
        let mut process =
            Process::spawn(cluster.command(binary.as_ref()).arg("ui").args(flags), folder.path().join("log"));
        wait_until(WAIT_TIMEOUT, || process.log().ends_with('\n') || process.exited().is_some());
        let link = process.log().lines().find(|line| line.starts_with("http")).map(str::to_owned);
        let link = link.unwrap_or_else(|| panic!("the web view printed no link: {}", process.log()));
        Self { process, link, _folder: folder }
    }

    /// Returns the whole address of a path.
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.link.rsplit_once('/').expect("the link has a path").0)
    }

    /// Returns a visitor who has opened the printed link.
    pub fn visitor(&self) -> Visitor {
        let visitor = Visitor::default();
        visitor.get(&self.link);
        visitor
    }
}

/// The answer to one request.
#[derive(Debug)]
pub struct WebPage {
    pub code: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl WebPage {
    /// Returns a header's value, or an empty one if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Returns the value of the first form field with this name.
    #[track_caller]
    pub fn field(&self, name: &str) -> &str {
        let rest = self.text.split_once(&format!(r#"name="{name}" value=""#));
        rest.and_then(|(_, rest)| rest.split('"').next()).unwrap_or_else(|| panic!("no field {name} in {self:?}"))
    }
}

/// Sends plain HTTP requests, and follows no redirect.
#[derive(Default)]
pub struct Visitor {
    cookies: Mutex<BTreeMap<String, String>>,
}

impl Visitor {
    #[track_caller]
    pub fn get(&self, url: &str) -> WebPage {
        self.send("GET", url, &[], "")
    }

    /// Posts a form whose fields are encoded already.
    #[track_caller]
    pub fn post(&self, url: &str, headers: &[(&str, &str)], form: &str) -> WebPage {
        self.send("POST", url, &[headers, &[("content-type", "application/x-www-form-urlencoded")]].concat(), form)
    }

    #[track_caller]
    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> WebPage {
        let (head, mut body) = self.open(method, url, headers, body).into_parts();
        let text = body.with_config().limit(u64::MAX).read_to_string().expect("the page is text");
        WebPage { code: head.status.as_u16(), headers: head.headers, text }
    }

    /// Returns each version of the page's contents as the server sends it, for at most [`WAIT_TIMEOUT`].
    #[track_caller]
    pub fn updates(&self, url: &str) -> impl Iterator<Item = String> + use<> {
        let body = self.open("GET", url, &[("accept", "text/event-stream")], "").into_body();
        BufReader::new(body.into_reader()).lines().map_while(Result::ok).filter_map(|line| {
            let data: Value = serde_json::from_str(line.strip_prefix("data:")?).ok()?;
            data["html"].as_str().map(str::to_owned)
        })
    }

    #[track_caller]
    fn open(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Response<ureq::Body> {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let agent = config.timeout_global(Some(WAIT_TIMEOUT)).build().new_agent();
        let cookies: Vec<_> = self.cookies.lock().iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut request = Request::builder().method(method).uri(url).header("cookie", cookies.join("; "));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let sent = if method == "POST" {
            agent.run(request.body(body).expect("the request is valid"))
        } else {
            agent.run(request.body(()).expect("the request is valid"))
        };
        let response = sent.unwrap_or_else(|error| panic!("{method} {url}: {error}"));
        for cookie in response.headers().get_all("set-cookie").iter().filter_map(|value| value.to_str().ok()) {
            if let Some((name, value)) = cookie.split(';').next().and_then(|pair| pair.split_once('=')) {
                self.cookies.lock().insert(name.to_owned(), value.to_owned());
            }
        }
        response
    }
}
