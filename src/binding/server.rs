//! The state of the server as a whole.

use std::ptr;

pub use redis_module::ContextFlags as Flags;

use super::api::{api, optional_api};
use super::context::Context;

/// The server's state, without that of any client.
pub fn flags(_: Context<'_>) -> Flags {
    // SAFETY: a null context asks about the server alone.
    Flags::from_bits_retain(unsafe { api!(RedisModule_GetContextFlags)(ptr::null_mut()) })
}

pub fn is_loading(context: Context<'_>) -> bool {
    flags(context).intersects(Flags::LOADING | Flags::ASYNC_LOADING)
}

/// Whether the server changes its keys by itself, and not as a primary or a file tells it to.
pub fn decides(context: Context<'_>) -> bool {
    !flags(context).intersects(Flags::SLAVE | Flags::LOADING | Flags::ASYNC_LOADING)
}

/// False while loading, and during CLIENT PAUSE, FAILOVER and a shutdown's wait, when a write would
/// abort the server.
pub fn may_replicate(context: Context<'_>) -> bool {
    // SAFETY: it takes no arguments.
    let paused = unsafe { api!(RedisModule_AvoidReplicaTraffic)() } != 0;
    !paused && !is_loading(context)
}

/// The clock that expires keys, but not its cached reading, which stands still through a script.
pub fn unix_micros(_: Context<'_>) -> u64 {
    // SAFETY: it takes no arguments. Redis 7.0 does not have it.
    if let Some(micros) = unsafe { optional_api!(RedisModule_Microseconds).map(|now| now()) } {
        return micros as u64;
    }
    micros_on(libc::CLOCK_REALTIME)
}

/// It counts a suspend too, and every process on the machine reads the same.
#[inline]
pub fn micros_since_boot() -> u64 {
    micros_on(libc::CLOCK_BOOTTIME)
}

#[inline]
fn micros_on(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it writes only to `now`. `SystemTime` would cost as much again.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000
}
