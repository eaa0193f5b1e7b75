//! The native data type: how the server saves, loads, measures and frees a lock.
//!
//! A value of this type is always a `Box<Lock>`, made by `load` or by `OpenKey::create`.

use std::ffi::{CStr, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use holdfast_core::format::{FormatError, record, snapshot};
use holdfast_core::{Change, KeyRef, Lock, Notice, Token};
use redis_module::logging::{self, RedisLogLevel};
use redis_module::raw::{
    self, RedisModuleDigest, RedisModuleIO, RedisModuleKeyOptCtx, RedisModuleString,
    RedisModuleType,
};

use super::key::APPLY;
use super::server::Server;
use super::{ERR, LoadError, OK, Registry, state, string_bytes};
use crate::settings;

/// The server demands exactly nine characters.
pub(super) const NAME: &CStr = c"hold-fast";

static TYPE: AtomicPtr<RedisModuleType> = AtomicPtr::new(ptr::null_mut());

#[inline(always)]
pub(super) fn get() -> *mut RedisModuleType {
    TYPE.load(Relaxed)
}

impl Registry<'_> {
    /// There is no `copy` callback, so the server refuses COPY, which would make two of one grant.
    pub fn data_type(&self) -> Result<(), LoadError> {
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(load),
            rdb_save: Some(save),
            aof_rewrite: Some(rewrite),
            mem_usage: Some(memory_usage),
            digest: Some(digest),
            free: Some(free),
            free_effort: Some(free_effort),
            unlink2: Some(unlinked),
            aux_load: Some(load_floor),
            aux_save: Some(save_floor),
            aux_save2: Some(save_floor_once_used),
            aux_save_triggers: if settings::save_token_floor() {
                raw::REDISMODULE_AUX_BEFORE_RDB as i32
            } else {
                0
            },
            // SAFETY: the other fields are optional callbacks, for which zero is `None`.
            ..unsafe { mem::zeroed() }
        };
        // SAFETY: the context is that of the load, and the server copies the methods.
        let created = unsafe {
            api!(RedisModule_CreateDataType)(
                self.context().ctx,
                NAME.as_ptr(),
                snapshot::VERSION,
                &mut methods,
            )
        };
        TYPE.store(created, Relaxed);
        super::load::check(
            if created.is_null() { ERR } else { OK },
            "create the lock data type",
        )
    }
}

/// # Safety
/// `value` must be the value that the server passed to one of this type's callbacks.
unsafe fn as_lock<'a>(value: *const c_void) -> &'a Lock {
    // SAFETY: the caller's promise, and the note at the top.
    unsafe { &*value.cast() }
}

extern "C" fn load(io: *mut RedisModuleIO, version: i32) -> *mut c_void {
    let lock = read(io, version, "a lock", || {
        let bytes = raw::load_string_buffer(io).map_err(|_| FormatError::Truncated)?;
        let from_file = Server::new(state::detached_context()).is_loading();
        snapshot::decode(
            bytes.as_ref(),
            if from_file {
                Token::MAX
            } else {
                Token::MAX_RESTORED
            },
        )
    });
    lock.map_or(ptr::null_mut(), |lock| Box::into_raw(Box::new(lock)).cast())
}

extern "C" fn load_floor(io: *mut RedisModuleIO, version: i32, _when: i32) -> i32 {
    let floor = read(io, version, "the token floor", || {
        let floor = Token(raw::load_unsigned(io).map_err(|_| FormatError::Truncated)?);
        if floor <= Token::MAX {
            Ok(((), floor))
        } else {
            Err(FormatError::Token)
        }
    });
    floor.map_or(ERR, |()| OK)
}

/// Checks the version, decodes, and raises the floor to the highest token found; or logs why not.
fn read<T>(
    io: *mut RedisModuleIO,
    version: i32,
    what: &str,
    decode: impl FnOnce() -> Result<(T, Token), FormatError>,
) -> Option<T> {
    state::catch_panic(|| {
        match if version == snapshot::VERSION {
            decode()
        } else {
            Err(FormatError::Newer)
        } {
            Ok((value, highest)) => {
                state::notify(Notice::TokenSeen(highest));
                Some(value)
            }
            Err(why) => {
                logging::log_io_error(
                    io,
                    RedisLogLevel::Warning,
                    &format!("Cannot load {what}: {why}"),
                );
                None
            }
        }
    })
    .flatten()
}

unsafe extern "C" fn save(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the value is this callback's.
    let lock = unsafe { as_lock(value) };
    state::catch_panic(|| raw::save_slice(io, &snapshot::encode(lock)));
}

extern "C" fn save_floor(io: *mut RedisModuleIO, _when: i32) {
    state::catch_panic(|| raw::save_unsigned(io, state::floor().0));
}

/// From Redis 7.2, a file to which this adds nothing also opens without the module.
extern "C" fn save_floor_once_used(io: *mut RedisModuleIO, when: i32) {
    if state::catch_panic(state::floor) != Some(Token(0)) {
        save_floor(io, when);
    }
}

unsafe extern "C" fn rewrite(
    io: *mut RedisModuleIO,
    name: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the value is this callback's.
    for holder in unsafe { as_lock(value) }.holders() {
        let record = record::encode(&Change::Update(holder));
        let (owner, record) = (holder.owner, record.as_bytes());
        // SAFETY: "s" takes a string, and each "b" a buffer and its length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                io,
                APPLY.as_ptr(),
                c"sbb".as_ptr(),
                name,
                owner.as_ptr(),
                owner.len(),
                record.as_ptr(),
                record.len(),
            );
        }
    }
}

unsafe extern "C" fn digest(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the value and the digest are this callback's, and the server only reads the bytes.
    unsafe {
        let bytes = snapshot::encode(as_lock(value));
        api!(RedisModule_DigestAddStringBuffer)(digest, bytes.as_ptr().cast(), bytes.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn memory_usage(value: *const c_void) -> usize {
    // SAFETY: the value is this callback's.
    unsafe { as_lock(value) }.memory_bytes()
}

unsafe extern "C" fn free_effort(_: *mut RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: the value is this callback's. Zero would mean "always free it in the background".
    unsafe { as_lock(value) }.len().max(1)
}

/// May run on a background thread, so it touches nothing but the value.
unsafe extern "C" fn free(value: *mut c_void) {
    // SAFETY: the server gives the box back, once.
    drop(unsafe { Box::from_raw(value.cast::<Lock>()) });
}

unsafe extern "C" fn unlinked(key: *mut RedisModuleKeyOptCtx, value: *const c_void) {
    // SAFETY: the value is this callback's.
    let lock = unsafe { as_lock(value) };
    // The engine empties a lock before it deletes it, and needs no telling.
    let Some(last_deadline) = lock.last_deadline() else {
        return;
    };
    // SAFETY: the key's description is this callback's.
    let name = unsafe {
        let bytes = string_bytes(api!(RedisModule_GetKeyNameFromOptCtx)(key));
        KeyRef {
            db: api!(RedisModule_GetDbIdFromOptCtx)(key),
            bytes,
        }
    };
    state::catch_panic(|| {
        state::notify(Notice::Unlinked {
            name: name.into(),
            holders: lock.len(),
            last_deadline,
        })
    });
}
