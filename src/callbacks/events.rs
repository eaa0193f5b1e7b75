//! The server's events, turned into notices for the engine.

use holdfast_core::{ClientId, Millis, Notice};

use super::floor;
use crate::binding::events::{self, Event, Subscriber, Topic};
use crate::binding::{Context, LoadError, Registry, log};
use crate::host::{closing, engine};
use crate::settings;

const TOPICS: [Topic; 6] = [
    Topic::Clients,
    Topic::Flushes,
    Topic::Swaps,
    Topic::Role,
    Topic::Forks,
    Topic::Cron,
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
            Event::Flushed | Event::DatabasesSwapped => engine::notify(Notice::KeyspaceReplaced),
            Event::Promoted => {
                engine::notify(Notice::Promoted);
                log_grace();
            }
            Event::Demoted => engine::notify(Notice::Demoted),
            Event::Forked => floor::keep_through_rewrite(context),
            Event::Cron => {
                engine::reset_timer_if_overdue();
                floor::log_if_far_ahead();
            }
        }
    }
}

pub fn log_grace() {
    let grace = settings::grace();
    if grace > Millis(0) {
        log::notice(&format!(
            "Grace period: no new lock is granted for {grace} (lock.grace-ms)"
        ));
    }
}
