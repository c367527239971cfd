//! Proxies, trusted roots and cancellation. Git and our own client must follow the same rules.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::json;
use testbed::{Certificate, Remotes, TempFolder, WebResponse};
use url::Url;

use super::{CANARY, REMOTES, Renderer, Source, config_map, git_at, source};

/// An HTTP proxy that leads to the requested port on loopback, whatever the host.
struct Proxy {
    address: String,
    /// The heads of the requests that it has served.
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), heads: Arc::default() };
        let heads = proxy.heads.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let heads = heads.clone();
                thread::spawn(move || relay(client, &heads));
            }
        });
        proxy
    }

    fn take_heads(&self) -> Vec<String> {
        std::mem::take(&mut *self.heads.lock())
    }
}

/// Opens a tunnel, or passes on a request with an absolute URL, which git sends for plain HTTP.
fn relay(mut client: TcpStream, heads: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    let mut head = String::new();
    while from_client.read_line(&mut head)? > "\r\n".len() {}
    heads.lock().push(head.clone());
    let target = head.split(' ').nth(1).unwrap();
    let is_tunnel = head.starts_with("CONNECT ");
    let url = Url::parse(&if is_tunnel { format!("http://{target}") } else { target.to_owned() }).unwrap();
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, url.port().unwrap()))?;
    if is_tunnel {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        server.write_all(head.replacen(&url.origin().ascii_serialization(), "", 1).as_bytes())?;
    }
    let mut to_server = server.try_clone()?;
    thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client)?;
    client.shutdown(Shutdown::Both)
}

fn renderer_with(environment: &[(&str, &str)]) -> Renderer {
    let mut command = Command::new(crate::BINARY);
    Renderer::start_with(command.env_clear().env("PATH", Remotes::search_path()).envs(environment.iter().copied()), &[])
}

/// Publishes one manifest under this name, as a Git repository and as a file.
fn publish(name: &str) {
    REMOTES.commit(name, &[("a.yaml", &config_map("a"))]);
    REMOTES.write(name, &[("a.yaml", &config_map("a"))]);
}

/// Returns the two sources that [`publish`] made, on this server.
fn git_and_file<'a>(renderer: &'a Renderer, server: &str, name: &str) -> [Source<'a>; 2] {
    let git = git_at(&format!("{server}/{name}.git"), json!("Head"));
    let file = source(json!({"Url": {"url": format!("{server}/{name}/a.yaml")}}));
    [git, file].map(|source| source.allow_only(&[server]).on(renderer))
}

/// A connection to `0.0.0.0` goes over loopback, and yet the proxy rule takes it for a remote server.
fn as_remote(server: &str) -> String {
    server.replace("127.0.0.1", "0.0.0.0")
}

#[test]
fn sources_go_through_the_proxy_for_their_scheme_with_its_password() {
    publish("proxied");
    let (for_http, for_https) = (Proxy::start(), Proxy::start());
    let renderer = renderer_with(&[
        ("HTTP_PROXY", &for_http.address),
        ("HTTPS_PROXY", &format!("http://me:{CANARY}%40@{}", for_https.address)),
    ]);
    for source in git_and_file(&renderer, &as_remote(&REMOTES.url), "proxied") {
        assert_eq!(source.text(), config_map("a"));
        assert!(!for_http.take_heads().is_empty() && for_https.take_heads().is_empty());
    }
    for source in git_and_file(&renderer, &as_remote(&REMOTES.secure_url), "proxied") {
        // The handshake is with the server itself, whose certificate nobody trusts here.
        source.fails("is not trusted");
        let heads = for_https.take_heads();
        assert!(heads[0].starts_with("CONNECT 0.0.0.0:") && for_http.take_heads().is_empty(), "{heads:?}");
    }
    // Git sends the password only when the proxy asks for it, so only our own client is checked.
    let [_, file] = git_and_file(&renderer, &as_remote(&REMOTES.secure_url), "proxied");
    file.fails("is not trusted");
    assert!(for_https.take_heads()[0].contains(&BASE64_STANDARD.encode(format!("me:{CANARY}@"))));
}

#[test]
fn the_proxy_is_not_for_loopback_or_what_no_proxy_lists() {
    publish("unproxied");
    let proxy = Proxy::start();
    let remote = as_remote(&REMOTES.url);
    let host_and_port = remote.trim_start_matches("http://");
    for (server, no_proxy) in [(&REMOTES.url, ""), (&remote, "example.com, 0.0.0.0/8"), (&remote, host_and_port)] {
        let renderer = renderer_with(&[("HTTP_PROXY", &proxy.address), ("NO_PROXY", no_proxy)]);
        for source in git_and_file(&renderer, server, "unproxied") {
            assert_eq!(source.text(), config_map("a"));
        }
        assert_eq!(proxy.take_heads(), [""; 0], "{server} with {no_proxy:?}");
    }
}

#[test]
fn ssl_cert_file_is_read_again_for_every_fetch() {
    publish("trusted");
    let folder = TempFolder::new("roots");
    let file = folder.write("roots.pem", &REMOTES.ca);
    let renderer = renderer_with(&[("SSL_CERT_FILE", file.to_str().unwrap())]);
    for source in git_and_file(&renderer, &REMOTES.secure_url, "trusted") {
        folder.write("roots.pem", &REMOTES.ca);
        assert_eq!(source.text(), config_map("a"));
        folder.write("roots.pem", Certificate::new(&[]).pem);
        source.fails("is not trusted");
        std::fs::remove_file(&file).unwrap();
        source.fails_transiently("cannot read SSL_CERT_FILE");
    }
}

#[test]
fn a_download_ends_as_soon_as_nobody_waits_for_it() {
    let renderer = renderer_with(&[]);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}/a.yaml", listener.local_addr().unwrap());
    let request = source(json!({"Url": {"url": url}})).allow_only(&[&url]).resolve_request();
    for sent_so_far in ["", "HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nhalf"] {
        let caller = renderer.send(request.clone());
        let (mut download, _) = listener.accept().unwrap();
        download.read_exact(&mut [0; "GET /".len()]).unwrap();
        download.write_all(sent_so_far.as_bytes()).unwrap();
        drop(caller);
        // Without the cancellation, the renderer would wait for 30 s of silence.
        download.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        let end = download.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(io::ErrorKind::ConnectionReset)), "{end:?}");
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_only_as_itself_for_its_name_and_time() {
    publish("self-signed");
    let other = Certificate::marked_as_ca("127.0.0.1", 2200);
    for (name, last_year, is_valid) in
        [("127.0.0.1", 2200, true), ("example.com", 2200, false), ("127.0.0.1", 2020, false)]
    {
        let certificate = Certificate::marked_as_ca(name, last_year);
        for source in git_and_file(&super::RENDERER, &REMOTES.serve_with(&certificate), "self-signed") {
            source.clone().secret(json!({"ca.crt": other.pem})).fails("is not trusted");
            let source = source.secret(json!({"ca.crt": certificate.pem}));
            if is_valid {
                assert_eq!(source.text(), config_map("a"));
            } else {
                source.fails("is not trusted");
            }
        }
    }
}

#[test]
fn a_retry_after_reaches_the_caller() {
    REMOTES.route(|request| {
        request.path.starts_with("/busy").then(|| WebResponse::new(429, "").with_header("Retry-After", "600"))
    });
    for source in git_and_file(&super::RENDERER, &REMOTES.url, "busy") {
        let error = source.resolve().unwrap_err().0;
        assert!(error["retry_after"]["secs"] == 600 && error["is_transient"] == true, "{error}");
    }
}
