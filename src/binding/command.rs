//! Registering a command, and the way in from the server to its handler.

use std::ffi::{CStr, CString};

use redis_module::raw::{RedisModuleCommand, RedisModuleCtx, RedisModuleString};

use super::api::{OK, api, optional_api};
use super::args::Args;
use super::context::Context;
use super::load::{LoadError, Registry, check};
use super::log::catch_panic;
use super::reply::Reply;
use super::spec::{self, Keys, Spec};

pub trait Handler {
    const SPEC: Spec;

    /// Replies, or blocks the client.
    fn handle<'a>(context: Context<'a>, args: Args<'a>);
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
        let (ctx, spec) = (self.context().raw(), H::SPEC);
        let action = format!("register {}", spec.name.to_string_lossy());
        let mut flags = spec.flags.to_bytes().to_vec();
        if matches!(spec.keys, Keys::WritesCounted) && Keys::server_asks() {
            flags.extend(b" getkeys-api");
        }
        let flags = CString::new(flags).expect("the flags are ours");
        let categories = spec.acl.split(' ');
        let categories =
            Vec::from_iter(categories.filter(|name| !unknown_categories.contains(name)));
        let (name, flags) = (spec.name.as_ptr(), flags.as_ptr());
        // SAFETY: the context is that of the load. The key positions come from the key specs.
        unsafe {
            let status =
                api!(RedisModule_CreateCommand)(ctx, name, Some(on_call::<H>), flags, 0, 0, 0);
            check(status, &action)?;
            let command = api!(RedisModule_GetCommand)(ctx, name);
            check(spec::describe(command, &spec), &action)?;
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
    // SAFETY: these are this callback's.
    let (context, args) = unsafe { (Context::new(ctx), Args::new(argv, argc)) };
    if matches!(H::SPEC.keys, Keys::WritesCounted)
        && redis_module::Context::new(ctx).is_keys_position_request()
    {
        declare_counted_keys(context, args);
    } else if catch_panic(|| H::handle(context, args)).is_none() {
        Reply(context).panicked();
    }
    OK
}

/// A wrong count declares no keys, and is left for the handler to refuse.
fn declare_counted_keys(context: Context<'_>, args: Args<'_>) {
    let Some(most) = args.len().checked_sub(2) else {
        return;
    };
    let count = str::from_utf8(args.get(1).bytes()).ok();
    let plain = count.filter(|count| !count.starts_with(['+', '0']));
    let count = plain.and_then(|count| count.parse().ok());
    for position in 2..2 + count.filter(|&count| count <= most).unwrap_or(0) {
        let (position, flags) = (position as i32, spec::WRITES_KEY as i32);
        // SAFETY: the context is that of the request for keys.
        unsafe { api!(RedisModule_KeyAtPosWithFlags)(context.raw(), position, flags) };
    }
}
