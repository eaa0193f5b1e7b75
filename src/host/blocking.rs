//! Blocked clients. They block with no timeout of the server's: with one, a grant that races the
//! timeout loses its reply on Redis 7.0. The engine's alarms time waits instead.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ptr;

use holdfast_core::{ClientId, Notice, Outcome};
use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};
use redis_module::{Context, RedisValue};

use super::call::client_id;
use super::state::{self, MainThread};
use super::{OK, Reply};
use crate::commands::Answer;

enum Blocked {
    Waiting(*mut RedisModuleBlockedClient, Answer),
    /// The server has the handle back, and will ask for the reply before it next sleeps.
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
        *blocked = Blocked::Woken(outcome, answer);
        unblock(handle);
    }
}

fn unblock(handle: *mut RedisModuleBlockedClient) {
    // SAFETY: a handle is valid until it is given back here, and it has just left `BLOCKED`.
    unsafe { api!(RedisModule_UnblockClient)(handle, ptr::null_mut()) };
}

extern "C" fn on_reply(ctx: *mut RedisModuleCtx, _: *mut *mut RedisModuleString, _: i32) -> i32 {
    state::catch_panic(|| {
        let client = client_id(ctx);
        let Some(Blocked::Woken(outcome, answer)) = BLOCKED.borrow_mut().remove(&client) else {
            unreachable!("only a woken client is asked for its reply");
        };
        let undeliverable = outcome.is_ok() && is_closing(ctx, client);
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

/// When the server reads a close, it marks the client (flag `A`), asks for blocked clients' replies,
/// drops those of marked clients, and only then reports the disconnect. Only CLIENT LIST shows the mark.
fn is_closing(ctx: *mut RedisModuleCtx, client: ClientId) -> bool {
    let line = Context::new(ctx).call("CLIENT", &["LIST", "ID", &client.0.to_string()]);
    let Ok(RedisValue::SimpleString(line) | RedisValue::BulkString(line)) = line else {
        return false;
    };
    // A client's name cannot contain a space, so it cannot pass for this field.
    line.split(' ')
        .find_map(|field| field.strip_prefix("flags="))
        .is_some_and(|flags| flags.contains('A'))
}
