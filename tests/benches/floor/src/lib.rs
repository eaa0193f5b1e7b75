//! The least that any module could spend on an acquire and a release, under Holdfast's contract.
//!
//! It makes the API calls that the contract forces, and nothing else: it parses no number or option,
//! checks no owner and decides nothing. It is not a lock.

use std::ffi::{CStr, c_void};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{mem, ptr, slice};

use redis_module::raw::{
    self, RedisModuleCtx as Context, RedisModuleKey as Key, RedisModuleKeyOptCtx,
    RedisModuleString as Word, RedisModuleType,
};

/// Calls `RedisModule_<name>`. Each use is in a callback, with that callback's own arguments.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        raw::$name.unwrap_unchecked()($($argument),*)
    };
}

const LEASE_MS: i64 = 3_600_000;
/// A token, a deadline and the rest of a grant.
const GRANT_BYTES: usize = 28;
const RECORD: [u8; 33] = [0; 33];

static mut LOCK_TYPE: *mut RedisModuleType = ptr::null_mut();

unsafe fn bytes<'a>(word: *mut Word) -> &'a [u8] {
    let mut len = 0;
    unsafe { slice::from_raw_parts(call!(RedisModule_StringPtrLen(word, &mut len)).cast(), len) }
}

/// Reads the words, the server's state and the clock, and opens the key. Returns it, the owner and
/// the time in microseconds.
unsafe fn begin<'a>(ctx: *mut Context, words: &[*mut Word]) -> (*mut Key, &'a [u8], i64) {
    unsafe {
        let owner = bytes(words[2]);
        bytes(words[1]);
        words[3..].iter().for_each(|&word| _ = bytes(word));
        call!(RedisModule_GetContextFlags(ptr::null_mut()));
        call!(RedisModule_GetSelectedDb(ctx));
        let now = match raw::RedisModule_Microseconds {
            Some(now) => now(),
            None => (SystemTime::now().duration_since(UNIX_EPOCH)).map_or(0, |it| {
                it.as_secs() as i64 * 1_000_000 + i64::from(it.subsec_micros())
            }),
        };
        let mode = (raw::REDISMODULE_READ | raw::REDISMODULE_WRITE) as i32;
        let key = call!(RedisModule_OpenKey(ctx, words[1], mode));
        if call!(RedisModule_ModuleTypeGetType(key)) == LOCK_TYPE {
            call!(RedisModule_ModuleTypeGetValue(key));
        } else {
            call!(RedisModule_KeyType(key));
        }
        (key, owner, now)
    }
}

unsafe fn finish(ctx: *mut Context, key: *mut Key, event: &CStr, name: *mut Word) {
    let class = raw::REDISMODULE_NOTIFY_MODULE;
    unsafe {
        call!(RedisModule_ReplicateVerbatim(ctx));
        call!(RedisModule_CloseKey(key));
        call!(RedisModule_NotifyKeyspaceEvent(
            ctx,
            class,
            event.as_ptr(),
            name
        ));
    }
}

unsafe extern "C" fn acquire(ctx: *mut Context, argv: *mut *mut Word, argc: i32) -> i32 {
    unsafe {
        let words = slice::from_raw_parts_mut(argv, argc as usize);
        let (key, owner, now) = begin(ctx, words);
        call!(RedisModule_GetClientId(ctx));
        let value = call!(RedisModule_Alloc(GRANT_BYTES + owner.len())).cast::<u8>();
        value
            .add(GRANT_BYTES)
            .copy_from(owner.as_ptr(), owner.len());
        call!(RedisModule_ModuleTypeSetValue(key, LOCK_TYPE, value.cast()));
        call!(RedisModule_SetAbsExpire(key, now / 1000 + LEASE_MS));
        // Replicas need the token and the deadline, so one word must be made.
        let (nobody, record) = (ptr::null_mut(), RECORD.as_ptr().cast());
        let record = call!(RedisModule_CreateString(nobody, record, RECORD.len()));
        let lease = mem::replace(&mut words[3], record);
        finish(ctx, key, c"lock.acquire", words[1]);
        words[3] = lease;
        call!(RedisModule_FreeString(nobody, record));
        call!(RedisModule_ReplyWithArray(ctx, 4));
        for number in [now, 1, LEASE_MS, 0] {
            call!(RedisModule_ReplyWithLongLong(ctx, number));
        }
    }
    0
}

unsafe extern "C" fn release(ctx: *mut Context, argv: *mut *mut Word, argc: i32) -> i32 {
    unsafe {
        let words = slice::from_raw_parts(argv, argc as usize);
        let (key, ..) = begin(ctx, words);
        call!(RedisModule_DeleteKey(key));
        finish(ctx, key, c"lock.release", words[1]);
        call!(RedisModule_ReplyWithLongLong(ctx, 0))
    }
}

unsafe extern "C" fn free(value: *mut c_void) {
    unsafe { call!(RedisModule_Free(value)) }
}

/// Waiters must be told when another command deletes a lock.
extern "C" fn unlinked(_: *mut RedisModuleKeyOptCtx, _: *const c_void) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn RedisModule_OnLoad(ctx: *mut Context, _: *mut *mut Word, _: i32) -> i32 {
    unsafe {
        raw::Export_RedisModule_Init(ctx, c"floor".as_ptr(), 1, 1);
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            free: Some(free),
            unlink2: Some(unlinked),
            ..mem::zeroed()
        };
        let name = c"the-floor".as_ptr();
        LOCK_TYPE = call!(RedisModule_CreateDataType(ctx, name, 1, &mut methods));
        let add = |name: &CStr, handler, flags: &CStr| {
            let (name, flags) = (name.as_ptr(), flags.as_ptr());
            call!(RedisModule_CreateCommand(
                ctx,
                name,
                Some(handler),
                flags,
                1,
                1,
                1
            ))
        };
        add(c"lock.acquire", acquire, c"write deny-oom fast")
            | add(c"lock.release", release, c"write fast")
    }
}
