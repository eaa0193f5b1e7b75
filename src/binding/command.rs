//! Registering a command, and the way in from the server to its handler.

use std::cell::Cell;
use std::ffi::{CStr, CString};

use redis_module::raw::{
    RedisModuleCmdFunc, RedisModuleCommand, RedisModuleCtx, RedisModuleString,
};

use super::api::{OK, api, optional_api};
use super::args::Args;
use super::context::Context;
use super::load::{LoadError, Registry, check};
use super::log::catch_panic;
use super::reply::Reply;
use super::spec::{self, Spec};

pub trait Handler {
    const SPEC: Spec;

    /// Replies, or blocks the client.
    fn handle(args: Args<'_>);
}

impl Registry<'_> {
    /// Returns false on a server that does not let a module add a category.
    pub fn acl_category(&self, name: &CStr) -> bool {
        let ctx = self.context().raw();
        // SAFETY: the context is that of the load.
        unsafe { optional_api!(RedisModule_AddACLCategory).map(|add| add(ctx, name.as_ptr())) }
            .is_some()
    }

    /// The command is left out of any ACL category in `unknown_categories`.
    pub fn command<H: Handler>(&self, unknown_categories: &[&str]) -> Result<(), LoadError> {
        self.create_command(&H::SPEC, Some(on_call::<H>), unknown_categories)
    }

    pub(super) fn create_command(
        &self,
        spec: &Spec,
        callback: RedisModuleCmdFunc,
        unknown_categories: &[&str],
    ) -> Result<(), LoadError> {
        let ctx = self.context().raw();
        let action = format!("register {}", spec.name.to_string_lossy());
        let categories = spec.acl.split(' ');
        let categories =
            Vec::from_iter(categories.filter(|name| !unknown_categories.contains(name)));
        let (name, flags) = (spec.name.as_ptr(), spec.flags.as_ptr());
        // SAFETY: the context is that of the load. The key positions come from the key specs.
        unsafe {
            let status = api!(RedisModule_CreateCommand)(ctx, name, callback, flags, 0, 0, 0);
            check(status, &action)?;
            let command = api!(RedisModule_GetCommand)(ctx, name);
            check(spec::describe(command, spec), &action)?;
            check(categorise(command, &categories), &action)
        }
    }
}

/// # Safety
/// The command must be the module's own, and the module still loading.
unsafe fn categorise(command: *mut RedisModuleCommand, categories: &[&str]) -> i32 {
    let categories = CString::new(categories.join(" ")).expect("the categories are ours");
    // SAFETY: the caller's promise.
    unsafe {
        optional_api!(RedisModule_SetCommandACLCategories)
            .map_or(OK, |set| set(command, categories.as_ptr()))
    }
}

unsafe extern "C" fn on_call<H: Handler>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: i32,
) -> i32 {
    let has_blocked = Cell::new(false);
    // SAFETY: these are this callback's.
    let args = unsafe { Args::new(Context::new(ctx), argv, argc, &has_blocked) };
    catch_panic(|| H::handle(args)).unwrap_or_else(|| Reply(args.context()).panicked());
    OK
}
