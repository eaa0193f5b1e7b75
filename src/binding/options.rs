//! The module's options. The server has one setter for them all, which overwrites.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

use super::api::api;
use super::context::Context;
use super::server::{self, Flags};
use super::{log, version};

/// Without this, closing a key counts as changing it, and aborts a WATCH.
const NO_IMPLICIT_SIGNAL: u32 = raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED;
const VALKEY_SKIP_COMMAND_VALIDATION: u32 = 1 << 4;
const VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

const ON_EVERY_SERVER: u32 = NO_IMPLICIT_SIGNAL
    // A short read fails the load, instead of the server.
    | raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
    // A load may run beside the old data set, and then be abandoned: see `TypeMethods`.
    | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD;

static OPTIONS: AtomicU32 = AtomicU32::new(ON_EVERY_SERVER);

pub(super) fn set(context: Context<'_>) {
    let mut options = ON_EVERY_SERVER;
    if version::is_valkey() {
        options |= VALKEY_SKIP_COMMAND_VALIDATION;
        // The snapshot of a slot can end in any database, and the writes that follow it assume
        // database 0. They would land in the wrong one. Without the option, the server refuses the move.
        if !has_several_databases(context.detached()) {
            options |= VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION;
        } else if server::flags(context).contains(Flags::CLUSTER) {
            log::notice(
                "CLUSTER MIGRATESLOTS is refused, because with cluster-databases above 1 it can move \
                 a lock into the wrong database. Move slots with MIGRATE, as valkey-cli --cluster does",
            );
        }
    }
    OPTIONS.store(options, Relaxed);
    overwrite(context, options);
}

fn has_several_databases(detached: Context<'_>) -> bool {
    detached.select(1) && detached.select(0)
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
