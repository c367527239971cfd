//! The renderer behind a Unix socket.
//!
//! A connection carries one request, as a line of JSON, and then its response, as JSON up to the end of the stream.
//! While it works, the server sends empty lines, so that the client can tell a slow server from a stuck one. A client
//! that hangs up cancels the work.

mod client;
mod server;
mod wire;

pub use client::Client;
pub use server::Server;
