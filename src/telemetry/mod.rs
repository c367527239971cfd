//! Logs, metrics and the HTTP endpoints.

pub mod http;
pub mod logs;
pub mod metrics;
