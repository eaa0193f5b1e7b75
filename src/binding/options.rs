//! The module's options. The server has one setter for them all, which overwrites.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

use super::api::api;
use super::context::Context;
use super::version;

/// Without this, closing a key counts as changing it, and aborts a WATCH.
const NO_IMPLICIT_SIGNAL: u32 = raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED;
const VALKEY_SKIP_COMMAND_VALIDATION: u32 = 1 << 4;
const VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

static OPTIONS: AtomicU32 = AtomicU32::new(
    NO_IMPLICIT_SIGNAL
        // A short read fails the load, instead of the server.
        | raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        // A load may run beside the old data set, and then be abandoned: see `TypeMethods`.
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD,
);

pub(super) fn set(context: Context<'_>) {
    if version::is_valkey() {
        OPTIONS.fetch_or(
            VALKEY_SKIP_COMMAND_VALIDATION | VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION,
            Relaxed,
        );
    }
    overwrite(context, OPTIONS.load(Relaxed));
}

/// Lets closing a key tell WATCH and client-side caches that it changed. `SignalModifiedKey` would do
/// the same, but on Redis 8 it looks the key up once more.
pub(super) fn signalling_changes(context: Context<'_>, close: impl FnOnce()) {
    let options = OPTIONS.load(Relaxed);
    overwrite(context, options & !NO_IMPLICIT_SIGNAL);
    close();
    overwrite(context, options);
}

fn overwrite(context: Context<'_>, options: u32) {
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_SetModuleOptions)(context.raw(), options as i32) }
}
