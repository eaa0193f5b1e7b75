//! Which server this is.

use std::ffi::c_void;
use std::ptr;

use redis_module::raw;

use super::OK;

pub(super) const fn of(major: i32, minor: i32) -> i32 {
    major << 16 | minor << 8
}

/// Zero before Redis 6.0.9, which could not say. Valkey gives its own version.
pub(super) fn number() -> i32 {
    // SAFETY: it takes no arguments.
    unsafe { raw::RedisModule_GetServerVersion.map_or(0, |version| version()) }
}

pub(super) fn is_valkey() -> bool {
    let mut function: *mut c_void = ptr::null_mut();
    // SAFETY: the server writes one pointer to `function`, if it has a function of that name.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_Alloc".as_ptr(), (&raw mut function).cast()) == OK
    }
}
