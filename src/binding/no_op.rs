//! Commands that do nothing. No other command that has keys may be called while a key is open.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::api::{OK, api};
use super::context::Context;
use super::load::{LoadError, Registry};
use super::loans::Loan;
use super::reply::Reply;
use super::spec::Spec;
use super::string::Str;

pub struct NoOp {
    spec: Spec,
    /// Until then, the name could be any command's.
    is_registered: AtomicBool,
}

/// Why the server would not run a command.
pub enum Refusal {
    /// A key is served by another node of the cluster, or may be.
    OtherNode,
    Other,
}

impl NoOp {
    pub const fn new(spec: Spec) -> Self {
        let is_registered = AtomicBool::new(false);
        Self {
            spec,
            is_registered,
        }
    }

    /// Runs it after the checks that a client's command would get: enough replicas, no disk error, the
    /// cluster up and the keys served here.
    pub fn call(&self, context: Context<'_>, keys: &[Str<'_>]) -> Result<(), Refusal> {
        assert!(self.is_registered.load(Relaxed));
        // A cluster looks the keys up, which can expire them.
        keys.iter().for_each(|&key| drop(Loan::new(context, key)));
        let (ctx, command, format) = (context.raw(), self.spec.name.as_ptr(), c"SEv".as_ptr());
        // SAFETY: "v" takes an array of strings and its length. "S" asks for the checks. "E" makes a
        // refusal an error reply, and without it Valkey 9.1 crashes on one.
        let reply =
            unsafe { api!(RedisModule_Call)(ctx, command, format, keys.as_ptr(), keys.len()) };
        let errno = io::Error::last_os_error().raw_os_error();
        let kind = raw::call_reply_type(reply);
        raw::free_call_reply(reply);
        match kind {
            raw::ReplyType::Error if errno == Some(libc::EPERM) => Err(Refusal::OtherNode),
            raw::ReplyType::Error | raw::ReplyType::Unknown => Err(Refusal::Other),
            _ => Ok(()),
        }
    }
}

impl Registry<'_> {
    pub fn no_op(&self, command: &NoOp) -> Result<(), LoadError> {
        self.create_command(&command.spec, Some(on_call), &[])?;
        command.is_registered.store(true, Relaxed);
        Ok(())
    }
}

unsafe extern "C" fn on_call(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: i32,
) -> i32 {
    // SAFETY: the context is this callback's.
    Reply(unsafe { Context::new(ctx) }).ok();
    OK
}
