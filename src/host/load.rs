//! Loading the module: the entry point, and the checks that come before anything is registered.

use redis_module::alloc::RedisAlloc;
use redis_module::{Context, RedisString, Status};

use super::{OK, argv, events, options, state, version};

/// What the log says when the module does not load.
pub type LoadError = String;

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
    if version::number() < version::of(7, 0) {
        return Err("it needs Redis 7.0 or later, or Valkey, and this server is older".into());
    }
    options::set(context.ctx);
    state::start(context);
    argv::allow_shortcut_if_tested();
    let registry = Registry(context);
    registry.acl_category();
    crate::register(&registry, arguments)?;
    events::log_grace(context);
    Ok(())
}

/// As MODULE LIST shows it: 1.2.3 is 10203.
fn module_version() -> u32 {
    let parts = env!("CARGO_PKG_VERSION").split('.');
    parts.fold(0, |version, part| version * 100 + part.parse().unwrap_or(0))
}

redis_module::redis_module! {
    name: "lock",
    version: module_version(),
    allocator: (RedisAlloc, RedisAlloc),
    data_types: [],
    init: init,
}
