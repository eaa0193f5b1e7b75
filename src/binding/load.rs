//! Loading the module.

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr;

use redis_module::raw::{RedisModuleCtx, RedisModuleString};

use super::api::{self, ERR, OK, api};
use super::args::Args;
use super::context::Context;
use super::{log, options};

const API_VERSION: i32 = redis_module::raw::REDISMODULE_APIVER_1 as i32;

/// What the log says when the module does not load.
pub type LoadError = String;

/// The server while the module loads, which is the only time that things can be registered.
pub struct Registry<'a>(Context<'a>);

impl<'a> Registry<'a> {
    pub fn context(&self) -> Context<'a> {
        self.0
    }
}

pub(super) fn check(status: i32, action: &str) -> Result<(), LoadError> {
    if status == OK {
        Ok(())
    } else {
        Err(format!("the server refused to {action}"))
    }
}

/// Defines the function that the server calls to load the module. See [`on_load`] for the arguments.
macro_rules! entry_point {
    ($name:expr, $version:expr, $register:expr) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut ::redis_module::raw::RedisModuleCtx,
            argv: *mut *mut ::redis_module::raw::RedisModuleString,
            argc: i32,
        ) -> i32 {
            // SAFETY: these are the load's.
            unsafe { $crate::binding::on_load(ctx, argv, argc, $name, $version, $register) }
        }
    };
}

pub(crate) use entry_point;

/// Refuses a server that lacks a function, and otherwise calls `register` with the load's arguments.
///
/// # Safety
/// `ctx`, `argv` and `argc` must be those of the module's load.
pub unsafe fn on_load(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: i32,
    name: &CStr,
    version: i32,
    register: fn(&Registry<'_>, &[&[u8]]) -> Result<(), LoadError>,
) -> i32 {
    let has_blocked = Cell::new(false);
    // SAFETY: the caller's promise. No other function is called until all have been found.
    let args = unsafe {
        if let Err(function) = api::look_up_all(ctx) {
            return refuse(&format!(
                "it needs Redis 7.0.5 or later, or Valkey, and this server lacks {function}"
            ));
        }
        if api!(RedisModule_IsModuleNameBusy)(name.as_ptr()) != 0 {
            return refuse(&format!(
                "a module named {name:?} is already loaded; if an included file loads it, CONFIG REWRITE has \
                 copied that line to the main file, so keep only that one"
            ));
        }
        api!(RedisModule_SetModuleAttribs)(ctx, name.as_ptr(), version, API_VERSION);
        Args::new(Context::new(ctx), argv, argc, &has_blocked)
    };
    let context = args.context();
    context.create_detached();
    log::set_context(context.detached().raw());
    log::log_panics();
    options::set(context);

    let arguments = Vec::from_iter((0..args.len()).map(|position| args.get(position).bytes()));
    let registered = log::catch_panic(|| register(&Registry(context), &arguments));
    let Err(why) = registered.unwrap_or_else(|| Err("it panicked".into())) else {
        return OK;
    };
    let status = refuse(&why);
    // The server frees the module that this context names, but the library may stay in memory.
    log::set_context(ptr::null_mut());
    status
}

fn refuse(why: &str) -> i32 {
    log::warning(&format!("Holdfast cannot load: {why}"));
    ERR
}
