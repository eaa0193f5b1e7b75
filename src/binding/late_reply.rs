//! A reply that another thread works out while its client is blocked.

use std::collections::BTreeSet;
use std::ffi::c_void;

use parking_lot::Mutex;
use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::api::{OK, api};
use super::args::Args;
use super::blocking::block_with;
use super::context::Context;
use super::log::catch_panic;
use super::reply::Reply;

/// It is taken out when it is run. The server frees it either way.
type Writer = Option<Box<dyn FnOnce(Reply<'_>) + Send>>;

/// The handles of the clients that are still there.
static WANTED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// Its client is blocked until it is sent.
#[must_use]
pub struct LateReply(*mut RedisModuleBlockedClient);

// SAFETY: a client may be unblocked on any thread.
unsafe impl Send for LateReply {}

impl LateReply {
    /// Panics if the command has blocked already. It must not be in MULTI or a script.
    pub fn of(command: Args<'_>) -> Self {
        // SAFETY: `send` gives them the writer that they expect.
        let handle =
            unsafe { block_with(command, Some(on_reply), Some(on_free), Some(on_disconnect)) };
        WANTED.lock().insert(handle.addr());
        Self(handle)
    }

    /// Does the work on this thread, and then has the server's write the result. Neither happens if the client
    /// has gone, and the work can ask whether it is still there.
    pub fn send<T: Send + 'static>(
        self,
        work: impl FnOnce(&dyn Fn() -> bool) -> T,
        write: fn(Reply<'_>, T),
    ) {
        let is_wanted = || WANTED.lock().contains(&self.0.addr());
        let result = is_wanted().then(|| catch_panic(|| work(&is_wanted)));
        WANTED.lock().remove(&self.0.addr());
        let writer: Writer = match result.flatten() {
            Some(result) => Some(Box::new(move |reply| write(reply, result))),
            None => Some(Box::new(|reply| reply.panicked())),
        };
        let writer = Box::into_raw(Box::new(writer));
        // SAFETY: a handle is valid until it is given back here, which happens once.
        unsafe { api!(RedisModule_UnblockClient)(self.0, writer.cast()) };
    }
}

unsafe extern "C" fn on_reply(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: i32,
) -> i32 {
    // SAFETY: the context is this callback's, and its data is the writer that was sent.
    let (reply, writer) = unsafe {
        let writer = api!(RedisModule_GetBlockedClientPrivateData)(ctx).cast::<Writer>();
        (Reply(Context::new(ctx)), (*writer).take())
    };
    catch_panic(|| writer.expect("it is asked once")(reply)).unwrap_or_else(|| reply.panicked());
    OK
}

extern "C" fn on_disconnect(_: *mut RedisModuleCtx, handle: *mut RedisModuleBlockedClient) {
    WANTED.lock().remove(&handle.addr());
}

unsafe extern "C" fn on_free(_: *mut RedisModuleCtx, writer: *mut c_void) {
    // SAFETY: the server calls this once, after any reply, with the writer that was sent.
    drop(unsafe { Box::from_raw(writer.cast::<Writer>()) });
}
