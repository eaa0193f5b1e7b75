//! Majority mode's edge with the server: its settings, the replicas' links, and the hook that
//! collects their acknowledgements.

use std::ffi::CStr;

use holdfast_core::Notice;
use holdfast_core::quorum::{self, Address, Message, Offset, Replica, Stream};

use super::status;
use crate::binding::events::{self, Event, Subscriber, Topic};
use crate::binding::{Context, Flags, Timer, replication, server};
use crate::host::{engine, monotonic_clock};
use crate::settings;

/// The internal command on which an unclean replica sleeps.
pub const VOUCH: &CStr = c"lock.vouch";

/// Refuses settings that disagree. The hook is subscribed only while the mode is on.
pub fn apply_settings(context: Context<'_>) -> Result<(), String> {
    let settings = settings::quorum()?;
    engine::notify(context, Notice::QuorumSettings(settings));
    if !settings.is_on() {
        return events::unsubscribe::<Hook>(context, Topic::EventLoop);
    }
    // No event tells of replicas that were attached before a MODULE LOAD.
    static READ_LINKS: Timer = Timer::new(read_links);
    READ_LINKS.start(context, 0);
    events::subscribe::<Hook>(context, Topic::EventLoop)
}

pub(super) fn data_replaced(context: Context<'_>) {
    engine::notify(context, Notice::Quorum(quorum::Event::DataReplaced));
}

pub(super) fn link_opened(context: Context<'_>) {
    report_links(context, quorum::Event::LinkOpened);
}

pub(super) fn read_links(context: Context<'_>) {
    report_links(context, quorum::Event::LinksChanged);
}

fn report_links(context: Context<'_>, event: fn(Vec<Replica>) -> quorum::Event) {
    let replicas = role(context).map(|(_, replicas)| replicas);
    engine::notify(context, Notice::Quorum(event(replicas.unwrap_or_default())));
}

/// The stream's end and the online replicas. `None` on a replica.
fn role(context: Context<'_>) -> Option<(Offset, Vec<Replica>)> {
    let mut replicas = Vec::new();
    let end = replication::read(context, |host, port, acked| {
        let (address, acked) = (Address::new(host, port), Offset(acked));
        replicas.push(Replica { address, acked });
    })?;
    Some((Offset(end), replicas))
}

struct Hook;

impl Subscriber for Hook {
    /// Only here has every write so far reached the stream. The hook sends one command at most: two
    /// would be one transaction, and an acknowledgement does not cover its own transaction.
    fn on_event(context: Context<'_>, event: Event) {
        if !matches!(event, Event::BeforeSleep) {
            return;
        }
        match poll(context) {
            Some(Message::GetAck) => replication::ask_for_acks(context),
            Some(Message::Vouch(grace)) => replication::send(context, VOUCH, grace.0 as i64),
            None => {}
        }
        status::log_if_gate_moved(context);
    }
}

fn poll(context: Context<'_>) -> Option<Message> {
    if !engine::read(context, |engine| {
        engine.quorum().wants_poll(monotonic_clock())
    }) || server::flags(context).contains(Flags::SLAVE)
    {
        return None;
    }
    let (end, replicas) = role(context)?;
    let stream = Stream {
        end,
        replicas: &replicas,
        may_send: server::may_replicate(context),
    };
    engine::turn(context, |turn| turn.poll(stream))
}
