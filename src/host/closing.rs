//! Finding out that a woken client has closed, so that its grant can be undone.
//!
//! When the server reads a close, it only marks the client. Later in that round of its event loop it
//! asks for the woken clients' replies and drops those of marked ones, and then it reports the
//! disconnects. By then a reply that was dropped looks like one that was sent.

use std::sync::LazyLock;
use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_core::ClientId;
use memchr::memmem::Finder;

use crate::binding::{Context, version};

/// Valkey's CLIENT LIST ID walks every client. Past this many, another round costs less.
const FEW_CONNECTIONS: isize = 500;

static CONNECTIONS: AtomicIsize = AtomicIsize::new(0);

static FLAGS_FIELD: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(" flags="));

pub fn count_connections(change: isize) {
    // A connection from before a MODULE LOAD is counted only as it closes.
    CONNECTIONS.store((CONNECTIONS.load(Relaxed) + change).max(0), Relaxed);
}

/// If so, a grant's reply waits one round instead, which lets the disconnects be reported first.
pub(super) fn is_costly_to_ask() -> bool {
    CONNECTIONS.load(Relaxed) > FEW_CONNECTIONS && version::is_valkey()
}

/// Whether the server will drop this client's reply. Only CLIENT LIST shows the mark, as the flag `A`.
pub fn is_marked(context: Context<'_>, client: ClientId) -> bool {
    if is_costly_to_ask() {
        return false;
    }
    // Where the server can filter by flags, it writes no line for a client that is still open.
    let can_filter = version::is_valkey() && version::number() >= version::of(9, 1, 0);
    let filter = can_filter.then_some(c"A");
    context.with_client_line(client.0, filter, |line| {
        // A client's name cannot contain a space, so it cannot pass for this field.
        let start = FLAGS_FIELD.find(line).unwrap_or(line.len());
        let flags = line[start..].iter().skip(FLAGS_FIELD.needle().len());
        flags.take_while(|&&it| it != b' ').any(|&it| it == b'A')
    })
}
