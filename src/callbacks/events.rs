//! The server's events, turned into notices for the engine.

use holdfast_core::{ClientId, Notice};

use super::{floor, majority, removals, reset, status, strays};
use crate::binding::events::{self, Event, Subscriber, Topic};
use crate::binding::{Context, LoadError, Registry, Timer};
use crate::host::{closing, engine, incidents, monotonic_clock, user_text};

const TOPICS: [Topic; 9] = [
    Topic::Clients,
    Topic::Flushes,
    Topic::Swaps,
    Topic::Role,
    Topic::Forks,
    Topic::Cron,
    Topic::Replicas,
    Topic::Loading,
    Topic::Config,
];

/// Commands can be run only once the server has started.
static STARTED: Timer = Timer::new(|context| {
    user_text::read_setting(context);
    reset::look(context);
});

pub fn register(registry: &Registry<'_>) -> Result<(), LoadError> {
    let subscribe = |topic| events::subscribe::<Events>(registry.context(), topic);
    TOPICS.into_iter().try_for_each(subscribe)?;
    STARTED.start(registry.context(), 0);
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
                notify(Notice::ConnectionClosed(ClientId(client_id)));
            }
            Event::FlushBegan => removals::note_flush(context),
            Event::Flushed(db) => {
                notify(Notice::DatabaseReplaced(db));
                majority::data_replaced(context);
            }
            Event::DatabasesSwapped([first, second]) => {
                if first != second {
                    notify(Notice::DatabaseReplaced(Some(first)));
                    notify(Notice::DatabaseReplaced(Some(second)));
                }
                strays::note_move(context);
                majority::data_replaced(context);
            }
            Event::Loading => {
                removals::cancel_flush();
                majority::data_replaced(context);
            }
            Event::ReplicaOnline => majority::link_opened(context),
            Event::ReplicaOffline => majority::read_links(context),
            Event::BeforeSleep => {}
            Event::Promoted => {
                notify(Notice::Promoted);
                majority::read_links(context);
            }
            Event::Demoted => notify(Notice::Demoted),
            Event::Forked => floor::keep_through_rewrite(context),
            Event::ConfigChanged => user_text::read_setting(context),
            Event::Cron => {
                engine::reset_timer_if_overdue(context);
                floor::log_if_far_ahead(context);
                status::log_clock_step(context);
                status::log_if_changed(context);
                incidents::earn_a_line_if_due(context, monotonic_clock());
                reset::look_if_due(context);
            }
        }
    }
}
