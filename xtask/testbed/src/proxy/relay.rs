//! Carries out what the rule decides for each request.

use std::io::{self, Read};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustls::ServerConfig;
use serde_json::{Value, json};
use ureq::http::header::{CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderMap, HeaderValue, Request};

use super::wire::Wire;
use super::{Call, Fault, OpenWatch, Shared};

/// Any error resets the connection, so a server that is down looks down to the client too.
pub(super) fn serve(shared: &Shared, socket: TcpStream, tls: Arc<ServerConfig>) {
    let Ok(mut wire) = Wire::accept(socket, tls) else { return };
    while wire.read_request().and_then(|request| relay(shared, &mut wire, request)).is_ok() {}
    wire.reset();
}

fn relay(shared: &Shared, wire: &mut Wire, request: Request<Vec<u8>>) -> io::Result<()> {
    let mut call = Call::new(request.method(), request.uri());
    if call.verb != "watch" {
        let position = decide(shared, &mut call);
        return answer(shared, wire, request, &call, position, &AtomicBool::new(false));
    }
    // Listed before the rule is asked, so that no watch slips between a new rule and `cut_watches`.
    let watch = Arc::new(OpenWatch { socket: wire.socket().try_clone()?, silent: AtomicBool::new(false) });
    shared.watches.lock().push(watch.clone());
    let position = decide(shared, &mut call);
    let outcome = answer(shared, wire, request, &call, position, &watch.silent);
    shared.watches.lock().retain(|other| !Arc::ptr_eq(other, &watch));
    outcome
}

/// Asks the rule and records the call; returns its position in the record.
fn decide(shared: &Shared, call: &mut Call) -> usize {
    let mut calls = shared.calls.lock();
    call.fault = shared.rule.lock().as_mut().and_then(|rule| rule(call));
    calls.push(call.clone());
    calls.len() - 1
}

fn answer(
    shared: &Shared,
    wire: &mut Wire,
    request: Request<Vec<u8>>,
    call: &Call,
    position: usize,
    silent: &AtomicBool,
) -> io::Result<()> {
    match call.fault {
        Some(Fault::Throttle { seconds }) => {
            let mut status = failure(429, "TooManyRequests");
            status["details"] = json!({"retryAfterSeconds": seconds});
            return reply(wire, 429, HeaderMap::from_iter([(RETRY_AFTER, seconds.into())]), &status);
        }
        Some(Fault::ServerError) => return reply(wire, 500, HeaderMap::new(), &failure(500, "InternalError")),
        Some(Fault::Expire) if call.resumes_from.is_some() => {
            return reply(wire, 200, HeaderMap::new(), &json!({"type": "ERROR", "object": failure(410, "Expired")}));
        }
        Some(Fault::Reset) => return Err(io::ErrorKind::ConnectionReset.into()),
        Some(Fault::Hang) => return wire.hang(),
        Some(Fault::Hold) => {
            crate::until(2 * crate::PATIENCE, || shared.released.load(Ordering::SeqCst));
        }
        _ => {}
    }
    let (head, body) = shared.upstream.forward(request).map_err(io::Error::other)?.into_parts();
    shared.calls.lock()[position].code = Some(head.status.as_u16());
    match call.fault {
        Some(Fault::ResetAfterwards) => return Err(io::ErrorKind::ConnectionReset.into()),
        Some(Fault::HangAfterwards) => return wire.hang(),
        _ => wire.write_head(head.status.as_u16(), &head.headers)?,
    }
    let (mut body, mut buffer) = (body.into_reader(), vec![0; 1 << 16]);
    loop {
        let count = body.read(&mut buffer)?;
        if call.fault == Some(Fault::Silence) || silent.load(Ordering::SeqCst) {
            return wire.hang();
        }
        wire.write_chunk(&buffer[..count])?;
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

fn reply(wire: &mut Wire, code: u16, mut headers: HeaderMap, body: &Value) -> io::Result<()> {
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(crate::JSON));
    wire.write_head(code, &headers)?;
    wire.write_chunk(format!("{body}\n").as_bytes())?;
    wire.write_chunk(&[])
}
