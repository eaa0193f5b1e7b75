//! Blocked clients. They block with no timeout of the server's: with one, a wake that races the
//! timeout loses its reply on Redis 7.0.

use std::ffi::c_void;
use std::ptr;

use redis_module::raw::{
    RedisModuleBlockedClient, RedisModuleCmdFunc, RedisModuleCtx, RedisModuleDisconnectFunc,
    RedisModuleString,
};

use super::api::{OK, api};
use super::args::Args;
use super::context::Context;
use super::log::catch_panic;
use super::reply::Reply;

pub trait Callbacks {
    /// Writes the reply, later in the round of the event loop in which the client was unblocked.
    fn reply(context: Context<'_>);

    /// The client was closed before its reply, or Redis sent it away: at a demotion, or when its cluster
    /// went down.
    fn disconnected(context: Context<'_>);
}

/// It must be unblocked in the end, even if its client has closed, or it leaks.
#[must_use]
pub struct BlockedClient(*mut RedisModuleBlockedClient);

// SAFETY: both ways to unblock a client may be used on any thread.
unsafe impl Send for BlockedClient {}

/// Panics if the command has blocked already. In MULTI or a script, the server replies with an error.
pub fn block<C: Callbacks>(command: Args<'_>) -> BlockedClient {
    // SAFETY: the callbacks need nothing but their context.
    BlockedClient(unsafe {
        block_with(command, Some(on_reply::<C>), None, Some(on_disconnect::<C>))
    })
}

/// # Safety
/// The callbacks must fit the data that the client is unblocked with.
pub(super) unsafe fn block_with(
    command: Args<'_>,
    on_reply: RedisModuleCmdFunc,
    on_free: Option<unsafe extern "C" fn(*mut RedisModuleCtx, *mut c_void)>,
    on_disconnect: RedisModuleDisconnectFunc,
) -> *mut RedisModuleBlockedClient {
    assert!(!command.has_blocked.replace(true), "it is blocked already");
    let ctx = command.context().raw();
    // SAFETY: the context is a command's, and the handle is new.
    unsafe {
        let handle = api!(RedisModule_BlockClient)(ctx, on_reply, None, on_free, 0);
        assert!(!handle.is_null(), "the client cannot block");
        api!(RedisModule_SetDisconnectCallback)(handle, on_disconnect);
        handle
    }
}

impl BlockedClient {
    pub fn unblock(self) {
        // SAFETY: a handle is valid until it is given back here, which happens once.
        unsafe { api!(RedisModule_UnblockClient)(self.0, ptr::null_mut()) };
    }

    /// Unblocks it in the next round of the event loop.
    pub fn unblock_next_round(self) {
        extern "C" fn on_next_round(handle: *mut c_void) {
            BlockedClient(handle.cast()).unblock();
        }
        // SAFETY: the handle stays valid until it is given back, even if its client closes.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(on_next_round), self.0.cast()) };
    }
}

unsafe extern "C" fn on_reply<C: Callbacks>(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: i32,
) -> i32 {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(ctx) };
    catch_panic(|| C::reply(context)).unwrap_or_else(|| Reply(context).panicked());
    OK
}

unsafe extern "C" fn on_disconnect<C: Callbacks>(
    ctx: *mut RedisModuleCtx,
    _: *mut RedisModuleBlockedClient,
) {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(ctx) };
    catch_panic(|| C::disconnected(context));
}
