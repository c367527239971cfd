//! The renderer behind a Unix socket.
//!
//! A connection carries one request, as a line of JSON, and then its answer, as JSON until the end. While it works the
//! server sends empty lines, so that the client can tell slow from stuck. A client that hangs up cancels the work.

mod client;
mod server;
mod wire;

pub use client::Client;
pub use server::Server;
