//! Blocked clients. They block with no timeout of the server's: with one, a grant that races the
//! timeout loses its reply on Redis 7.0. The engine's alarms time waits instead.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;

use holdfast_core::{ClientId, Notice, Outcome};
use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::call::client_id;
use super::state::{self, MainThread};
use super::{OK, Reply, closing};
use crate::commands::Answer;

enum Blocked {
    Waiting(*mut RedisModuleBlockedClient, Answer),
    /// The handle is on its way back to the server, which will then ask for the reply.
    Woken(Outcome, Answer),
}

static BLOCKED: MainThread<RefCell<BTreeMap<ClientId, Blocked>>> =
    MainThread(RefCell::new(BTreeMap::new()));

pub(super) fn park(ctx: *mut RedisModuleCtx, answer: Answer) {
    // SAFETY: the context is that of a command that may block.
    let handle = unsafe {
        let handle = api!(RedisModule_BlockClient)(ctx, Some(on_reply), None, None, 0);
        api!(RedisModule_SetDisconnectCallback)(handle, Some(on_disconnect));
        handle
    };
    BLOCKED
        .borrow_mut()
        .insert(client_id(ctx), Blocked::Waiting(handle, answer));
}

pub(super) fn wake(client: ClientId, outcome: Outcome) {
    if let Some(blocked) = BLOCKED.borrow_mut().get_mut(&client)
        && let Blocked::Waiting(handle, answer) = *blocked
    {
        if outcome.is_ok() && closing::is_costly_to_ask() {
            unblock_next_round(handle);
        } else {
            unblock(handle);
        }
        *blocked = Blocked::Woken(outcome, answer);
    }
}

fn unblock_next_round(handle: *mut RedisModuleBlockedClient) {
    extern "C" fn on_next_round(handle: *mut c_void) {
        unblock(handle.cast());
    }
    // SAFETY: the handle stays valid until it is given back, even if its client closes.
    unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(on_next_round), handle.cast()) };
}

fn unblock(handle: *mut RedisModuleBlockedClient) {
    // SAFETY: a handle is valid until it is given back here, which happens once.
    unsafe { api!(RedisModule_UnblockClient)(handle, ptr::null_mut()) };
}

extern "C" fn on_reply(ctx: *mut RedisModuleCtx, _: *mut *mut RedisModuleString, _: i32) -> i32 {
    state::catch_panic(|| {
        let client = client_id(ctx);
        let Some(Blocked::Woken(outcome, answer)) = BLOCKED.borrow_mut().remove(&client) else {
            unreachable!("only a woken client is asked for its reply");
        };
        let undeliverable =
            outcome.is_ok() && !closing::is_costly_to_ask() && closing::is_marked(ctx, client);
        answer.write(Reply(ctx), outcome);
        state::notify(if undeliverable {
            Notice::Abandoned(client)
        } else {
            Notice::Delivered(client)
        });
    })
    .unwrap_or_else(|| Reply(ctx).panicked());
    OK
}

/// Also runs after a wake, if the client is closed before its reply; and at a demotion.
extern "C" fn on_disconnect(ctx: *mut RedisModuleCtx, _: *mut RedisModuleBlockedClient) {
    state::catch_panic(|| {
        let client = client_id(ctx);
        if let Some(Blocked::Waiting(handle, _)) = BLOCKED.borrow_mut().remove(&client) {
            // Or the handle would leak.
            unblock(handle);
        }
        state::notify(Notice::Abandoned(client));
    });
}
