//! The server's strings, which count their references.

use std::marker::PhantomData;
use std::ptr;

use redis_module::RedisString;
use redis_module::raw::RedisModuleString;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Str<'a>(*mut RedisModuleString, PhantomData<&'a [u8]>);

impl<'a> Str<'a> {
    /// # Safety
    /// The string must be valid, and outlive `'a` unchanged.
    pub(super) unsafe fn new(string: *const RedisModuleString) -> Self {
        Self(string.cast_mut(), PhantomData)
    }

    pub(super) fn raw(self) -> *mut RedisModuleString {
        self.0
    }

    pub fn bytes(self) -> &'a [u8] {
        RedisString::string_as_slice(self.0)
    }

    /// Takes a reference, and copies nothing.
    pub fn retain(self) -> OwnedStr {
        OwnedStr(RedisString::new(None, self.0))
    }
}

pub struct OwnedStr(RedisString);

impl OwnedStr {
    pub fn new(bytes: &[u8]) -> Self {
        Self(RedisString::create_from_slice(ptr::null_mut(), bytes))
    }

    pub fn as_str(&self) -> Str<'_> {
        Str(self.0.inner, PhantomData)
    }
}
