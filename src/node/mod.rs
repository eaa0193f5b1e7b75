//! The server's [`Node`](holdfast_core::group::Node), with the files, threads and sockets that it needs.

mod archive;
mod connection;
pub mod dialer;
mod files;
pub mod followers;
pub mod history;
mod shared;
mod tls;
mod trader;

pub use connection::Credentials;
pub use shared::{
    Node, append, is_open, on_change, open, poll_by, poll_soon, sync_now, wait_for_a_job,
    why_closed, with,
};
pub use tls::Tls;
