//! Loading the module: the entry point, and the checks that come before anything is registered.

use std::ffi::c_void;
use std::ptr;

use redis_module::alloc::RedisAlloc;
use redis_module::{Context, RedisString, Status, raw};

use super::{OK, argv, events, state};

/// What the log says when the module does not load.
pub type LoadError = String;

const REDIS_7_0: i32 = 0x07_00_00;
const VALKEY_SKIP_COMMAND_VALIDATION: u32 = 1 << 4;
const VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

/// The server while the module loads, which is the only time that things can be registered.
pub struct Registry<'a>(&'a Context);

impl Registry<'_> {
    pub fn context(&self) -> &Context {
        self.0
    }

    pub fn load_settings(&self) -> Result<(), LoadError> {
        // SAFETY: the context is that of the load.
        let status = unsafe { api!(RedisModule_LoadConfigs)(self.0.ctx) };
        check(status, "apply the lock.* settings")
    }
}

pub(super) fn check(status: i32, action: &str) -> Result<(), LoadError> {
    if status == OK {
        Ok(())
    } else {
        Err(format!("the server refused to {action}"))
    }
}

pub(super) fn server_version() -> i32 {
    // SAFETY: it takes no arguments. Servers before 6.0.9 do not have it.
    unsafe { raw::RedisModule_GetServerVersion.map_or(0, |version| version()) }
}

fn init(context: &Context, arguments: &[RedisString]) -> Status {
    let arguments: Vec<_> = arguments.iter().map(RedisString::as_slice).collect();
    match state::catch_panic(|| load(context, &arguments)) {
        Some(Ok(())) => Status::Ok,
        Some(Err(why)) => {
            context.log_warning(&format!("Holdfast cannot load: {why}"));
            Status::Err
        }
        None => Status::Err,
    }
}

fn load(context: &Context, arguments: &[&[u8]]) -> Result<(), LoadError> {
    if server_version() < REDIS_7_0 {
        return Err("it needs Redis 7.0 or later, or Valkey, and this server is older".into());
    }
    set_options(context);
    state::start(context);
    argv::allow_shortcut_if_tested();
    let registry = Registry(context);
    registry.acl_category();
    crate::register(&registry, arguments)?;
    events::log_grace(context);
    Ok(())
}

/// In one call, since a second would overwrite the first.
fn set_options(context: &Context) {
    // A short read fails the load instead of the server, and a refused acquire does not abort WATCH.
    let mut options = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
        | raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD;
    if is_valkey() {
        options |= VALKEY_SKIP_COMMAND_VALIDATION | VALKEY_HANDLE_ATOMIC_SLOT_MIGRATION;
    }
    // SAFETY: the context is that of the load.
    unsafe { api!(RedisModule_SetModuleOptions)(context.ctx, options as i32) }
}

pub(super) fn is_valkey() -> bool {
    let mut function: *mut c_void = ptr::null_mut();
    // SAFETY: the server writes one pointer to `function`, if it has a function of that name.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_Alloc".as_ptr(), (&raw mut function).cast()) == OK
    }
}

/// As MODULE LIST shows it: 1.2.3 is 10203.
fn module_version() -> u32 {
    let parts = env!("CARGO_PKG_VERSION").split('.');
    parts.fold(0, |version, part| version * 100 + part.parse().unwrap_or(0))
}

#[expect(
    clippy::undocumented_unsafe_blocks,
    reason = "the blocks are the macro's own"
)]
mod entry_point {
    use super::{RedisAlloc, init, module_version};

    redis_module::redis_module! {
        name: "lock",
        version: module_version(),
        allocator: (RedisAlloc, RedisAlloc),
        data_types: [],
        init: init,
    }
}
