//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::get,
};
use tokio::net::TcpListener;

use super::metrics::METRICS;

pub async fn serve(listener: TcpListener, ready: Arc<AtomicBool>) -> std::io::Result<()> {
    let readyz = move || async move {
        match ready.load(Ordering::SeqCst) {
            true => (StatusCode::OK, "ok\n"),
            false => (StatusCode::SERVICE_UNAVAILABLE, "the caches are not filled yet\n"),
        }
    };
    let metrics = || async {
        match tokio::task::spawn_blocking(|| METRICS.encode()).await {
            Ok(Ok(text)) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
            _ => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    };
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(readyz));
    axum::serve(listener, routes).await
}
