//! The server's events, turned into notices for the engine.

use holdfast_core::{ClientId, Notice};

use super::{config, floor, group, membership, removals, reset, role, status, upkeep};
use crate::binding::events::{self, Event, Subscriber, Topic};
use crate::binding::{Context, LoadError, Registry, Timer, version};
use crate::clock::monotonic_clock;
use crate::host::{closing, engine, incidents, user_text};
use crate::node;

const TOPICS: [Topic; 11] = [
    Topic::Clients,
    Topic::Flushes,
    Topic::Swaps,
    Topic::Role,
    Topic::Forks,
    Topic::Cron,
    Topic::Replicas,
    Topic::Loading,
    Topic::Config,
    Topic::Link,
    Topic::Shutdown,
];

/// Commands can be run only once the server has started.
static STARTED: Timer = Timer::new(|context| {
    user_text::read_setting(context);
    reset::look(context);
    upkeep::start(context);
});

pub fn register(registry: &Registry<'_>) -> Result<(), LoadError> {
    let subscribe = |topic| events::subscribe::<Events>(registry.context(), topic);
    TOPICS.into_iter().try_for_each(subscribe)?;
    if !version::is_valkey() && version::number() >= version::of(8, 4, 0) {
        subscribe(Topic::SlotTrims)?;
    }
    registry.bus_receiver::<group::Witness>();
    node::on_change(upkeep::on_change);
    STARTED.run_within(registry.context(), 0);
    Ok(())
}

struct Events;

impl Subscriber for Events {
    fn on_event(context: Context<'_>, event: Event) {
        let notify = |notice| engine::notify(context, notice);
        match event {
            Event::Connected => closing::count_connections(1),
            Event::Disconnected { client_id } => {
                closing::count_connections(-1);
                group::note_disconnect(context, ClientId(client_id));
                notify(Notice::ConnectionClosed(ClientId(client_id)));
            }
            Event::FlushBegan => removals::note_flush(context),
            Event::Flushed(db) => notify(Notice::Flushed(db)),
            Event::DatabasesSwapped([first, second]) if first == second => {}
            Event::DatabasesSwapped([first, second]) => notify(Notice::Swapped(first, second)),
            Event::SlotsTrimmed(ranges) => notify(Notice::SlotsDropped(ranges)),
            Event::Loading { begins_aof } => {
                removals::cancel_flush();
                role::note_load(context, begins_aof);
            }
            Event::ReplicasChanged => membership::note_replicas_changed(context),
            Event::LinkUp => upkeep::on_link_up(context),
            Event::Promoted => role::note_promotion(context),
            Event::Demoted => role::note_demotion(context),
            Event::Forked => floor::keep_through_rewrite(context),
            Event::ConfigChanged => {
                user_text::read_setting(context);
                config::tell_node(context);
            }
            Event::Shutdown => role::shut_down(context),
            Event::Cron => {
                Timer::restart_overdue(context);
                upkeep::on_cron(context);
                floor::log_if_far_ahead(context);
                status::log_if_changed(context);
                membership::log_if_changed(context);
                incidents::earn_a_line_if_due(context, monotonic_clock());
                reset::look_if_due(context);
            }
        }
    }
}
