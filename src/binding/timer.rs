//! The server's timers.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr;

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::api::api;
use super::context::Context;
use super::log::catch_panic;
use super::main_thread::MainThread;
use super::{server, version};

const OVERDUE_US: u64 = 10_000;

/// Each that has ever been started.
static TIMERS: MainThread<RefCell<Vec<&Timer>>> = MainThread::new(RefCell::new(Vec::new()));

/// The crate's own wrapper allocates for each timer, and lets a panic through.
pub struct Timer {
    callback: fn(Context<'_>),
    /// With when it is due, since boot. `None` from the moment that it runs: stopping it then would free
    /// it twice.
    pending: MainThread<Cell<Option<(RedisModuleTimerID, u64)>>>,
}

impl Timer {
    pub const fn new(callback: fn(Context<'_>)) -> Self {
        let pending = MainThread::new(Cell::new(None));
        Self { callback, pending }
    }

    /// Has the callback run once, by this many microseconds since boot at the latest.
    #[inline]
    pub fn run_by(&'static self, context: Context<'_>, due_us: u64) {
        if (self.pending.get(context).get()).is_none_or(|(_, set)| due_us < set) {
            self.start(context, due_us);
        }
    }

    pub fn run_within(&'static self, context: Context<'_>, delay_ms: u64) {
        self.run_by(context, server::micros_since_boot() + delay_ms * 1000);
    }

    pub fn run_soon_from_any_thread(&'static self) {
        unsafe extern "C" fn on_main_thread(timer: *mut c_void) {
            // SAFETY: the event loop holds the global lock, and the data is the timer.
            unsafe { (*timer.cast::<Timer>()).run_within(Context::of_module(), 0) };
        }
        let data = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: any thread may call this, and the timer lives for ever.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(on_main_thread), data) };
    }

    /// The server keeps timers on the wall clock, so a step back would delay them by as much.
    pub fn restart_overdue(context: Context<'_>) {
        let (timers, now) = (
            TIMERS.get(context).borrow().clone(),
            server::micros_since_boot(),
        );
        for timer in timers {
            if (timer.pending.get(context).get()).is_some_and(|(_, due)| due + OVERDUE_US < now) {
                timer.start(context, now);
            }
        }
    }

    #[inline(never)]
    fn start(&'static self, context: Context<'_>, due_us: u64) {
        let mut timers = TIMERS.get(context).borrow_mut();
        if !timers.iter().any(|&other| ptr::eq(other, self)) {
            timers.push(self);
        }
        let (ctx, pending) = (context.detached().raw(), self.pending.get(context));
        let delay_ms = due_us
            .saturating_sub(server::micros_since_boot())
            .div_ceil(1000);
        let data = ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the context and the timer live for ever, and each callback gets what it expects.
        unsafe {
            if let Some((id, _)) = pending.take() {
                api!(RedisModule_StopTimer)(ctx, id, ptr::null_mut());
            }
            // Redis 7.0 works out how long to sleep before it closes clients and resumes unblocked
            // ones, so it would sleep through a timer started then. Any event makes it think again.
            if version::number() < version::of(7, 2, 0) {
                extern "C" fn nothing(_: *mut c_void) {}
                api!(RedisModule_EventLoopAddOneShot)(Some(nothing), ptr::null_mut());
            }
            let id = api!(RedisModule_CreateTimer)(ctx, delay_ms as i64, Some(on_timer), data);
            pending.set(Some((id, due_us)));
        }
    }
}

unsafe extern "C" fn on_timer(ctx: *mut RedisModuleCtx, data: *mut c_void) {
    // SAFETY: the context is this callback's, and the data is the timer that was started.
    let (context, timer) = unsafe { (Context::new(ctx), &*data.cast::<Timer>()) };
    timer.pending.get(context).set(None);
    catch_panic(|| (timer.callback)(context));
}
