//! Loads the module that `INNER_MODULE` names, and gives it an allocator whose every block is aligned
//! to 8 bytes and no more. A server's own may do that for any block.

use std::ffi::{CStr, c_char, c_void};
use std::mem;
use std::sync::OnceLock;

type GetApi = unsafe extern "C" fn(*const c_char, *mut *const ()) -> i32;
type OnLoad = unsafe extern "C" fn(*mut GetApi, *mut c_void, i32) -> i32;

static SERVERS_GET_API: OnceLock<GetApi> = OnceLock::new();

unsafe extern "C" fn alloc(size: usize) -> *mut c_void {
    unsafe { libc::aligned_alloc(16, (size + 8).next_multiple_of(16)).byte_add(8) }
}

unsafe extern "C" fn free(block: *mut c_void) {
    unsafe { libc::free(block.byte_sub(8)) }
}

unsafe extern "C" fn get_api(name: *const c_char, function: *mut *const ()) -> i32 {
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            b"RedisModule_Alloc" => *function = alloc as *const (),
            b"RedisModule_Free" => *function = free as *const (),
            _ => return SERVERS_GET_API.wait()(name, function),
        }
    }
    0
}

/// A context starts with the function through which a module finds all the others.
#[unsafe(no_mangle)]
unsafe extern "C" fn RedisModule_OnLoad(ctx: *mut GetApi, argv: *mut c_void, argc: i32) -> i32 {
    unsafe {
        let module = libc::dlopen(libc::getenv(c"INNER_MODULE".as_ptr()), libc::RTLD_NOW);
        assert!(!module.is_null());
        let on_load = libc::dlsym(module, c"RedisModule_OnLoad".as_ptr());
        SERVERS_GET_API.get_or_init(|| ctx.replace(get_api));
        mem::transmute::<*mut c_void, OnLoad>(on_load)(ctx, argv, argc)
    }
}
