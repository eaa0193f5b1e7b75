//! The server's log, and the panics that go to it.

use std::ffi::{CStr, c_int};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use redis_module::raw::RedisModuleCtx;

use super::api::api;

/// It gives each line the module's name.
static CONTEXT: AtomicPtr<RedisModuleCtx> = AtomicPtr::new(ptr::null_mut());

static PANICS: AtomicU64 = AtomicU64::new(0);

pub(super) fn set_context(ctx: *mut RedisModuleCtx) {
    CONTEXT.store(ctx, Relaxed);
}

pub fn notice(text: &str) {
    write(c"notice", text);
}

pub fn warning(text: &str) {
    write(c"warning", text);
}

/// The crate's own wrapper would use the text as a printf format.
fn write(level: &CStr, text: &str) {
    let (ctx, len) = (CONTEXT.load(Relaxed), text.len() as c_int);
    // SAFETY: the context is null or lives for ever, and "%.*s" takes a length and a buffer.
    unsafe { api!(RedisModule_Log)(ctx, level.as_ptr(), c"%.*s".as_ptr(), len, text.as_ptr()) };
}

/// How many panics have been caught since the last call.
pub fn take_panics() -> u64 {
    PANICS.swap(0, Relaxed)
}

/// Gives `None` for a panic, which would abort the server if it got that far.
#[inline]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Replaces Rust's own report. Its backtrace frees memory that libc allocated, and in Debian's Valkey
/// 8.1 the module and libc have different allocators.
pub(super) fn log_panics() {
    panic::set_hook(Box::new(|panic| {
        PANICS.fetch_add(1, Relaxed);
        let text = panic.payload_as_str().unwrap_or_default();
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        warning(&format!(
            "Holdfast panicked, which is a bug: {text:?} at {place}"
        ));
    }));
}
