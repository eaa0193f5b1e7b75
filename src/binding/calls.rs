//! What can change any key, and so is refused while one is open.

use std::ffi::CStr;

use redis_module::{RedisValue, raw};

use super::api::api;
use super::context::Context;
use super::loans;
use super::string::Str;

impl Context<'_> {
    /// Runs a command. `None` if it fails, or has been renamed away.
    pub fn call(self, command: &str, args: &[&[u8]]) -> Option<RedisValue> {
        loans::assert_none(self);
        redis_module::Context::new(self.raw())
            .call(command, args)
            .ok()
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
