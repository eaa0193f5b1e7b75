//! Walking a database without SCAN, which can be renamed away.

use std::ffi::c_void;
use std::ptr::NonNull;

use holdfast_thin::{self as thin, Thin};
use redis_module::raw::{
    RedisModuleCtx, RedisModuleKey, RedisModuleScanCursor, RedisModuleString, RedisModuleType,
};

use super::api::api;
use super::context::Context;
use super::data_type::DataType;
use super::loans;
use super::log::catch_panic;
use super::string::Str;

pub struct Cursor(*mut RedisModuleScanCursor);

// SAFETY: it is two numbers in the server's heap.
unsafe impl Send for Cursor {}

/// Takes a key's name, value and expiry.
type Visit<'v, T> = &'v mut dyn FnMut(&[u8], &T, Option<u64>);

struct Visitor<'v, T> {
    data_type: *mut RedisModuleType,
    visit: Visit<'v, T>,
}

impl Default for Cursor {
    fn default() -> Self {
        // SAFETY: it takes no arguments.
        Self(unsafe { api!(RedisModule_ScanCursorCreate)() })
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: it is ours, and is not used again.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.0) };
    }
}

impl Cursor {
    /// Passes a few keys of the selected database, and visits those of this type.
    /// Returns false after the last.
    pub fn step<T: Thin>(
        &mut self,
        context: Context<'_>,
        data_type: &DataType<T>,
        visit: Visit<'_, T>,
    ) -> bool {
        loans::assert_none(context);
        let data_type = data_type.raw();
        assert!(!data_type.is_null(), "the type is not registered");
        let mut visitor = Visitor { data_type, visit };
        let data = (&raw mut visitor).cast();
        // SAFETY: the context and the cursor are valid, and the callback gets what it expects.
        let scan =
            || unsafe { api!(RedisModule_Scan)(context.raw(), self.0, Some(on_key::<T>), data) };
        loans::of_all(context, scan) != 0
    }
}

unsafe extern "C" fn on_key<T: Thin>(
    _: *mut RedisModuleCtx,
    name: *mut RedisModuleString,
    key: *mut RedisModuleKey,
    data: *mut c_void,
) {
    // SAFETY: these are this callback's. The calls accept a null key, and a value of that type is a `T`.
    unsafe {
        let visitor = &mut *data.cast::<Visitor<'_, T>>();
        if api!(RedisModule_ModuleTypeGetType)(key) == visitor.data_type
            && let Some(value) = NonNull::new(api!(RedisModule_ModuleTypeGetValue)(key))
        {
            let (name, value) = (Str::new(name).bytes(), thin::at::<T>(value.cast()));
            let expiry = api!(RedisModule_GetAbsExpire)(key).try_into().ok();
            catch_panic(|| (visitor.visit)(name, &value, expiry));
        }
    }
}
