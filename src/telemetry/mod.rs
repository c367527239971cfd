//! Logs, metrics and the HTTP endpoints.

mod configs;
pub mod http;
pub mod logs;
pub mod metrics;
