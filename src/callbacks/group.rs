//! Keeping the node in step with the server's role, and the engine in step with the node.

use std::cell::Cell;
use std::time::Duration;

use holdfast_core::group::{Facts, Standing};
use holdfast_core::journal::Name;
use holdfast_core::{ClientId, Engine, Millis, Monotonic, Notice};

use super::config::Config;
use crate::binding::{Context, Flags, MainThread, Timer, bus, server};
use crate::clock::{both_clocks, monotonic_clock};
use crate::host::{Cluster, engine};
use crate::node::{self, Node, dialer, followers};
use crate::settings;

/// For a journal that did not open, and for the Cluster's other nodes.
const LOOK_AGAIN_AFTER: Millis = Millis(1_000);
const HURRY_FOR: Millis = Millis(50);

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
    has_started: Cell<bool>,
    /// The keyspace has been restored since the last recovery was hurried.
    may_hurry: Cell<bool>,
    /// When to try to open the journal. `None` once that is no use.
    open_at: Cell<Option<Monotonic>>,
    read_cluster_at: Cell<Monotonic>,
    has_loaded_aof: Cell<bool>,
    can_read_config: Cell<bool>,
    syncs_aof: Cell<bool>,
    /// At the last cron, so that the AOF has been synced since.
    was_swept: Cell<bool>,
    has_applied_lock: Cell<bool>,
    has_had_followers: Cell<bool>,
}

static STATE: MainThread<State> = MainThread::new(State {
    role: Cell::new(Role::Unknown),
    has_started: Cell::new(false),
    may_hurry: Cell::new(false),
    open_at: Cell::new(Some(Monotonic::AT_ONCE)),
    read_cluster_at: Cell::new(Monotonic::AT_ONCE),
    has_loaded_aof: Cell::new(false),
    can_read_config: Cell::new(true),
    syncs_aof: Cell::new(false),
    was_swept: Cell::new(false),
    has_applied_lock: Cell::new(false),
    has_had_followers: Cell::new(false),
});

static LATER: Timer = Timer::new(on_change);

/// Once the server has loaded its data. A lone server recovers here, before it serves anyone.
pub(super) fn start(context: Context<'_>) {
    STATE.get(context).has_started.set(true);
    keep_up(context);
    recover_alone(context, None);
}

pub(super) fn on_change(context: Context<'_>) {
    keep_up(context);
    // A script cannot wait, so a lone server finishes a small recovery before it reads another command.
    let is_restored = engine::read(context, Engine::is_restored);
    if STATE.get(context).may_hurry.replace(is_restored) && !is_restored {
        recover_alone(context, Some(monotonic_clock() + HURRY_FOR));
    }
}

fn recover_alone(context: Context<'_>, until: Option<Monotonic>) {
    while !engine::read(context, Engine::is_restored)
        && until.is_none_or(|until| monotonic_clock() < until)
        && server::may_replicate(context)
        && node::with(|node| node.needs_no_other_node()) == Some(true)
    {
        node::wait_for_a_job(Duration::from_millis(10), Node::is_settled);
        poll(context);
        engine::turn(context, |turn| turn.tick());
    }
}

fn keep_up(context: Context<'_>) {
    if STATE.get(context).has_started.get() {
        open_if_due(context);
        take_role(context);
        poll(context);
    }
}

pub(super) fn on_cron(context: Context<'_>) {
    let state = STATE.get(context);
    let is_swept = engine::read(context, Engine::is_swept);
    state.may_hurry.update(|may| may || is_swept);
    let is_on = server::flags(context).contains(Flags::AOF) && state.syncs_aof.get();
    let has_all = state.was_swept.replace(is_swept) && is_swept && is_on;
    node::with(|node| node.facts().aof_has_all = has_all);
    keep_up(context);
}

/// Gives the node's news to the engine, and sends what the node has to say.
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
        LATER.run_by(context, due.0);
    }
}

/// A follower has called.
pub fn note_report(context: Context<'_>) {
    let (state, now) = (STATE.get(context), monotonic_clock());
    state.has_had_followers.set(true);
    if state.read_cluster_at.get() <= now {
        state.read_cluster_at.set(now + LOOK_AGAIN_AFTER);
        if let Some(cluster) = Cluster::read(context) {
            node::with(|node| node.facts().witnesses = cluster.witnesses);
        }
    }
    poll(context);
}

pub(super) fn note_disconnect(context: Context<'_>, client: ClientId) {
    if STATE.get(context).has_had_followers.get()
        && node::with(|node| node.hang_up(client)) == Some(true)
    {
        node::poll_soon(context);
    }
}

fn open_if_due(context: Context<'_>) {
    let (state, now) = (STATE.get(context), monotonic_clock());
    if state.open_at.get().is_none_or(|at| now < at) || server::is_loading(context) {
        return;
    }
    let port = context.info_number(c"server", c"tcp_port");
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let settings = settings::group().expect("they have been checked");
    let mut facts = Facts::new(settings, Name::new(&format!("{host}:{port}")));
    facts.is_in_cluster = server::flags(context).contains(Flags::CLUSTER);
    let may_change = node::open(port, facts, settings::grace() > Millis(0));
    state
        .open_at
        .set(may_change.then(|| now + LOOK_AGAIN_AFTER));
    read_config(context);
}

pub(super) fn read_config(context: Context<'_>) {
    let (state, config) = (STATE.get(context), Config::read(context));
    state.can_read_config.set(config.is_readable);
    state.syncs_aof.set(config.syncs_aof_before_replying);
    dialer::set_credentials(config.credentials);
    let is_on = server::flags(context).contains(Flags::AOF) && config.syncs_aof_before_replying;
    let had_all = node::with(|node| {
        let facts = node.facts();
        facts.settings = settings::group().unwrap_or(facts.settings);
        facts.may_join = config.may_join;
        let had_all = facts.aof_has_all;
        facts.aof_has_all &= is_on;
        had_all
    });
    poll(context);
    if had_all == Some(true) && !is_on {
        node::sync_now();
    }
    node::poll_soon(context);
}

pub(super) fn can_read_config(context: Context<'_>) -> bool {
    STATE.get(context).can_read_config.get()
}

fn take_role(context: Context<'_>) {
    let (state, opts_out) = (STATE.get(context), settings::opts_out());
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
    state.has_applied_lock.set(false);
    state.has_loaded_aof.set(false);
    dialer::stop();
    node::with(|node| node.follow(host.clone(), port));
    if link == "up" {
        note_link_up();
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
    if state.has_started.get() && !server::flags(context).contains(Flags::SLAVE) {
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

pub(super) fn on_link_up(context: Context<'_>) {
    dialer::note_link_up();
    keep_up(context);
    note_link_up();
}

/// From now on the server can be promoted, even after a restart.
fn note_link_up() {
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

pub(super) struct Witness;

impl bus::Receiver for Witness {
    fn receive(context: Context<'_>, sender: &[u8], message: &[u8]) {
        let sender = Name::new(&String::from_utf8_lossy(sender));
        // A message from a newer version gets no answer, so its sender turns to another node.
        _ = node::with(|node| node.hear_bus(sender, message, monotonic_clock()));
        poll(context);
    }
}
