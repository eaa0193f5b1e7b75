//! The server's events, turned into notices for the engine.

use std::ffi::c_void;
use std::ptr;

use holdfast_core::{ClientId, Millis, Notice};
use redis_module::Context;
use redis_module::raw::{self, RedisModuleClientInfo, RedisModuleCtx, RedisModuleEvent};

use super::load::check;
use super::server::Server;
use super::{LoadError, Registry, closing, state, timer};
use crate::settings;

const EVENTS: [u64; 6] = [
    raw::REDISMODULE_EVENT_CLIENT_CHANGE,
    raw::REDISMODULE_EVENT_FLUSHDB,
    raw::REDISMODULE_EVENT_SWAPDB,
    raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
    raw::REDISMODULE_EVENT_FORK_CHILD,
    raw::REDISMODULE_EVENT_CRON_LOOP,
];

impl Registry<'_> {
    pub fn events(&self) -> Result<(), LoadError> {
        EVENTS.into_iter().try_for_each(|id| {
            let event = RedisModuleEvent { id, dataver: 1 };
            // SAFETY: the context is that of the load.
            let status = unsafe {
                api!(RedisModule_SubscribeToServerEvent)(self.context().ctx, event, Some(on_event))
            };
            check(status, "report its events")
        })
    }
}

unsafe extern "C" fn on_event(
    ctx: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    state::catch_panic(|| match (event.id, subevent) {
        (
            raw::REDISMODULE_EVENT_CLIENT_CHANGE,
            raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED,
        ) => {
            // SAFETY: this event's data describes the client.
            let id = unsafe { (*data.cast::<RedisModuleClientInfo>()).id };
            closing::count_connections(-1);
            state::notify(Notice::ConnectionClosed(ClientId(id)));
        }
        (raw::REDISMODULE_EVENT_CLIENT_CHANGE, _) => closing::count_connections(1),
        (raw::REDISMODULE_EVENT_FLUSHDB, raw::REDISMODULE_SUBEVENT_FLUSHDB_END)
        | (raw::REDISMODULE_EVENT_SWAPDB, _) => {
            state::notify(Notice::KeyspaceReplaced);
        }
        (
            raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
            raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER,
        ) => {
            state::notify(Notice::Promoted);
            log_grace(&Context::new(ctx));
        }
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => state::notify(Notice::Demoted),
        (raw::REDISMODULE_EVENT_FORK_CHILD, raw::REDISMODULE_SUBEVENT_FORK_CHILD_BORN) => {
            on_fork(ctx)
        }
        (raw::REDISMODULE_EVENT_CRON_LOOP, _) => timer::rearm_if_overdue(),
        _ => {}
    });
}

pub(super) fn log_grace(context: &Context) {
    let grace = settings::grace();
    if grace > Millis(0) {
        context.log_notice(&format!(
            "Grace period: no new lock is granted for {grace} (lock.grace-ms)"
        ));
    }
}

/// An AOF that is rewritten without the RDB preamble has nowhere to keep the floor, so it goes into
/// the commands that follow the rewrite.
fn on_fork(ctx: *mut RedisModuleCtx) {
    // SAFETY: the context is this event's, and the INFO is ours to free. The crate's own wrapper
    // leaks each field that it reads.
    let rewriting = unsafe {
        let info = api!(RedisModule_GetServerInfo)(ctx, c"persistence".as_ptr());
        let field = c"aof_rewrite_in_progress".as_ptr();
        let value = api!(RedisModule_ServerInfoGetFieldSigned)(info, field, ptr::null_mut());
        api!(RedisModule_FreeServerInfo)(ctx, info);
        value == 1
    };
    if rewriting && settings::save_token_floor() {
        timer::start(Millis(0), append_floor);
    }
}

extern "C" fn append_floor(ctx: *mut RedisModuleCtx, _: *mut c_void) {
    state::catch_panic(|| {
        let floor = state::floor().0 as i64;
        if !Server::new(ctx).may_replicate() {
            timer::start(Millis(10), append_floor);
        } else if floor > 0 {
            // SAFETY: "R" keeps the command from replicas, and "l" takes a long long.
            unsafe {
                api!(RedisModule_Replicate)(ctx, c"lock.tokenfloor".as_ptr(), c"Rl".as_ptr(), floor)
            };
        }
    });
}
