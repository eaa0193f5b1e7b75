//! Finding out that a woken client has closed, so that its grant can be undone.
//!
//! When the server reads a close, it only marks the client. Later in that round of its event loop it
//! asks for the woken clients' replies and drops those of marked ones, and then it reports the
//! disconnects. By then a reply that was dropped looks like one that was sent.

use std::cell::Cell;

use holdfast_core::ClientId;
use redis_module::RedisValue;

use crate::binding::{Context, MainThread, version};

/// Valkey's CLIENT LIST ID walks every client. Past this many, another round costs less.
const FEW_CONNECTIONS: usize = 500;

static CONNECTIONS: MainThread<Cell<usize>> = MainThread(Cell::new(0));

pub fn count_connections(change: isize) {
    CONNECTIONS.set(CONNECTIONS.get().saturating_add_signed(change));
}

/// If so, a grant's reply waits one round instead, which lets the disconnects be reported first.
pub(super) fn is_costly_to_ask() -> bool {
    CONNECTIONS.get() > FEW_CONNECTIONS && version::is_valkey()
}

/// Whether the server will drop this client's reply. Only CLIENT LIST shows the mark, as the flag `A`.
pub fn is_marked(context: Context<'_>, client: ClientId) -> bool {
    if is_costly_to_ask() {
        return false;
    }
    let line = context.call("CLIENT", &[b"LIST", b"ID", client.0.to_string().as_bytes()]);
    let Some(RedisValue::SimpleString(line) | RedisValue::BulkString(line)) = line else {
        return false;
    };
    // A client's name cannot contain a space, so it cannot pass for this field.
    let flags = line
        .split(' ')
        .find_map(|field| field.strip_prefix("flags="));
    flags.is_some_and(|flags| flags.contains('A'))
}
