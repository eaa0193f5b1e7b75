//! The server's timers, which run on its wall clock.

use std::ffi::c_void;
use std::{mem, ptr};

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::api::api;
use super::context::Context;
use super::log::catch_panic;
use super::version;

type Callback = fn(Context<'_>);

#[derive(Clone, Copy)]
pub struct Timer(RedisModuleTimerID);

/// The crate's own wrapper allocates for each timer, and lets a panic through.
pub fn start(delay_ms: u64, callback: Callback) -> Timer {
    // Redis 7.0 works out how long to sleep before it closes clients and resumes unblocked ones, so
    // it would sleep through a timer started then. Any event at all makes it think again.
    if version::number() < version::of(7, 2, 0) {
        extern "C" fn nothing(_: *mut c_void) {}
        // SAFETY: the callback uses no data.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(nothing), ptr::null_mut()) };
    }
    let (ctx, data) = (Context::detached().raw(), callback as *mut c_void);
    // SAFETY: the context lives for ever, and `on_timer` gets the data that it expects.
    Timer(unsafe { api!(RedisModule_CreateTimer)(ctx, delay_ms as i64, Some(on_timer), data) })
}

impl Timer {
    /// Not for the timer whose callback is running, which the server would then free twice.
    pub fn stop(self) {
        // SAFETY: the context lives for ever, and the server checks the number.
        unsafe { api!(RedisModule_StopTimer)(Context::detached().raw(), self.0, ptr::null_mut()) };
    }
}

unsafe extern "C" fn on_timer(ctx: *mut RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the context is this callback's, and the data is what `start` was given.
    let (context, callback) = unsafe {
        (
            Context::new(ctx),
            mem::transmute::<*mut c_void, Callback>(data),
        )
    };
    catch_panic(|| callback(context));
}
