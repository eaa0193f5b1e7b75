//! Passing what the node has to say to the engine, the followers and the witnesses.

use std::cell::Cell;

use holdfast_core::group::Standing;
use holdfast_core::journal::Name;
use holdfast_core::{ClientId, Millis, Monotonic};

use crate::binding::{Context, MainThread, bus};
use crate::clock::{both_clocks, monotonic_clock};
use crate::host::{Cluster, engine};
use crate::node::{self, followers};

const READ_CLUSTER_EVERY: Millis = Millis(1_000);

/// When to look for witnesses again. `None` until a follower has called.
static READ_CLUSTER_AT: MainThread<Cell<Option<Monotonic>>> = MainThread::new(Cell::new(None));

pub fn poll(context: Context<'_>) {
    let context = context.detached();
    if engine::is_busy(context) {
        return node::poll_soon(context);
    }
    let floor = engine::floor(context);
    // The turn comes first, since it may find that the clock has stepped.
    engine::turn(context, |turn| {
        let now = both_clocks(context);
        let news = node::with(|node| {
            node.facts().keyspace_floor = floor;
            node.poll(now)
        });
        let closed = || node::why_closed().map(|shut| Standing::Lost(shut).into());
        news.or_else(closed).map(|news| turn.heed(news))
    });
    let now = monotonic_clock();
    let sent = node::with(|node| {
        followers::wake_those_with_orders(context, node, now);
        (node.take_bus_messages(), node.next_poll(now))
    });
    let (messages, next_poll) = sent.unwrap_or_default();
    for (to, message) in messages {
        bus::send(context, to.as_str(), &message);
    }
    if let Some(due) = next_poll {
        node::poll_by(context, due);
    }
}

/// A follower has called.
pub fn note_report(context: Context<'_>) {
    let (due, now) = (READ_CLUSTER_AT.get(context), monotonic_clock());
    if due.get() <= Some(now) {
        due.set(Some(now + READ_CLUSTER_EVERY));
        if let Some(cluster) = Cluster::read(context) {
            node::with(|node| node.facts().witnesses = cluster.witnesses);
        }
    }
    poll(context);
}

pub(super) fn note_disconnect(context: Context<'_>, client: ClientId) {
    if READ_CLUSTER_AT.get(context).get().is_some()
        && node::with(|node| node.hang_up(client)) == Some(true)
    {
        node::poll_soon(context);
    }
}

pub(super) struct Witness;

impl bus::Receiver for Witness {
    fn receive(context: Context<'_>, sender: &[u8], message: &[u8]) {
        let sender = Name::new(&String::from_utf8_lossy(sender));
        // A message from a newer version gets no answer, so its sender turns to another node.
        _ = node::with(|node| node.hear_bus(sender, message, monotonic_clock()));
        poll(context);
    }
}
