//! The module's section of INFO.

use std::ffi::CString;

use redis_module::raw::{self, RedisModuleInfoCtx};

use super::api::{OK, api};
use super::context::Context;
use super::load::Registry;
use super::log::catch_panic;

pub trait Section {
    fn write(context: Context<'_>, fields: &Fields);
}

/// The server puts the module's name before each field's.
pub struct Fields(*mut RedisModuleInfoCtx);

impl Fields {
    pub fn number(&self, name: &str, value: u64) {
        let name = CString::new(name).expect("the names are ours");
        // SAFETY: the pointer is the running callback's, and the server copies the name.
        unsafe { api!(RedisModule_InfoAddFieldULongLong)(self.0, name.as_ptr(), value) };
    }

    pub fn text(&self, name: &str, value: &str) {
        let [name, value] =
            [name, value].map(|text| CString::new(text).expect("the words are ours"));
        // SAFETY: the pointer is the running callback's, and the server copies both strings.
        unsafe { api!(RedisModule_InfoAddFieldCString)(self.0, name.as_ptr(), value.as_ptr()) };
    }
}

impl Registry<'_> {
    pub fn info_section<S: Section>(&self) {
        raw::register_info_function(self.context().raw(), Some(on_info::<S>));
    }
}

extern "C" fn on_info<S: Section>(info: *mut RedisModuleInfoCtx, for_crash_report: i32) {
    // A crash may come from any thread, and in the middle of other work.
    if for_crash_report != 0 {
        return;
    }
    // SAFETY: `info` is this callback's. A section with no name takes the module's.
    if unsafe { api!(RedisModule_InfoAddSection)(info, c"".as_ptr()) } == OK {
        // SAFETY: INFO runs under the global lock.
        let context = unsafe { Context::of_module() };
        catch_panic(|| S::write(context, &Fields(info)));
    }
}
