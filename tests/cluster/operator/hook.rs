//! A receiver of notifications on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::Value;
use testbed::eventually_eq;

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
    pub fn start(answer: Answer) -> Self {
        let posts = Arc::default();
        let seen = Arc::clone(&posts);
        let port = listen(move |stream| serve(stream, &seen, answer));
        Self { url: format!("http://127.0.0.1:{port}/hooks/{TOKEN}"), posts }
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
