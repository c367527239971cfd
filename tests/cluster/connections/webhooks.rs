//! A webhook is reached by the same rules as the API server.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, thread};

use serde_json::{Value, json};
use testbed::{Certificate, Cluster, Operator, eventually};

use super::proxies::Proxy;
use super::{SECRET, read_head};
use crate::BINARY;
use crate::objects::config_map;

fn accept_post(mut client: impl Read + Write, posts: &AtomicU32) -> io::Result<()> {
    read_head(&mut client)?;
    serde_json::Deserializer::from_reader(&mut client).into_iter::<Value>().next().unwrap()?;
    posts.fetch_add(1, Ordering::SeqCst);
    client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
}

#[test]
fn a_notification_goes_through_the_proxy_and_only_to_a_trusted_certificate() {
    // Only the proxy knows this name, and it leads to the listener on loopback.
    let host = "hook.invalid";
    let certificate = Certificate::new(&[host.to_owned()]);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let proxy = Proxy::to_port(listener.local_addr().unwrap().port());
    let posts = Arc::new(AtomicU32::new(0));
    let tls = certificate.server_config();
    let counter = posts.clone();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = rustls::ServerConnection::new(tls.clone()).unwrap();
            // The first handshakes fail on purpose.
            let _ = accept_post(rustls::StreamOwned::new(connection, socket), &counter);
        }
    });

    let cluster = Cluster::start();
    let url_file = cluster.dir().join("url");
    let ca_file = cluster.dir().join("hook.crt");
    fs::write(&url_file, format!("https://{host}/{SECRET}")).unwrap();
    fs::write(&ca_file, Certificate::new(&[]).pem).unwrap();
    let operator = Operator::builder(&cluster, BINARY)
        .trust_all()
        .flags(&["--notify-url-file", url_file.to_str().unwrap(), "--notify-ca-file", ca_file.to_str().unwrap()])
        .env("HTTPS_PROXY", &format!("socks5://me:pw@{}", proxy.address))
        .start();
    operator.config("tls").set(json!({"resources": [config_map("a", "a")]})).wait_for("Ready");
    eventually("the certificate is refused", || operator.log().contains("invalid peer certificate"));
    assert_eq!(posts.load(Ordering::SeqCst), 0);

    fs::write(&ca_file, &certificate.pem).unwrap();
    eventually("the notification arrives", || posts.load(Ordering::SeqCst) == 1);
    let tunnels = proxy.tunnels.lock().clone();
    assert!(tunnels.iter().all(|tunnel| *tunnel == format!("socks5 me:pw@{host}:443")), "{tunnels:?}");
    assert!(!operator.log().contains(SECRET) && !operator.log().contains(host), "{}", operator.log());
}
