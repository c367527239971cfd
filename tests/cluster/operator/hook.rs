//! A receiver of notifications on loopback, and a proxy to put before it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;
use testbed::{Certificate, eventually_eq};

/// In the path of every URL.
pub const TOKEN: &str = "token-5512093";

#[derive(Clone)]
pub struct Post {
    pub at: Instant,
    pub head: String,
    pub record: Value,
}

pub struct Hook {
    pub url: String,
    posts: Arc<Mutex<Vec<Post>>>,
}

/// From the number of a request, from 0, to a status and further headers. `None` hangs.
type Answer = fn(usize) -> Option<&'static str>;

impl Hook {
    pub fn start(certificate: Option<&Certificate>, answer: Answer) -> Self {
        let (tls, posts) = (certificate.map(Certificate::server_config), Arc::default());
        let (scheme, seen) = (if tls.is_some() { "https" } else { "http" }, Arc::clone(&posts));
        let port = listen(move |stream| match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
            Some(tls) => serve(rustls::StreamOwned::new(tls, stream), &seen, answer),
            None => serve(stream, &seen, answer),
        });
        Self { url: format!("{scheme}://127.0.0.1:{port}/hooks/{TOKEN}"), posts }
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().clone()
    }

    pub fn events(&self) -> String {
        self.posts().iter().map(|post| testbed::text(&post.record["event"])).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    pub fn wait_events(&self, events: &str) {
        eventually_eq("what was posted", || self.events(), events);
    }
}

/// Gives its port, and the heads of the CONNECT requests that it has served.
pub fn proxy() -> (u16, Arc<Mutex<String>>) {
    let heads = Arc::new(Mutex::new(String::new()));
    let seen = heads.clone();
    let port = listen(move |mut client| {
        let head = read_head(&mut BufReader::new(&client))?;
        let port: u16 = head.strip_prefix("CONNECT 127.0.0.1:").unwrap().split(' ').next().unwrap().parse().unwrap();
        seen.lock().push_str(&head);
        let mut server = TcpStream::connect(("127.0.0.1", port))?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut server, &mut client).map(drop)
    });
    (port, heads)
}

fn listen(handle: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let handle = handle.clone();
            thread::spawn(move || handle(stream));
        }
    });
    port
}

fn read_head(stream: &mut impl BufRead) -> io::Result<String> {
    let lines = stream.lines().take_while(|line| !line.as_ref().is_ok_and(String::is_empty));
    Ok(lines.collect::<io::Result<Vec<_>>>()?.join("\n"))
}

fn serve(stream: impl Read + Write, posts: &Mutex<Vec<Post>>, answer: Answer) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let head = read_head(&mut stream)?;
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let record = serde_json::from_reader(stream.by_ref().take(length.unwrap_or(0)))?;
    let mut posts = posts.lock();
    let status = answer(posts.len());
    posts.push(Post { at: Instant::now(), head, record });
    drop(posts);
    match status {
        // The body quotes the URL, as error pages do.
        Some(status) => write!(stream.get_mut(), "HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{TOKEN}", TOKEN.len()),
        None => io::copy(&mut stream, &mut io::sink()).map(drop),
    }
}
