//! Replies, written straight to the client's buffer.

use std::ffi::{CStr, CString};

use holdfast_core::Error;
use redis_module::raw::RedisModuleCtx;

/// Every call below needs only that the context be the running callback's, which it is.
#[derive(Clone, Copy)]
pub struct Reply(pub(super) *mut RedisModuleCtx);

impl Reply {
    #[inline(always)]
    pub fn integer(self, number: u64) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.0, number as i64) };
    }

    pub fn bytes(self, bytes: &[u8]) {
        // SAFETY: see `Reply`. The server copies the bytes.
        unsafe {
            api!(RedisModule_ReplyWithStringBuffer)(self.0, bytes.as_ptr().cast(), bytes.len())
        };
    }

    pub fn ok(self) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithSimpleString)(self.0, c"OK".as_ptr()) };
    }

    pub fn nil(self) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithNull)(self.0) };
    }

    /// The next `len` replies are its elements.
    #[inline(always)]
    pub fn array(self, len: usize) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithArray)(self.0, len as _) };
    }

    /// The next `len` fields are its entries. RESP2 gets a flat array.
    pub fn map(self, len: usize) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithMap)(self.0, len as _) };
    }

    /// Names the next reply, in a map.
    pub fn field(self, name: &str) -> Self {
        self.bytes(name.as_bytes());
        self
    }

    #[cold]
    pub fn error(self, error: &Error) {
        self.error_text(
            &CString::new(error.to_string()).expect("errors escape what clients typed"),
        );
    }

    #[cold]
    pub(super) fn panicked(self) {
        self.error_text(c"ERR the lock module panicked, which is a bug: see the server's log");
    }

    pub fn error_text(self, text: &CStr) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithError)(self.0, text.as_ptr()) };
    }
}
