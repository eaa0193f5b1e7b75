//! What can change any key, and so is refused while one is open.

use std::ffi::CStr;
use std::ptr;

use redis_module::{RedisValue, raw};

use super::api::api;
use super::context::Context;
use super::loans;
use super::string::{OwnedStr, Str};

impl Context<'_> {
    /// Runs a command. `None` if it fails, or has been renamed away.
    pub fn call(self, command: &str, args: &[&[u8]]) -> Option<RedisValue> {
        loans::assert_none(self);
        redis_module::Context::new(self.raw())
            .call(command, args)
            .ok()
    }

    /// The same, for a command with no keys that replies with a string or a list of them.
    pub fn call_for_strings(self, command: &CStr, args: &[&[u8]]) -> Option<Vec<Vec<u8>>> {
        let owned = Vec::from_iter(args.iter().map(|arg| OwnedStr::new(arg)));
        let args = Vec::from_iter(owned.iter().map(OwnedStr::as_str));
        let (ctx, command) = (self.detached().raw(), command.as_ptr());
        // SAFETY: "v" takes an array of strings and its length. A reply's bytes live until it is freed.
        unsafe {
            let reply =
                api!(RedisModule_Call)(ctx, command, c"Ev".as_ptr(), args.as_ptr(), args.len());
            let bytes = |reply| {
                let mut len = 0;
                let start = raw::call_reply_string_ptr(reply, &mut len);
                ptr::slice_from_raw_parts(start.cast::<u8>(), len)
                    .as_ref()
                    .map(<[u8]>::to_vec)
            };
            let element = |index| bytes(raw::call_reply_array_element(reply, index));
            let strings = match raw::call_reply_type(reply) {
                raw::ReplyType::String => bytes(reply).map(|bytes| vec![bytes]),
                raw::ReplyType::Array => (0..raw::call_reply_length(reply)).map(element).collect(),
                _ => None,
            };
            raw::free_call_reply(reply);
            strings
        }
    }

    /// Publishes a keyspace event. Other modules' subscribers run at once, and may run any command.
    pub fn notify(self, event: &CStr, key: Str<'_>) {
        loans::assert_none(self);
        let class = raw::REDISMODULE_NOTIFY_MODULE;
        // SAFETY: the context and the string are valid.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent)(self.raw(), class, event.as_ptr(), key.raw())
        };
    }
}
