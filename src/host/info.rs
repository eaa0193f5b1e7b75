//! The `lock` section of INFO.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleInfoCtx};

use super::server::Server;
use super::{OK, Registry, state};

impl Registry<'_> {
    pub fn info_section(&self) {
        raw::register_info_function(self.context().ctx, Some(on_info));
    }
}

extern "C" fn on_info(info: *mut RedisModuleInfoCtx, for_crash_report: i32) {
    // A crash may come from any thread, and in the middle of a turn.
    if for_crash_report != 0 {
        return;
    }
    // SAFETY: `info` is this callback's. A section with no name takes the module's.
    if unsafe { api!(RedisModule_InfoAddSection)(info, c"".as_ptr()) } != OK {
        return;
    }
    state::catch_panic(|| {
        let mut server = Server::without_flags(state::detached_context());
        let figures = state::with_engine(|engine| engine.turn(&mut server).figures());
        for (name, value) in figures
            .into_iter()
            .chain([("panics", state::PANICS.load(Relaxed))])
        {
            let name = CString::new(name).expect("the names are ours");
            // SAFETY: `info` is this callback's, and the server copies the name.
            unsafe { api!(RedisModule_InfoAddFieldULongLong)(info, name.as_ptr(), value) };
        }
    });
}
