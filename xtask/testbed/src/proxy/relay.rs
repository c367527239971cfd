//! Carries out what the rule decides for each request.

use std::io::{self, Read};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::ServerConfig;
use serde_json::{Value, json};
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderMap, HeaderValue, Request};

use super::connection::Connection;
use super::{Fault, OpenWatch, ProxiedRequest, ProxyState};

/// Any error resets the connection, so a server that is down looks down to the client too.
pub(super) fn serve(shared: &ProxyState, socket: TcpStream, tls: Arc<ServerConfig>) {
    let Ok(mut connection) = Connection::accept(socket, tls) else { return };
    while connection.read_request().and_then(|request| relay(shared, &mut connection, request)).is_ok() {}
    connection.reset();
}

fn relay(shared: &ProxyState, connection: &mut Connection, request: Request<Vec<u8>>) -> io::Result<()> {
    let mut call = ProxiedRequest::new(request.method(), request.uri());
    if call.verb != "watch" {
        let position = decide(shared, &mut call);
        return answer(shared, connection, request, &call, position, &AtomicBool::new(false));
    }
    // The watch is registered before the rule is asked, so that no watch slips between a new rule and `cut_watches`.
    let watch = Arc::new(OpenWatch { socket: connection.socket().try_clone()?, silent: AtomicBool::new(false) });
    shared.watches.lock().push(watch.clone());
    let position = decide(shared, &mut call);
    let outcome = answer(shared, connection, request, &call, position, &watch.silent);
    shared.watches.lock().retain(|other| !Arc::ptr_eq(other, &watch));
    outcome
}

/// Asks the rule and records the call; returns its position in the record.
fn decide(shared: &ProxyState, call: &mut ProxiedRequest) -> usize {
    let mut calls = shared.calls.lock();
    call.fault = shared.rule.lock().as_mut().and_then(|rule| rule(call));
    calls.push(call.clone());
    calls.len() - 1
}

fn answer(
    shared: &ProxyState,
    connection: &mut Connection,
    request: Request<Vec<u8>>,
    call: &ProxiedRequest,
    position: usize,
    silent: &AtomicBool,
) -> io::Result<()> {
    match call.fault {
        Some(Fault::Throttle { seconds }) => {
            let mut status = failure(429, "TooManyRequests");
            status["details"] = json!({"retryAfterSeconds": seconds});
            return reply(connection, 429, HeaderMap::from_iter([(RETRY_AFTER, seconds.into())]), &status);
        }
        Some(Fault::ServerError) => return reply(connection, 500, HeaderMap::new(), &failure(500, "InternalError")),
        Some(Fault::Forbidden) => return reply(connection, 403, HeaderMap::new(), &failure(403, "Forbidden")),
        Some(Fault::Expire) if call.resumes_from.is_some() => {
            return reply(
                connection,
                200,
                HeaderMap::new(),
                &json!({"type": "ERROR", "object": failure(410, "Expired")}),
            );
        }
        Some(Fault::Reset) => return Err(io::ErrorKind::ConnectionReset.into()),
        Some(Fault::Hang) => return connection.hang(),
        Some(Fault::Hold) => {
            crate::wait_until(2 * crate::WAIT_TIMEOUT, || shared.released.load(Ordering::SeqCst));
        }
        _ => {}
    }
    let (head, body) = shared.upstream.forward(request).map_err(io::Error::other)?.into_parts();
    shared.calls.lock()[position].code = Some(head.status.as_u16());
    match call.fault {
        Some(Fault::ResetAfterwards) => return Err(io::ErrorKind::ConnectionReset.into()),
        Some(Fault::HangAfterwards) => return connection.hang(),
        _ => connection.write_head(head.status.as_u16(), &head.headers)?,
    }
    let mut body = body.into_reader();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let count = body.read(&mut buffer)?;
        if call.fault == Some(Fault::Silence) || silent.load(Ordering::SeqCst) {
            return connection.hang();
        }
        connection.write_chunk(&buffer[..count])?;
        if count == 0 {
            return Ok(());
        }
    }
}

fn failure(code: u16, reason: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code, "reason": reason,
        "message": "a fault injected by the test",
    })
}

fn reply(connection: &mut Connection, code: u16, mut headers: HeaderMap, body: &Value) -> io::Result<()> {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(crate::JSON));
    connection.write_head(code, &headers)?;
    connection.write_chunk(format!("{body}\n").as_bytes())?;
    connection.write_chunk(&[])
}
