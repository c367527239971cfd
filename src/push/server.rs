//! Accepts connections from anyone, and bounds how many there are and how long each lasts.
//!
//! When all places are taken, the oldest connection makes room. Refusing the newest would let a few idle connections lock
//! every real delivery out.

use std::{collections::VecDeque, convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::receiver::Receiver;
use crate::telemetry::metrics::METRICS;

const MAX_CONNECTIONS: usize = 128;
/// A connection carries one request, and is closed after this long. GitHub and GitLab wait no longer for an answer.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
/// No connection has to make room before it is this old, so that a burst of real deliveries only queues.
const MIN_CONNECTION_TIME: Duration = Duration::from_millis(500);
/// This bounds the headers of a request.
const READ_BUFFER_BYTES: usize = 32 << 10;
/// Closing a socket with unread data resets it, and the sender of a body that is too large would not see the answer.
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);
const ACCEPT_RETRY_INTERVAL: Duration = Duration::from_secs(1);

struct Connection {
    accepted_at: Instant,
    task: JoinHandle<()>,
}

/// Serves `POST /push` for as long as the process runs.
pub async fn serve(listener: TcpListener, receiver: Receiver) {
    let receiver = Arc::new(receiver);
    let mut connections = VecDeque::<Connection>::new();
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection for pushes");
                sleep(ACCEPT_RETRY_INTERVAL).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.task.is_finished());
        if connections.len() >= MAX_CONNECTIONS
            && let Some(mut oldest) = connections.pop_front()
            && timeout_at(oldest.accepted_at + MIN_CONNECTION_TIME, &mut oldest.task).await.is_err()
        {
            oldest.task.abort();
            METRICS.push_connections_dropped.inc();
        }
        let task = tokio::spawn(serve_connection(stream, peer, receiver.clone()));
        connections.push_back(Connection { accepted_at: Instant::now(), task });
    }
}

async fn serve_connection(mut stream: TcpStream, peer: SocketAddr, receiver: Arc<Receiver>) {
    let service = service_fn(|request| {
        let receiver = receiver.clone();
        async move { Ok::<_, Infallible>(receiver.respond(request, peer).await) }
    });
    let exchange = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(READ_BUFFER_BYTES)
        .serve_connection(TokioIo::new(&mut stream), service);
    match timeout(CONNECTION_TIMEOUT, exchange).await {
        Ok(Ok(())) => drop(timeout(LINGER_TIMEOUT, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await),
        // The peer has gone, or does not speak HTTP.
        Ok(Err(_)) => {}
        Err(_) => METRICS.push_connections_dropped.inc(),
    }
}
