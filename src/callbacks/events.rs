//! The server's events, turned into notices for the engine.

use holdfast_core::{ClientId, Notice};

use super::{floor, majority, reset, status};
use crate::binding::events::{self, Event, Subscriber, Topic};
use crate::binding::{Context, LoadError, Registry};
use crate::host::{closing, engine, incidents, monotonic_clock};

const TOPICS: [Topic; 8] = [
    Topic::Clients,
    Topic::Flushes,
    Topic::Swaps,
    Topic::Role,
    Topic::Forks,
    Topic::Cron,
    Topic::Replicas,
    Topic::Loading,
];

pub fn register(registry: &Registry<'_>) -> Result<(), LoadError> {
    let subscribe = |topic| events::subscribe::<Events>(registry.context(), topic);
    TOPICS.into_iter().try_for_each(subscribe)
}

struct Events;

impl Subscriber for Events {
    fn on_event(context: Context<'_>, event: Event) {
        match event {
            Event::Connected => closing::count_connections(1),
            Event::Disconnected { client_id } => {
                closing::count_connections(-1);
                engine::notify(Notice::ConnectionClosed(ClientId(client_id)));
            }
            Event::Flushed | Event::DatabasesSwapped => {
                engine::notify(Notice::KeyspaceReplaced);
                majority::data_replaced();
            }
            Event::Loading => majority::data_replaced(),
            Event::ReplicaOnline => majority::link_opened(context),
            Event::ReplicaOffline => majority::read_links(context),
            Event::BeforeSleep => {}
            Event::Promoted => {
                engine::notify(Notice::Promoted);
                majority::read_links(context);
            }
            Event::Demoted => engine::notify(Notice::Demoted),
            Event::Forked => floor::keep_through_rewrite(context),
            Event::Cron => {
                engine::reset_timer_if_overdue();
                floor::log_if_far_ahead();
                status::log_clock_step(context);
                status::log_if_changed();
                incidents::earn_a_line_if_due(monotonic_clock());
                reset::look_if_due();
            }
        }
    }
}
