//! The server's events.
//!
//! Keyspace events are not among them. While any module subscribes to those, Valkey 9.0 and 9.1.0 leave
//! a client in the wrong database after a MOVE.

use std::ffi::c_void;

use redis_module::raw::{
    self, RedisModuleClientInfo, RedisModuleCtx, RedisModuleEvent, RedisModuleFlushInfo,
    RedisModuleSwapDbInfo,
};

use super::api::api;
use super::context::Context;
use super::load::{LoadError, check};
use super::log::catch_panic;

/// What can be subscribed to. Each gives one or more kinds of [`Event`].
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Topic {
    Clients = raw::REDISMODULE_EVENT_CLIENT_CHANGE,
    Flushes = raw::REDISMODULE_EVENT_FLUSHDB,
    Swaps = raw::REDISMODULE_EVENT_SWAPDB,
    Role = raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    Forks = raw::REDISMODULE_EVENT_FORK_CHILD,
    Cron = raw::REDISMODULE_EVENT_CRON_LOOP,
    Replicas = raw::REDISMODULE_EVENT_REPLICA_CHANGE,
    Loading = raw::REDISMODULE_EVENT_LOADING,
    Config = raw::REDISMODULE_EVENT_CONFIG,
    EventLoop = raw::REDISMODULE_EVENT_EVENTLOOP,
}

pub enum Event {
    Connected,
    Disconnected {
        client_id: u64,
    },
    FlushBegan,
    /// `None` is every database. The values may still be freed in the background.
    Flushed(Option<i32>),
    DatabasesSwapped([i32; 2]),
    Promoted,
    /// The server now follows a primary, or another one than before.
    Demoted,
    Forked,
    /// About ten times a second.
    Cron,
    ReplicaOnline,
    ReplicaOffline,
    /// The start or the end of a load, from a file or from a primary.
    Loading,
    ConfigChanged,
    /// The event loop has run what there was to run, and has not yet written to its sockets.
    BeforeSleep,
}

pub trait Subscriber {
    fn on_event(context: Context<'_>, event: Event);
}

/// A topic has one subscriber, so this replaces any other.
pub fn subscribe<S: Subscriber>(context: Context<'_>, topic: Topic) -> Result<(), LoadError> {
    set_callback(context, topic, Some(on_event::<S>))
}

pub fn unsubscribe<S: Subscriber>(context: Context<'_>, topic: Topic) -> Result<(), LoadError> {
    // With no subscriber to remove, the server would add the null callback, and later call it.
    subscribe::<S>(context, topic)?;
    set_callback(context, topic, None)
}

fn set_callback(
    context: Context<'_>,
    topic: Topic,
    callback: raw::RedisModuleEventCallback,
) -> Result<(), LoadError> {
    let event = RedisModuleEvent {
        id: topic as u64,
        dataver: 1,
    };
    // SAFETY: the context is valid.
    let status =
        unsafe { api!(RedisModule_SubscribeToServerEvent)(context.raw(), event, callback) };
    check(status, "report its events")
}

unsafe extern "C" fn on_event<S: Subscriber>(
    ctx: *mut RedisModuleCtx,
    topic: RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    let event = match (topic.id, subevent) {
        (
            raw::REDISMODULE_EVENT_CLIENT_CHANGE,
            raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED,
        ) => Event::Disconnected {
            // SAFETY: this event's data describes the client.
            client_id: unsafe { (*data.cast::<RedisModuleClientInfo>()).id },
        },
        (raw::REDISMODULE_EVENT_CLIENT_CHANGE, _) => Event::Connected,
        (raw::REDISMODULE_EVENT_FLUSHDB, raw::REDISMODULE_SUBEVENT_FLUSHDB_END) => {
            // SAFETY: this event's data names the database.
            let db = unsafe { (*data.cast::<RedisModuleFlushInfo>()).dbnum };
            Event::Flushed((db >= 0).then_some(db))
        }
        (raw::REDISMODULE_EVENT_FLUSHDB, _) => Event::FlushBegan,
        (raw::REDISMODULE_EVENT_SWAPDB, _) => {
            // SAFETY: this event's data names the databases.
            let swap = unsafe { &*data.cast::<RedisModuleSwapDbInfo>() };
            Event::DatabasesSwapped([swap.dbnum_first, swap.dbnum_second])
        }
        (raw::REDISMODULE_EVENT_CONFIG, _) => Event::ConfigChanged,
        (
            raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
            raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER,
        ) => Event::Promoted,
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => Event::Demoted,
        (raw::REDISMODULE_EVENT_FORK_CHILD, raw::REDISMODULE_SUBEVENT_FORK_CHILD_BORN) => {
            Event::Forked
        }
        (raw::REDISMODULE_EVENT_CRON_LOOP, _) => Event::Cron,
        (
            raw::REDISMODULE_EVENT_REPLICA_CHANGE,
            raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_ONLINE,
        ) => Event::ReplicaOnline,
        (raw::REDISMODULE_EVENT_REPLICA_CHANGE, _) => Event::ReplicaOffline,
        (raw::REDISMODULE_EVENT_LOADING, _) => Event::Loading,
        (raw::REDISMODULE_EVENT_EVENTLOOP, raw::REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP) => {
            Event::BeforeSleep
        }
        _ => return,
    };
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(ctx) };
    catch_panic(|| S::on_event(context, event));
}
