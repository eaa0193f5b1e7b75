//! The server's events.
//!
//! Keyspace events are not among them. While any module subscribes to those, Valkey 9.0 and 9.1.0 leave
//! a client in the wrong database after a MOVE.

use std::ffi::c_void;
use std::slice;

use redis_module::raw::{
    self, RedisModuleClientInfo, RedisModuleCtx, RedisModuleEvent, RedisModuleFlushInfo,
    RedisModuleSwapDbInfo,
};

use super::api::api;
use super::context::Context;
use super::load::{LoadError, check};
use super::log::catch_panic;

const SLOT_TRIM: u64 = 19;
const SLOT_TRIM_IN_BACKGROUND: u64 = 2;

#[repr(C)]
struct SlotTrim {
    version: u64,
    /// A count, and then that many pairs of 16-bit numbers.
    slots: *const i32,
}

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
    Link = raw::REDISMODULE_EVENT_MASTER_LINK_CHANGE,
    Shutdown = raw::REDISMODULE_EVENT_SHUTDOWN,
    /// Only Redis has it, from 8.4.
    SlotTrims = SLOT_TRIM,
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
    /// A replica has come online, or gone.
    ReplicasChanged,
    /// To this replica's primary.
    LinkUp,
    /// The start or the end of a load, from a file or from a primary.
    Loading {
        begins_aof: bool,
    },
    ConfigChanged,
    /// The keys in these ranges of slots are freed, with no word of each.
    SlotsTrimmed(Vec<(u16, u16)>),
    /// The server is about to exit, and has saved its data if it is going to.
    Shutdown,
}

pub trait Subscriber {
    fn on_event(context: Context<'_>, event: Event);
}

/// A topic has one subscriber, so this replaces any other.
pub fn subscribe<S: Subscriber>(context: Context<'_>, topic: Topic) -> Result<(), LoadError> {
    let callback: raw::RedisModuleEventCallback = Some(on_event::<S>);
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
        (raw::REDISMODULE_EVENT_REPLICA_CHANGE, _) => Event::ReplicasChanged,
        (raw::REDISMODULE_EVENT_MASTER_LINK_CHANGE, raw::REDISMODULE_SUBEVENT_MASTER_LINK_UP) => {
            Event::LinkUp
        }
        (raw::REDISMODULE_EVENT_LOADING, _) => Event::Loading {
            begins_aof: subevent == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START,
        },
        (raw::REDISMODULE_EVENT_SHUTDOWN, _) => Event::Shutdown,
        // SAFETY: this event's data lists the slots.
        (SLOT_TRIM, SLOT_TRIM_IN_BACKGROUND) => Event::SlotsTrimmed(unsafe {
            let count = (*data.cast::<SlotTrim>()).slots;
            let ranges = slice::from_raw_parts(count.add(1).cast::<[u16; 2]>(), *count as usize);
            ranges.iter().map(|&range| range.into()).collect()
        }),
        _ => return,
    };
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(ctx) };
    catch_panic(|| S::on_event(context, event));
}
