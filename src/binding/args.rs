//! A running command's arguments. Only a command has them, so they also permit what only a command may do.

use std::cell::Cell;

use redis_module::raw::RedisModuleString;

use super::api::api;
use super::context::Context;
use super::string::{OwnedStr, Str};

/// Position 0 is the command's name.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    context: Context<'a>,
    strings: *mut *mut RedisModuleString,
    len: usize,
    pub(super) has_blocked: &'a Cell<bool>,
    /// False for [`KeptArgs`].
    is_running: bool,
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
            is_running: true,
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

    /// Sends the command to replicas and the AOF. Returns false, and sends nothing, if it was kept.
    pub fn replicate(self) -> bool {
        if self.is_running {
            // SAFETY: the context is a command's.
            unsafe { api!(RedisModule_ReplicateVerbatim)(self.context.raw()) };
        }
        self.is_running
    }

    pub fn keep(self) -> KeptArgs {
        let owned = Vec::from_iter((0..self.len).map(|it| OwnedStr::new(self.get(it).bytes())));
        KeptArgs {
            strings: owned.iter().map(|it| it.as_str().raw()).collect(),
            _owned: owned,
            has_blocked: Cell::new(true),
        }
    }
}

/// A copy that outlives its command. It cannot block a client.
pub struct KeptArgs {
    strings: Vec<*mut RedisModuleString>,
    _owned: Vec<OwnedStr>,
    has_blocked: Cell<bool>,
}

// SAFETY: nothing else refers to its strings, except while they are lent out with a context.
unsafe impl Send for KeptArgs {}

impl KeptArgs {
    pub fn lend<'a>(&'a self, context: Context<'a>) -> Args<'a> {
        Args {
            context,
            strings: self.strings.as_ptr().cast_mut(),
            len: self.strings.len(),
            has_blocked: &self.has_blocked,
            is_running: false,
        }
    }
}
