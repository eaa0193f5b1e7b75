//! A running command's arguments. Only a command has them, so they also permit what only a command may do.

use std::cell::Cell;

use redis_module::raw::RedisModuleString;

use super::api::api;
use super::context::Context;
use super::string::Str;

/// Position 0 is the command's name.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    context: Context<'a>,
    strings: *mut *mut RedisModuleString,
    len: usize,
    pub(super) has_blocked: &'a Cell<bool>,
}

impl<'a> Args<'a> {
    /// # Safety
    /// These must be the running callback's.
    pub(super) unsafe fn new(
        context: Context<'a>,
        argv: *mut *mut RedisModuleString,
        argc: i32,
        has_blocked: &'a Cell<bool>,
    ) -> Self {
        Self {
            context,
            strings: argv,
            len: argc as usize,
            has_blocked,
        }
    }

    pub fn context(self) -> Context<'a> {
        self.context
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn get(self, position: usize) -> Str<'a> {
        assert!(position < self.len);
        // SAFETY: the position is within the array, whose strings outlive the callback.
        unsafe { Str::new(*self.strings.add(position)) }
    }

    /// Sends the command to replicas and the AOF.
    pub fn replicate(self) {
        // SAFETY: the context is a command's.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.context.raw()) };
    }
}
