//! The server's side of one HTTP/1.1 connection, low enough to end it in ways that a server library would not.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use ureq::http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use ureq::http::{HeaderMap, HeaderName, Request};

/// These describe one connection, and are not passed on.
const PER_HOP: [HeaderName; 4] = [CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING];

pub(super) struct Connection(BufReader<StreamOwned<ServerConnection, TcpStream>>);

impl Connection {
    pub(super) fn accept(socket: TcpStream, tls: Arc<ServerConfig>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let session = ServerConnection::new(tls).map_err(io::Error::other)?;
        Ok(Self(BufReader::new(StreamOwned::new(session, socket))))
    }

    pub(super) fn socket(&self) -> &TcpStream {
        self.0.get_ref().get_ref()
    }

    pub(super) fn read_request(&mut self) -> io::Result<Request<Vec<u8>>> {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            if self.0.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut parsed = httparse::Request::new(&mut headers);
        parsed.parse(&head).map_err(io::Error::other)?;
        let builder = Request::builder().method(parsed.method.unwrap_or_default()).uri(parsed.path.unwrap_or_default());
        let builder = parsed.headers.iter().fold(builder, |builder, header| builder.header(header.name, header.value));
        let mut request = builder.body(Vec::new()).map_err(io::Error::other)?;
        assert!(!request.headers().contains_key(TRANSFER_ENCODING), "the proxy reads no chunked request");
        let length = request.headers().get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
        request.body_mut().resize(length.unwrap_or(0), 0);
        self.0.read_exact(request.body_mut())?;
        for name in PER_HOP {
            request.headers_mut().remove(name);
        }
        Ok(request)
    }

    /// Starts a reply, whose body follows in chunks.
    pub(super) fn write_head(&mut self, code: u16, headers: &HeaderMap) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {code} \r\ntransfer-encoding: chunked\r\n").into_bytes();
        for (name, value) in headers.iter().filter(|(name, _)| !PER_HOP.contains(name)) {
            head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
        }
        head.extend(b"\r\n");
        self.write(&head)
    }

    /// Sends one chunk of the body. An empty chunk ends the reply.
    pub(super) fn write_chunk(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.write(&[format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.get_mut().write_all(bytes)?;
        self.0.get_mut().flush()
    }

    /// Sends nothing until the client gives up.
    pub(super) fn hang(&mut self) -> io::Result<()> {
        io::copy(&mut self.0, &mut io::sink())?;
        Err(io::ErrorKind::UnexpectedEof.into())
    }

    /// Closes with a TCP reset.
    pub(super) fn reset(self) {
        // Without the option the client sees an early end instead, which is a broken connection too.
        let _ = socket2::SockRef::from(self.socket()).set_linger(Some(Duration::ZERO));
    }
}
