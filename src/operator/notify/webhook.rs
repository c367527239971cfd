//! One attempt to post to the webhook. The files are read for each attempt, so that a rotated Secret needs no restart.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use desiredconfig_http::{Client, Roots, Route, USER_AGENT};
use http::{Request, StatusCode, header, response::Parts};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use kube::client::Body;

use super::webhook_url::WebhookUrl;

const POST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_URL_FILE_KIB: usize = 16;
const MAX_CA_FILE_KIB: usize = 1024;

/// The server that receives the notifications, as the files that describe it.
#[derive(Clone)]
pub struct Webhook {
    url_file: PathBuf,
    ca_file: Option<PathBuf>,
}

/// What the files and the environment say at one moment.
struct Destination {
    url: WebhookUrl,
    route: Route,
}

pub struct PostError {
    pub message: String,
    /// The receiver refused the request, and would refuse it again.
    pub is_permanent: bool,
    pub retry_after: Option<Duration>,
}

impl Webhook {
    /// Fails if a file or the proxy's setting is not usable now.
    pub fn new(url_file: PathBuf, ca_file: Option<PathBuf>) -> anyhow::Result<Self> {
        let webhook = Self { url_file, ca_file };
        webhook.load()?;
        Ok(webhook)
    }

    /// The errors leave the path out, since someone will pass the URL itself as the path.
    fn load(&self) -> anyhow::Result<Destination> {
        let url = read_url(&self.url_file).context("--notify-url-file")?;
        let extra_roots = match &self.ca_file {
            Some(path) => read_roots(path).context("--notify-ca-file")?,
            None => Roots::default(),
        };
        let route = Route::to(&url.uri, extra_roots)?;
        Ok(Destination { url, route })
    }

    pub(super) async fn post(&self, body: Bytes) -> Result<(), PostError> {
        let no_response = |message| PostError { message, is_permanent: false, retry_after: None };
        let response = match tokio::time::timeout(POST_TIMEOUT, self.send(body)).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => return Err(no_response(format!("{error:#}"))),
            Err(_) => return Err(no_response(format!("the receiver did not answer within {POST_TIMEOUT:?}"))),
        };
        let status = response.status;
        if status.is_success() {
            return Ok(());
        }
        let is_transient =
            status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
        let retry_after = response.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
        Err(PostError {
            message: format!("the receiver answered {status}"),
            is_permanent: !is_transient,
            retry_after: retry_after.and_then(|value| parse_retry_after(value, Timestamp::now())),
        })
    }

    /// Returns the head of the response. Its body is left unread, because an error page may quote the URL.
    async fn send(&self, body: Bytes) -> anyhow::Result<Parts> {
        let webhook = self.clone();
        let Destination { url, route } = tokio::task::spawn_blocking(move || webhook.load()).await??;
        let mut request = Request::post(&url.uri)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, USER_AGENT);
        if let Some(authorization) = &url.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let request = request.body(Body::from(body))?;
        match Client::new(&route, None).send(request).await {
            Ok(response) => Ok(response.into_parts().0),
            Err(error) => Err(anyhow!("cannot reach the receiver: {}", url.redact(&error.to_string()))),
        }
    }
}

fn read_url(path: &Path) -> anyhow::Result<WebhookUrl> {
    WebhookUrl::parse(&read_limited(path, MAX_URL_FILE_KIB)?).map_err(anyhow::Error::msg)
}

fn read_roots(path: &Path) -> anyhow::Result<Roots> {
    let bytes = read_limited(path, MAX_CA_FILE_KIB)?;
    let pem = encoding_rs::UTF_8.decode(&bytes).0;
    Roots::from_pem("the file", pem.as_bytes()).map_err(|_| anyhow!("the file holds no PEM certificate"))
}

fn read_limited(path: &Path, max_kib: usize) -> anyhow::Result<Vec<u8>> {
    let max_bytes = max_kib * 1024;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .context("cannot read the file")?;
    ensure!(bytes.len() <= max_bytes, "the file is larger than {max_kib} KiB");
    Ok(bytes)
}

/// The header holds either seconds or a date. A date in the past asks for no pause.
fn parse_retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = DateTimeParser::new().parse_timestamp(header).ok()?;
    now.duration_until(date).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for (header, seconds) in [("7", Some(7)), ("Thu, 01 Jan 1970 00:01:00 GMT", Some(60)), ("-1", None), ("", None)]
        {
            assert_eq!(parse_retry_after(header, Timestamp::UNIX_EPOCH), seconds.map(Duration::from_secs), "{header}");
        }
    }
}
