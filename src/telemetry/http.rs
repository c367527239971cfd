//! Serves `/metrics`, `/healthz` and `/readyz`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::net::TcpListener;

use super::metrics::METRICS;

/// Serves the three endpoints. `/readyz` fails until `caches_are_filled` is set.
pub async fn serve(listener: TcpListener, caches_are_filled: Arc<AtomicBool>) -> std::io::Result<()> {
    let readyz = move || async move {
        if caches_are_filled.load(Ordering::SeqCst) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "the caches are not filled yet\n")
        }
    };
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(readyz));
    axum::serve(listener, routes).await
}

async fn metrics() -> Response {
    match tokio::task::spawn_blocking(|| METRICS.encode()).await {
        Ok(Ok(page)) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], page).into_response(),
        Ok(Err(_)) | Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
