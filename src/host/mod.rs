//! Everything that speaks to the server, and so all the unsafe code.
//!
//! Two facts make it sound, and each block says which else it needs. The server calls the module on
//! its main thread, apart from the `free` callback, which touches only its own value. And a pointer
//! that the server passes to a callback stays valid until that callback returns.

/// A function of the module API, for use inside `unsafe`.
macro_rules! api {
    ($name:ident) => {
        // The server fills these in before it calls the module, and `load` refuses a server too old
        // to have them all. Those of later servers are not read through this macro.
        ::redis_module::raw::$name.unwrap_unchecked()
    };
}

mod argv;
mod blocking;
mod call;
mod closing;
mod data_type;
mod events;
mod info;
mod key;
mod load;
mod options;
mod reply;
mod server;
mod spec;
mod state;
mod timer;
mod version;

pub use call::{Call, Command};
pub use load::{LoadError, Registry};
pub use reply::Reply;
pub use spec::{Arg, Keys, Spec};

use std::{ptr, slice};

use redis_module::raw::{self, RedisModuleString};

const OK: i32 = raw::REDISMODULE_OK as i32;
const ERR: i32 = raw::REDISMODULE_ERR as i32;

/// The caller owns one reference to the string.
#[inline(always)]
fn create_string(bytes: &[u8]) -> *mut RedisModuleString {
    // SAFETY: the server copies the bytes.
    unsafe { api!(RedisModule_CreateString)(ptr::null_mut(), bytes.as_ptr().cast(), bytes.len()) }
}

/// # Safety
/// The string must be valid, and outlive `'a` unchanged.
#[inline(always)]
unsafe fn string_bytes<'a>(string: *const RedisModuleString) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: the caller's promise; the server returns the string's own buffer and length.
    unsafe {
        let bytes = api!(RedisModule_StringPtrLen)(string, &mut len);
        slice::from_raw_parts(bytes.cast(), len)
    }
}
