//! Replies, written straight to the client's buffer.

use std::ffi::CString;
use std::fmt::Display;

use super::api::api;
use super::context::Context;

/// Every call below needs only that the context be valid.
#[derive(Clone, Copy)]
pub struct Reply<'a>(pub Context<'a>);

impl Reply<'_> {
    pub fn integer(self, number: u64) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.0.raw(), number as i64) };
    }

    pub fn bytes(self, bytes: &[u8]) {
        // SAFETY: see `Reply`. The server copies the bytes.
        unsafe {
            api!(RedisModule_ReplyWithStringBuffer)(
                self.0.raw(),
                bytes.as_ptr().cast(),
                bytes.len(),
            )
        };
    }

    pub fn ok(self) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithSimpleString)(self.0.raw(), c"OK".as_ptr()) };
    }

    pub fn nil(self) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithNull)(self.0.raw()) };
    }

    /// The next `len` replies are its elements.
    pub fn array(self, len: usize) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithArray)(self.0.raw(), len as _) };
    }

    /// The next `len` fields are its entries. RESP2 gets a flat array.
    pub fn map(self, len: usize) {
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithMap)(self.0.raw(), len as _) };
    }

    /// Names the next reply, in a map.
    pub fn field(self, name: &str) -> Self {
        self.bytes(name.as_bytes());
        self
    }

    /// The text starts with the error's code.
    #[cold]
    pub fn error(self, text: impl Display) {
        let text = CString::new(text.to_string()).expect("errors escape what clients typed");
        // SAFETY: see `Reply`.
        unsafe { api!(RedisModule_ReplyWithError)(self.0.raw(), text.as_ptr()) };
    }

    #[cold]
    pub(super) fn panicked(self) {
        self.error("ERR the lock module panicked, which is a bug: see the server's log");
    }
}
