//! Some servers allocate room for a command's count of keys before they compare it with the number of
//! arguments. A count of two billion takes 16 GB of address space, and aborts a server that lacks it.

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

use redis_module::raw::RedisModuleCommandFilterCtx;

use super::api::api;
use super::load::Registry;
use super::string::Str;
use super::version;

/// Still far more than any command accepts, so the reply is the same.
const HIGHEST: &str = "99999";

static COMMAND: OnceLock<&CStr> = OnceLock::new();

impl Registry<'_> {
    /// Lowers an absurd count in this command before such a server reads it. Later servers need no
    /// filter, and it would cost their other commands more.
    pub fn cap_key_count(&self, command: &'static CStr) {
        let (major, minor) = if version::is_valkey() { (9, 1) } else { (7, 4) };
        if version::number() < version::of(major, minor, 0) {
            COMMAND.get_or_init(|| command);
            let ctx = self.context().raw();
            // SAFETY: the context is that of the load.
            unsafe { api!(RedisModule_RegisterCommandFilter)(ctx, Some(on_command), 0) };
        }
    }
}

unsafe extern "C" fn on_command(filter: *mut RedisModuleCommandFilterCtx) {
    let word = |position| {
        // SAFETY: the filter is this callback's. It gives null past the end, and no word is used after
        // it has been replaced.
        unsafe {
            let word = api!(RedisModule_CommandFilterArgGet)(filter, position);
            (!word.is_null()).then(|| Str::new(word).bytes())
        }
    };
    let is = |word: Option<&[u8]>, name| word.is_some_and(|it| it.eq_ignore_ascii_case(name));
    // COMMAND GETKEYS and ACL DRYRUN have another command among their arguments.
    let (name, count_at) = match word(0) {
        name if is(name, b"command") => (word(2), 3),
        name if is(name, b"acl") && is(word(1), b"dryrun") => (word(3), 4),
        name => (name, 1),
    };
    let is_absurd = |count: &[u8]| count.len() > HIGHEST.len() && matches!(count[0], b'1'..=b'9');
    if COMMAND.get().is_some_and(|it| is(name, it.to_bytes()))
        && word(count_at).is_some_and(is_absurd)
    {
        // SAFETY: the position exists, and the server takes the new string.
        unsafe {
            let (start, len) = (HIGHEST.as_ptr().cast(), HIGHEST.len());
            let capped = api!(RedisModule_CreateString)(ptr::null_mut(), start, len);
            api!(RedisModule_CommandFilterArgReplace)(filter, count_at, capped);
        }
    }
}
