//! Logs, metrics and the HTTP endpoints.

mod config_metrics;
pub mod http;
pub mod logs;
pub mod metrics;
#[cfg(test)]
mod tests;
