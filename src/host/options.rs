//! The module's options. The server has one setter for them all, which overwrites.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleCtx};

use super::version;

/// Without this, closing a key counts as changing it, and a refused acquire would abort a WATCH.
const NO_IMPLICIT_SIGNAL: u32 = raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED;
const VALKEY_SKIP_COMMAND_VALIDATION: u32 = 1 << 4;
const VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

static OPTIONS: AtomicU32 = AtomicU32::new(
    NO_IMPLICIT_SIGNAL
        // A short read fails the load, instead of the server.
        | raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        // Loading touches nothing outside the keys but the floor, which is always safe to raise.
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD,
);

pub(super) fn set(ctx: *mut RedisModuleCtx) {
    if version::is_valkey() {
        OPTIONS.fetch_or(
            VALKEY_SKIP_COMMAND_VALIDATION | VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION,
            Relaxed,
        );
    }
    overwrite(ctx, OPTIONS.load(Relaxed));
}

/// Lets closing a key tell WATCH and client-side caches that it changed. `SignalModifiedKey` would do
/// the same, but on Redis 8 it looks the key up once more.
#[inline(always)]
pub(super) fn signalling_changes(ctx: *mut RedisModuleCtx, close: impl FnOnce()) {
    let options = OPTIONS.load(Relaxed);
    overwrite(ctx, options & !NO_IMPLICIT_SIGNAL);
    close();
    overwrite(ctx, options);
}

#[inline(always)]
fn overwrite(ctx: *mut RedisModuleCtx, options: u32) {
    // SAFETY: the context is that of the running callback.
    unsafe { api!(RedisModule_SetModuleOptions)(ctx, options as i32) }
}
