//! The server's timers, which run on its wall clock.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::api::api;
use super::context::Context;
use super::log::catch_panic;
use super::main_thread::MainThread;
use super::version;

/// The crate's own wrapper allocates for each timer, and lets a panic through.
pub struct Timer {
    callback: fn(Context<'_>),
    /// `None` from the moment that it runs. Stopping it then would free it twice.
    pending: MainThread<Cell<Option<RedisModuleTimerID>>>,
}

impl Timer {
    pub const fn new(callback: fn(Context<'_>)) -> Self {
        let pending = MainThread::new(Cell::new(None));
        Self { callback, pending }
    }

    /// Has the callback run once, in place of any run that is still to come.
    pub fn start(&'static self, context: Context<'_>, delay_ms: u64) {
        let (ctx, pending) = (context.detached().raw(), self.pending.get(context));
        self.stop(context);
        let data = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the context and the timer live for ever, and each callback gets what it expects.
        unsafe {
            // Redis 7.0 works out how long to sleep before it closes clients and resumes unblocked
            // ones, so it would sleep through a timer started then. Any event makes it think again.
            if version::number() < version::of(7, 2, 0) {
                extern "C" fn nothing(_: *mut c_void) {}
                api!(RedisModule_EventLoopAddOneShot)(Some(nothing), ptr::null_mut());
            }
            let id = api!(RedisModule_CreateTimer)(ctx, delay_ms as i64, Some(on_timer), data);
            pending.set(Some(id));
        }
    }

    /// Has the callback run as soon as the server is free, unless a run is already to come.
    pub fn start_if_idle(&'static self, context: Context<'_>) {
        if !self.is_pending(context) {
            self.start(context, 0);
        }
    }

    pub fn start_from_any_thread(&'static self) {
        unsafe extern "C" fn on_main_thread(timer: *mut c_void) {
            // SAFETY: the event loop holds the global lock, and the data is the timer.
            unsafe { (*timer.cast::<Timer>()).start(Context::of_module(), 0) };
        }
        let data = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: any thread may call this, and the timer lives for ever.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(on_main_thread), data) };
    }

    pub fn is_pending(&self, context: Context<'_>) -> bool {
        self.pending.get(context).get().is_some()
    }

    pub fn stop(&self, context: Context<'_>) {
        if let Some(id) = self.pending.get(context).take() {
            // SAFETY: the context lives for ever, and the timer has not run.
            unsafe { api!(RedisModule_StopTimer)(context.detached().raw(), id, ptr::null_mut()) };
        }
    }
}

unsafe extern "C" fn on_timer(ctx: *mut RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the context is this callback's, and the data is the timer that was started.
    let (context, timer) = unsafe { (Context::new(ctx), &*data.cast::<Timer>()) };
    timer.pending.get(context).set(None);
    catch_panic(|| (timer.callback)(context));
}
