//! HTTP, HTTPS and SOCKS5 proxies, from `proxy-url` and from the environment.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use serde_json::{Value, json};
use testbed::{Process, eventually, free_port, http_get, tool};

use super::{CLUSTER, SECRET, Setup, read_head};

/// A proxy that speaks all three protocols on one port, and leads to one port on loopback whatever it is asked for.
pub struct Proxy {
    pub address: String,
    /// The protocol, the login and the destination of each tunnel.
    pub tunnels: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn start() -> Self {
        Self::to_port(CLUSTER.port())
    }

    pub fn to_port(port: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self { address: listener.local_addr().unwrap().to_string(), tunnels: Arc::default() };
        let tunnels = proxy.tunnels.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let tunnels = tunnels.clone();
                thread::spawn(move || serve(&socket, port, &tunnels));
            }
        });
        proxy
    }

    /// Asserts that kubectl and our binary both connect, each through this tunnel or through none.
    #[track_caller]
    fn assert_route(&self, setup: &Setup, tunnel: Option<&str>) {
        let expected = Vec::from_iter(tunnel.map(|tunnel| format!("{tunnel}:{}", CLUSTER.port())));
        for (who, command) in [("kubectl", Setup::kubectl as fn(_) -> _), ("ours", Setup::ours)] {
            command(setup).success();
            assert_eq!(std::mem::take(&mut *self.tunnels.lock()), expected, "{who}, {:?}", setup.environment);
        }
    }
}

trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

fn serve(socket: &TcpStream, port: u16, tunnels: &Mutex<Vec<String>>) -> io::Result<()> {
    let mut first = [0];
    socket.peek(&mut first)?;
    let (protocol, mut client): (_, Box<dyn Stream>) = match first {
        [5] => ("socks5", Box::new(socket)),
        [0x16] => {
            let tls = rustls::ServerConnection::new(CLUSTER.certificate().server_config()).unwrap();
            ("https", Box::new(rustls::StreamOwned::new(tls, socket)))
        }
        _ => ("http", Box::new(socket)),
    };
    let destination = if protocol == "socks5" { socks(&mut client)? } else { connect(&mut client)? };
    tunnels.lock().push(format!("{protocol} {destination}"));
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    // A TLS stream has no halves, so one thread takes the two directions in turn.
    for socket in [socket, &server] {
        socket.set_read_timeout(Some(Duration::from_millis(5)))?;
    }
    while relay(&mut client, &mut &server) && relay(&mut &server, &mut client) {}
    socket.shutdown(Shutdown::Both)
}

/// Passes on the bytes that have arrived. Returns false once either stream has ended.
fn relay(from: &mut impl Read, to: &mut impl Write) -> bool {
    let mut buffer = [0; 8192];
    match from.read(&mut buffer) {
        Ok(length) => length > 0 && to.write_all(&buffer[..length]).is_ok(),
        Err(error) => matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted),
    }
}

fn read_bytes(client: &mut impl Read, length: u8) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.into()];
    client.read_exact(&mut bytes).map(|()| bytes)
}

fn connect(client: &mut impl Stream) -> io::Result<String> {
    let head = read_head(client)?;
    let login = head.lines().find_map(|line| line.strip_prefix("Proxy-Authorization: Basic "));
    let login = login.map(|login| String::from_utf8(BASE64_STANDARD.decode(login).unwrap()).unwrap() + "@");
    let status = if login.as_ref().is_some_and(|login| login.contains(SECRET)) { "407 No" } else { "200 OK" };
    client.write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes())?;
    Ok(login.unwrap_or_default() + head.split(' ').nth(1).unwrap())
}

/// Accepts a SOCKS5 tunnel (RFC 1928 and 1929), and returns its login and destination.
fn socks(client: &mut impl Stream) -> io::Result<String> {
    fn read_string(client: &mut impl Read) -> io::Result<String> {
        let length = read_bytes(client, 1)?[0];
        Ok(String::from_utf8(read_bytes(client, length)?).unwrap())
    }
    read_bytes(client, 1)?;
    let has_login = read_string(client)?.contains('\u{2}');
    client.write_all(&[5, if has_login { 2 } else { 0 }])?;
    let mut login = String::new();
    if has_login {
        read_bytes(client, 1)?;
        login = format!("{}:{}@", read_string(client)?, read_string(client)?);
        client.write_all(&[1, login.contains(SECRET).into()])?;
    }
    let host = match read_bytes(client, 4)?[3] {
        1 => Ipv4Addr::from(<[u8; 4]>::try_from(read_bytes(client, 4)?).unwrap()).to_string(),
        _ => read_string(client)?,
    };
    let port = u16::from_be_bytes(read_bytes(client, 2)?.try_into().unwrap());
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(format!("{login}{host}:{port}"))
}

/// A connection to `0.0.0.0` goes over loopback, and yet the rules for proxies take it for a remote server.
fn remote() -> Value {
    json!({"server": format!("https://0.0.0.0:{}", CLUSTER.port()), "tls-server-name": "localhost"})
}

#[test]
fn every_kind_of_proxy_works_from_the_kubeconfig_and_from_the_environment() {
    let proxy = Proxy::start();
    for (url_start, tunnel) in [
        ("http://", "http "),
        ("http://me:p%40ss@", "http me:p@ss@"),
        ("https://", "https "),
        ("socks5://", "socks5 "),
        ("socks5://me:p%40ss@", "socks5 me:p@ss@"),
    ] {
        let url = format!("{url_start}{}", proxy.address);
        let named = json!({"server": format!("https://localhost:{}", CLUSTER.port()), "proxy-url": url});
        proxy.assert_route(&Setup::as_admin(named).env("NO_PROXY", "*"), Some(&format!("{tunnel}localhost")));
        proxy.assert_route(&Setup::as_admin(remote()).env("HTTPS_PROXY", url), Some(&format!("{tunnel}0.0.0.0")));
    }
    proxy.assert_route(&Setup::as_admin(remote()).env("https_proxy", &proxy.address), Some("http 0.0.0.0"));
}

#[test]
fn the_environments_proxy_is_not_for_loopback_or_what_no_proxy_lists() {
    let proxy = Proxy::start();
    let behind = |cluster| Setup::as_admin(cluster).env("HTTPS_PROXY", &proxy.address);
    proxy.assert_route(&behind(json!({})), None);
    proxy.assert_route(&behind(json!({"server": format!("https://localhost:{}", CLUSTER.port())})), None);
    for list in ["*", "a.example.com, 0.0.0.0,", "0.0.0.0/8", &format!("0.0.0.0:{}", CLUSTER.port())] {
        proxy.assert_route(&behind(remote()).env("NO_PROXY", list), None);
    }
    proxy.assert_route(&behind(remote()).env("no_proxy", "0.0.0.0"), None);
    proxy.assert_route(&behind(remote()).env("NO_PROXY", "0.0.0.0:1,,10.0.0.0/8,<local>"), Some("http 0.0.0.0"));
    let others = Setup::as_admin(remote()).env("HTTP_PROXY", &proxy.address).env("ALL_PROXY", &proxy.address);
    proxy.assert_route(&others, None);
}

#[test]
fn a_proxy_that_is_of_no_use_is_named_without_its_password() {
    let (proxy, closed) = (Proxy::start(), format!("127.0.0.1:{}", free_port()));
    for (scheme, address) in
        [("http", &proxy.address), ("socks5", &proxy.address), ("http", &closed), ("socks5", &closed)]
    {
        let url = format!("{scheme}://me:{SECRET}@{address}");
        Setup::as_admin(json!({"proxy-url": url})).fails(&format!("the proxy {address} (proxy-url)"));
        Setup::as_admin(remote()).env("HTTPS_PROXY", url).fails(&format!("the proxy {address} (HTTPS_PROXY)"));
    }
    let unknown = format!("socks4://me:{SECRET}@{closed}");
    Setup::as_admin(json!({"proxy-url": unknown})).fails("proxy-url must be an http, https or socks5 URL");
}

#[test]
fn kubectl_proxy_works_as_a_server_with_or_without_a_scheme() {
    let port = free_port();
    let mut command = CLUSTER.command(tool("kubectl"));
    let _proxy = Process::spawn(command.args(["proxy", &format!("--port={port}")]), CLUSTER.dir().join("proxy.log"));
    eventually("it listens", || http_get(port, "/version").is_some());
    for server in [format!("http://127.0.0.1:{port}/"), format!("127.0.0.1:{port}")] {
        Setup::new(json!({"server": server, "certificate-authority": null}), json!({})).works();
    }
}

#[test]
fn a_token_is_not_sent_to_a_remote_server_in_the_clear() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let server = format!("http://0.0.0.0:{}", listener.local_addr().unwrap().port());
    let setup = Setup::new(json!({"server": server}), json!({"token": SECRET}));
    for command in [Setup::kubectl, Setup::ours] {
        thread::scope(|scope| {
            scope.spawn(|| command(&setup));
            let mut client = listener.accept().unwrap().0;
            let head = read_head(&mut client).unwrap();
            client.write_all(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n").unwrap();
            assert!(head.starts_with("GET /apis/") && !head.contains(SECRET), "{head}");
        });
    }
}
