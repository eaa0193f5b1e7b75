//! Opening the journal, and what is done for the node from then on, at each timer and cron.

use std::cell::Cell;
use std::time::Duration;

use holdfast_core::group::Facts;
use holdfast_core::journal::Name;
use holdfast_core::{Engine, Millis, Monotonic};

use super::group::poll;
use super::{config, role};
use crate::binding::{Context, Flags, MainThread, server};
use crate::clock::monotonic_clock;
use crate::host::engine;
use crate::node::{self, Node, dialer};
use crate::settings;

const OPEN_AGAIN_AFTER: Millis = Millis(1_000);
const HURRY_FOR: Millis = Millis(50);

/// When to try to open the journal. `None` before the start, and once that is no use.
static OPEN_AT: MainThread<Cell<Option<Monotonic>>> = MainThread::new(Cell::new(None));

/// The keyspace has been restored since the last recovery was hurried.
static MAY_HURRY: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));

/// Once the server has loaded its data. A lone server recovers here, before it serves anyone.
pub(super) fn start(context: Context<'_>) {
    OPEN_AT.get(context).set(Some(Monotonic::AT_ONCE));
    keep_up(context);
    recover_alone(context, None);
}

pub(super) fn on_change(context: Context<'_>) {
    keep_up(context);
    // A script cannot wait, so a lone server finishes a small recovery before it reads another command.
    let is_restored = engine::read(context, Engine::is_restored);
    if MAY_HURRY.get(context).replace(is_restored) && !is_restored {
        recover_alone(context, Some(monotonic_clock() + HURRY_FOR));
    }
}

pub(super) fn on_cron(context: Context<'_>) {
    let is_swept = engine::read(context, Engine::is_swept);
    MAY_HURRY.get(context).update(|may| may || is_swept);
    config::note_whether_aof_has_all(context, is_swept);
    keep_up(context);
}

pub(super) fn on_link_up(context: Context<'_>) {
    dialer::note_link_up();
    keep_up(context);
    role::note_link_up(context);
}

fn keep_up(context: Context<'_>) {
    open_if_due(context);
    role::take_role(context);
    poll(context);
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

fn open_if_due(context: Context<'_>) {
    let (open_at, now) = (OPEN_AT.get(context), monotonic_clock());
    if open_at.get().is_none_or(|at| now < at) || server::is_loading(context) {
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
    node::history::start();
    let may_change = node::open(port, facts, settings::grace() > Millis(0));
    open_at.set(may_change.then(|| now + OPEN_AGAIN_AFTER));
    config::tell_node(context);
}
