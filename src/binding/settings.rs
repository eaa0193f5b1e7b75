//! Settings for redis.conf and CONFIG. The crate's own wrappers cannot check one setting against
//! another.

use std::ffi::{CString, c_char, c_void};
use std::ops::RangeInclusive;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::api::{ERR, OK, api};
use super::context::Context;
use super::load::{LoadError, Registry, check};
use super::log::catch_panic;

pub trait OnChange {
    /// Runs once a CONFIG SET has stored all its values. An error makes it put the old values back, and
    /// call this again.
    fn apply(context: Context<'_>) -> Result<(), String>;
}

impl Registry<'_> {
    /// The value that it holds now is the default.
    pub fn integer_setting<C: OnChange>(
        &self,
        name: &str,
        value: &'static AtomicI64,
        range: RangeInclusive<i64>,
    ) -> Result<(), LoadError> {
        let c_name = CString::new(name).expect("the names are ours");
        // SAFETY: the context is that of the load, and the callbacks get the value that they expect.
        let status = unsafe {
            api!(RedisModule_RegisterNumericConfig)(
                self.context().raw(),
                c_name.as_ptr(),
                value.load(Relaxed),
                raw::REDISMODULE_CONFIG_DEFAULT,
                *range.start(),
                *range.end(),
                Some(get_integer),
                Some(set_integer),
                Some(on_apply::<C>),
                ptr::from_ref(value).cast_mut().cast(),
            )
        };
        check(status, &format!("register {name}"))
    }

    /// The value that it holds now is the default. CONFIG SET cannot change one that is `fixed`.
    pub fn switch_setting<C: OnChange>(
        &self,
        name: &str,
        value: &'static AtomicBool,
        fixed: bool,
    ) -> Result<(), LoadError> {
        let c_name = CString::new(name).expect("the names are ours");
        let flags = if fixed {
            raw::REDISMODULE_CONFIG_IMMUTABLE
        } else {
            raw::REDISMODULE_CONFIG_DEFAULT
        };
        // SAFETY: the context is that of the load, and the callbacks get the value that they expect.
        let status = unsafe {
            api!(RedisModule_RegisterBoolConfig)(
                self.context().raw(),
                c_name.as_ptr(),
                value.load(Relaxed).into(),
                flags,
                Some(get_switch),
                Some(set_switch),
                Some(on_apply::<C>),
                ptr::from_ref(value).cast_mut().cast(),
            )
        };
        check(status, &format!("register {name}"))
    }

    /// Takes the registered settings' values from the server's configuration, with no `OnChange`.
    pub fn load_settings(&self) -> Result<(), LoadError> {
        // SAFETY: the context is that of the load.
        let status = unsafe { api!(RedisModule_LoadConfigs)(self.context().raw()) };
        check(status, "apply the module's settings")
    }
}

type ErrorOut = *mut *mut RedisModuleString;

unsafe extern "C" fn get_integer(_: *const c_char, value: *mut c_void) -> i64 {
    // SAFETY: it was registered with this type.
    unsafe { &*value.cast::<AtomicI64>() }.load(Relaxed)
}

unsafe extern "C" fn set_integer(
    _: *const c_char,
    new: i64,
    value: *mut c_void,
    _: ErrorOut,
) -> i32 {
    // SAFETY: it was registered with this type.
    unsafe { &*value.cast::<AtomicI64>() }.store(new, Relaxed);
    OK
}

unsafe extern "C" fn get_switch(_: *const c_char, value: *mut c_void) -> i32 {
    // SAFETY: it was registered with this type.
    unsafe { &*value.cast::<AtomicBool>() }.load(Relaxed).into()
}

unsafe extern "C" fn set_switch(
    _: *const c_char,
    new: i32,
    value: *mut c_void,
    _: ErrorOut,
) -> i32 {
    // SAFETY: it was registered with this type.
    unsafe { &*value.cast::<AtomicBool>() }.store(new != 0, Relaxed);
    OK
}

unsafe extern "C" fn on_apply<C: OnChange>(
    ctx: *mut RedisModuleCtx,
    _: *mut c_void,
    error: ErrorOut,
) -> i32 {
    // SAFETY: the context is this callback's.
    let context = unsafe { Context::new(ctx) };
    let applied = catch_panic(|| C::apply(context));
    let Err(why) = applied.unwrap_or_else(|| Err("the module panicked".into())) else {
        return OK;
    };
    // SAFETY: the server copies the bytes, and frees the string once it has read it.
    unsafe {
        *error = api!(RedisModule_CreateString)(ptr::null_mut(), why.as_ptr().cast(), why.len())
    };
    ERR
}
