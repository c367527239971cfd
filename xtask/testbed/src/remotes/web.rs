//! A web server for files and for `git http-backend`. Each connection carries one request.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;

use crate::process;

/// A request that the server has received.
#[derive(Clone, Debug, Default)]
pub struct WebRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    /// The headers, with their names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl WebRequest {
    /// Returns a header's value, or an empty one if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(header, _)| header == name).map_or("", |(_, value)| value)
    }
}

/// What the server sends back.
pub struct WebResponse {
    pub status: u16,
    /// A `Content-Length` here replaces the true one.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl WebResponse {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

type Route = Arc<dyn Fn(&WebRequest) -> Option<WebResponse> + Send + Sync>;

pub(super) struct WebServer {
    pub(super) root: PathBuf,
    pub(super) requests: Mutex<Vec<WebRequest>>,
    pub(super) down: Mutex<Vec<String>>,
    pub(super) routes: Mutex<Vec<Route>>,
    authorization: String,
}

impl WebServer {
    pub(super) fn new(root: PathBuf, username: &str, password: &str) -> Arc<Self> {
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
        Arc::new(Self { root, authorization, requests: <_>::default(), down: <_>::default(), routes: <_>::default() })
    }

    pub(super) fn listen(self: &Arc<Self>, address: Ipv4Addr, tls: Option<Arc<rustls::ServerConfig>>) -> SocketAddr {
        let listener = TcpListener::bind((address, 0)).expect("there is a free port");
        let address = listener.local_addr().expect("the listener is bound");
        let web = self.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let web = web.clone();
                let tls = tls.clone();
                thread::spawn(move || {
                    stream.set_nodelay(true)?;
                    let Some(tls) = tls else { return web.serve(stream) };
                    let connection = rustls::ServerConnection::new(tls).map_err(io::Error::other)?;
                    web.serve(rustls::StreamOwned::new(connection, stream))
                });
            }
        });
        address
    }

    fn serve(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let request = read_request(&mut stream)?;
        self.requests.lock().push(request.clone());
        let mut answer = self.answer(&request)?;
        if !answer.headers.iter().any(|(name, _)| name == "Content-Length") {
            answer.headers.push(("Content-Length".to_owned(), answer.body.len().to_string()));
        }
        let headers: String = answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} Answer\r\nConnection: close\r\n{headers}\r\n", answer.status);
        let body = if request.method == "HEAD" { &[][..] } else { &answer.body };
        stream.get_mut().write_all(&[head.as_bytes(), body].concat())?;
        stream.get_mut().flush()
    }

    fn answer(&self, request: &WebRequest) -> io::Result<WebResponse> {
        let path = request.path.trim_start_matches('/');
        let routes = self.routes.lock().clone();
        if self.down.lock().iter().any(|name| path.starts_with(name)) {
            return Ok(WebResponse::new(503, ""));
        }
        if let Some(answer) = routes.iter().rev().find_map(|route| route(request)) {
            return Ok(answer);
        }
        if path.starts_with("private") && request.header("authorization") != self.authorization {
            return Ok(WebResponse::new(401, "").with_header("WWW-Authenticate", r#"Basic realm="remotes""#));
        }
        if path.contains(".git/") {
            return self.git(request);
        }
        if path.contains("..") {
            return Ok(WebResponse::new(404, ""));
        }
        let Ok(body) = std::fs::read(self.root.join(path)) else {
            return Ok(WebResponse::new(404, ""));
        };
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let tag = format!("\"{:x}\"", hasher.finish());
        let answer = if request.header("if-none-match") == tag {
            WebResponse::new(304, "")
        } else {
            WebResponse::new(200, body)
        };
        Ok(answer.with_header("ETag", &tag))
    }

    fn git(&self, request: &WebRequest) -> io::Result<WebResponse> {
        let mut git = Command::new("git");
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("PATH_INFO", &request.path),
            ("QUERY_STRING", &request.query),
            ("REQUEST_METHOD", &request.method),
            ("CONTENT_TYPE", request.header("content-type")),
            ("GIT_PROTOCOL", request.header("git-protocol")),
            ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
        ]);
        let mut child = process::spawn(git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
        let sent = child.stdin.take().expect("stdin is piped").write_all(&request.body);
        let output = child.wait_with_output()?.stdout;
        sent?;
        let mut body = &output[..];
        let (status, headers): (Vec<_>, _) =
            read_headers(&mut body)?.into_iter().partition(|(name, _)| name == "status");
        let status = status.first().and_then(|(_, text)| text.get(..3)?.parse().ok());
        let headers = headers.into_iter().filter(|(name, _)| name != "content-length").collect();
        Ok(WebResponse { status: status.unwrap_or(200), headers, body: body.to_vec() })
    }
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    stream.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

fn read_headers(stream: &mut impl BufRead) -> io::Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    while let Some((name, value)) = read_line(stream)?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    Ok(headers)
}

fn read_request(stream: &mut impl BufRead) -> io::Result<WebRequest> {
    let first = read_line(stream)?;
    let mut words = first.split(' ');
    let method = words.next().unwrap_or_default().to_owned();
    let target = words.next().unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut request = WebRequest {
        method,
        path: path.to_owned(),
        query: query.to_owned(),
        headers: read_headers(stream)?,
        body: Vec::new(),
    };
    if request.header("transfer-encoding") == "chunked" {
        while let size @ 1.. = u64::from_str_radix(&read_line(stream)?, 16).map_err(io::Error::other)? {
            stream.take(size).read_to_end(&mut request.body)?;
            read_line(stream)?;
        }
        read_line(stream)?;
    } else {
        stream.take(request.header("content-length").parse().unwrap_or(0)).read_to_end(&mut request.body)?;
    }
    Ok(request)
}
