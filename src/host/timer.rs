//! The one server timer, kept at or before the engine's earliest alarm.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;

use holdfast_core::{Millis, Monotonic};
use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::server::{Server, monotonic_clock};
use super::state::{self, MainThread};
use super::version;

const OVERDUE: Millis = Millis(10);

static ARMED: MainThread<Cell<Option<(Monotonic, RedisModuleTimerID)>>> =
    MainThread(Cell::new(None));

#[inline]
pub(super) fn ring_by(due: Monotonic) {
    if ARMED.get().is_none_or(|(armed, _)| due < armed) {
        arm(due);
    }
}

/// The server keeps timers on the wall clock, so a step back would delay ours by as much.
pub(super) fn rearm_if_overdue() {
    if let Some((due, _)) = ARMED
        .get()
        .filter(|&(due, _)| due + OVERDUE < monotonic_clock())
    {
        arm(due);
    }
}

#[inline(never)]
fn arm(due: Monotonic) {
    let ctx = state::detached_context();
    if let Some((_, timer)) = ARMED.take() {
        // SAFETY: the timer is not the one whose callback is running, which `on_timer` took out.
        unsafe { api!(RedisModule_StopTimer)(ctx, timer, ptr::null_mut()) };
    }
    ARMED.set(Some((due, start(monotonic_clock().until(due), on_timer))));
}

pub(super) fn start(
    delay: Millis,
    callback: extern "C" fn(*mut RedisModuleCtx, *mut c_void),
) -> RedisModuleTimerID {
    // Redis 7.0 works out how long to sleep before it closes clients and resumes unblocked ones, so
    // it would sleep through a timer started then. Any event at all makes it think again.
    if version::number() < version::of(7, 2) {
        extern "C" fn nothing(_: *mut c_void) {}
        // SAFETY: the callback uses no data.
        unsafe { api!(RedisModule_EventLoopAddOneShot)(Some(nothing), ptr::null_mut()) };
    }
    // SAFETY: the detached context lives for ever, and the callback uses no data.
    unsafe {
        api!(RedisModule_CreateTimer)(
            state::detached_context(),
            delay.0 as i64,
            Some(callback),
            ptr::null_mut(),
        )
    }
}

extern "C" fn on_timer(ctx: *mut RedisModuleCtx, _: *mut c_void) {
    ARMED.set(None);
    let tick = || state::with_engine(|engine| engine.turn(&mut Server::new(ctx)).tick());
    if state::catch_panic(tick).is_none() {
        // The alarms after the one that panicked must still ring.
        arm(monotonic_clock() + OVERDUE);
    }
}
