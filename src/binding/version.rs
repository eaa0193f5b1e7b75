//! Which server this is.

use super::api::{self, api};

pub const fn of(major: i32, minor: i32, patch: i32) -> i32 {
    major << 16 | minor << 8 | patch
}

/// Valkey gives its own version.
pub fn number() -> i32 {
    // SAFETY: it takes no arguments.
    unsafe { api!(RedisModule_GetServerVersion)() }
}

pub fn is_valkey() -> bool {
    api::exists(c"ValkeyModule_Alloc")
}
