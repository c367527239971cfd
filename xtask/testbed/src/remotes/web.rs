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

#[derive(Clone, Debug, Default)]
pub struct Asked {
    pub method: String,
    pub path: String,
    pub query: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Asked {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(it, _)| it == name).map_or("", |(_, value)| value)
    }
}

pub struct Answer {
    pub status: u16,
    /// A `Content-Length` here replaces the true one.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

type Route = Arc<dyn Fn(&Asked) -> Option<Answer> + Send + Sync>;

pub(super) struct Web {
    pub(super) root: PathBuf,
    pub(super) asked: Mutex<Vec<Asked>>,
    pub(super) down: Mutex<Vec<String>>,
    pub(super) routes: Mutex<Vec<Route>>,
    authorization: String,
}

impl Web {
    pub(super) fn new(root: PathBuf, username: &str, password: &str) -> Arc<Self> {
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")));
        Arc::new(Self { root, authorization, asked: <_>::default(), down: <_>::default(), routes: <_>::default() })
    }

    pub(super) fn listen(self: &Arc<Self>, address: Ipv4Addr, tls: Option<Arc<rustls::ServerConfig>>) -> SocketAddr {
        let listener = TcpListener::bind((address, 0)).expect("there is a free port");
        let (address, web) = (listener.local_addr().expect("the listener is bound"), self.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (web, tls) = (web.clone(), tls.clone());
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
        let asked = read(&mut stream)?;
        self.asked.lock().push(asked.clone());
        let mut answer = self.answer(&asked)?;
        if !answer.headers.iter().any(|(name, _)| name == "Content-Length") {
            answer.headers.push(("Content-Length".to_owned(), answer.body.len().to_string()));
        }
        let headers: String = answer.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let head = format!("HTTP/1.1 {} Answer\r\nConnection: close\r\n{headers}\r\n", answer.status);
        let body = if asked.method == "HEAD" { &[][..] } else { &answer.body };
        stream.get_mut().write_all(&[head.as_bytes(), body].concat())?;
        stream.get_mut().flush()
    }

    fn answer(&self, asked: &Asked) -> io::Result<Answer> {
        let (path, routes) = (asked.path.trim_start_matches('/'), self.routes.lock().clone());
        if self.down.lock().iter().any(|name| path.starts_with(name)) {
            return Ok(Answer::new(503, ""));
        }
        if let Some(answer) = routes.iter().rev().find_map(|route| route(asked)) {
            return Ok(answer);
        }
        if path.starts_with("private") && asked.header("authorization") != self.authorization {
            return Ok(Answer::new(401, "").with("WWW-Authenticate", r#"Basic realm="remotes""#));
        }
        if path.contains(".git/") {
            return self.git(asked);
        }
        let Some(body) = std::fs::read(self.root.join(path)).ok().filter(|_| !path.contains("..")) else {
            return Ok(Answer::new(404, ""));
        };
        let mut hasher = DefaultHasher::new();
        body.hash(&mut hasher);
        let tag = format!("\"{:x}\"", hasher.finish());
        let answer = if asked.header("if-none-match") == tag { Answer::new(304, "") } else { Answer::new(200, body) };
        Ok(answer.with("ETag", &tag))
    }

    fn git(&self, asked: &Asked) -> io::Result<Answer> {
        let mut git = Command::new("git");
        git.arg("http-backend").env("GIT_PROJECT_ROOT", &self.root).envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("PATH_INFO", &asked.path),
            ("QUERY_STRING", &asked.query),
            ("REQUEST_METHOD", &asked.method),
            ("CONTENT_TYPE", asked.header("content-type")),
            ("GIT_PROTOCOL", asked.header("git-protocol")),
            ("HTTP_CONTENT_ENCODING", asked.header("content-encoding")),
        ]);
        let mut child = process::spawn(git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
        child.stdin.take().expect("stdin is piped").write_all(&asked.body)?;
        let output = child.wait_with_output()?.stdout;
        let mut body = &output[..];
        let (status, headers): (Vec<_>, _) = headers(&mut body)?.into_iter().partition(|(name, _)| name == "status");
        let status = status.first().and_then(|(_, text)| text.get(..3)?.parse().ok());
        let headers = headers.into_iter().filter(|(name, _)| name != "content-length").collect();
        Ok(Answer { status: status.unwrap_or(200), headers, body: body.to_vec() })
    }
}

fn line(stream: &mut impl BufRead) -> io::Result<String> {
    stream.lines().next().unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
}

fn headers(stream: &mut impl BufRead) -> io::Result<Vec<(String, String)>> {
    let mut headers = Vec::new();
    while let Some((name, value)) = line(stream)?.split_once(':') {
        headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
    }
    Ok(headers)
}

fn read(stream: &mut impl BufRead) -> io::Result<Asked> {
    let first = line(stream)?;
    let mut words = first.split(' ');
    let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let (method, path, query) = (method.to_owned(), path.to_owned(), query.to_owned());
    let mut asked = Asked { method, path, query, headers: headers(stream)?, body: Vec::new() };
    if asked.header("transfer-encoding") == "chunked" {
        while let size @ 1.. = u64::from_str_radix(&line(stream)?, 16).map_err(io::Error::other)? {
            stream.take(size).read_to_end(&mut asked.body)?;
            line(stream)?;
        }
        line(stream)?;
    } else {
        stream.take(asked.header("content-length").parse().unwrap_or(0)).read_to_end(&mut asked.body)?;
    }
    Ok(asked)
}
