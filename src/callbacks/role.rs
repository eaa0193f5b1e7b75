//! Telling the node what the server is: a primary, a replica, loading or stopping.

use std::cell::Cell;

use holdfast_core::Notice;

use super::group::poll;
use crate::binding::{Context, Flags, MainThread, server};
use crate::clock::monotonic_clock;
use crate::host::{Cluster, engine};
use crate::node::{self, Node, dialer};
use crate::settings;

/// What the node has last been told that the server is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Unknown,
    /// It was a replica, and has not been told of its promotion.
    Promoted,
    Primary,
    Replica {
        opts_out: bool,
    },
}

struct State {
    role: Cell<Role>,
    /// Since the last recovery began.
    has_loaded_aof: Cell<bool>,
    /// Since the role was last looked at, so that the node is not told of each.
    has_applied_lock: Cell<bool>,
    /// It has replicated a primary while its journal was not open.
    has_linked_unrecorded: Cell<bool>,
}

static STATE: MainThread<State> = MainThread::new(State {
    role: Cell::new(Role::Unknown),
    has_loaded_aof: Cell::new(false),
    has_applied_lock: Cell::new(false),
    has_linked_unrecorded: Cell::new(false),
});

pub(super) fn take_role(context: Context<'_>) {
    let (state, opts_out) = (STATE.get(context), settings::opts_out());
    state.has_applied_lock.set(false);
    let is_replica = server::flags(context).contains(Flags::SLAVE);
    let wanted = if is_replica {
        Role::Replica { opts_out }
    } else {
        Role::Primary
    };
    let is_loading = !is_replica && server::is_loading(context);
    if state.role.get() == wanted || is_loading || dialer::is_leaving() || !node::is_open() {
        return;
    }
    if state.has_linked_unrecorded.get() {
        node::with(|node| node.follow(String::new(), 0));
        note_link_up(context);
    }
    let cluster = Cluster::read(context);
    if let Some(cluster) = &cluster {
        node::with(|node| node.facts().name = cluster.own_id.clone());
    }
    match cluster {
        _ if is_replica => follow(context, opts_out),
        Some(cluster) if cluster.is_replica => return,
        // CLUSTER RESET. It must not take its old shard's group with it.
        Some(cluster) if state.role.get() == Role::Promoted && !cluster.has_slots() => {
            if node::with(Node::is_to_leave) == Some(true) {
                return dialer::leave();
            }
            node::with(Node::leave_group);
            recover(context);
        }
        _ => recover(context),
    }
    state.role.set(wanted);
}

fn recover(context: Context<'_>) {
    let has_loaded_aof = STATE.get(context).has_loaded_aof.take();
    node::with(|node| {
        node.facts().has_loaded_aof = has_loaded_aof;
        node.recover(monotonic_clock());
    });
}

fn follow(context: Context<'_>, opts_out: bool) {
    let fields = [c"master_host", c"master_port", c"master_link_status"];
    let [host, port, link] = context
        .info_texts(c"replication", fields)
        .map(Option::unwrap_or_default);
    let (port, state) = (port.parse().unwrap_or(0), STATE.get(context));
    state.has_loaded_aof.set(false);
    dialer::stop();
    node::with(|node| node.follow(host.clone(), port));
    if link == "up" {
        note_link_up(context);
    }
    if !opts_out {
        dialer::follow(host, port);
    }
}

pub(super) fn note_promotion(context: Context<'_>) {
    dialer::stop();
    STATE.get(context).role.set(Role::Promoted);
    node::poll_soon(context);
}

/// Also when a replica is pointed at another primary.
pub(super) fn note_demotion(context: Context<'_>) {
    stand_by(context);
    engine::notify(context, Notice::Demoted);
}

/// Also when it has ended.
pub(super) fn note_load(context: Context<'_>, begins_aof: bool) {
    let state = STATE.get(context);
    state
        .has_loaded_aof
        .set(state.has_loaded_aof.get() || begins_aof);
    if node::is_open() && !server::flags(context).contains(Flags::SLAVE) {
        stand_by(context);
    }
}

fn stand_by(context: Context<'_>) {
    dialer::stop();
    node::with(Node::stand_by);
    STATE.get(context).role.set(Role::Unknown);
    poll(context);
    node::poll_soon(context);
}

/// From now on the server can be promoted, even after a restart.
pub(super) fn note_link_up(context: Context<'_>) {
    STATE
        .get(context)
        .has_linked_unrecorded
        .set(!node::is_open());
    node::with(Node::note_link_up);
    node::sync_now();
}

/// A lock has come from the primary, in its stream or its snapshot.
pub fn note_lock_applied(context: Context<'_>) {
    if !STATE.get(context).has_applied_lock.replace(true) {
        node::with(Node::note_lock_applied);
    }
}

pub(super) fn shut_down(context: Context<'_>) {
    if matches!(
        STATE.get(context).role.get(),
        Role::Replica { opts_out: false }
    ) {
        dialer::leave();
        dialer::wait_until_left();
    }
    // It journals a flush that has just been made.
    poll(context);
    node::with(Node::close);
    node::sync_now();
}
