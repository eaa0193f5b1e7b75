//! An open key, and how a change to it is replicated and announced.

use std::ffi::CStr;
use std::ptr::{self, NonNull};

use holdfast_core::format::record;
use holdfast_core::{Change, Key, Lock, ReadKey, UnixMs, WrongType};
use redis_module::raw::{self, RedisModuleCtx, RedisModuleKey, RedisModuleString};

use super::argv::Argv;
use super::{data_type, options};

/// The internal command that carries records.
pub(super) const APPLY: &CStr = c"lock.apply";

/// It never outlives the callback that opened it. While it is open, nothing else can delete the key
/// or reach its lock, so `name` and `lock` stay valid.
pub struct OpenKey {
    ctx: *mut RedisModuleCtx,
    /// Null for a missing key that was opened only to be read.
    handle: *mut RedisModuleKey,
    name: *mut RedisModuleString,
    lock: Option<NonNull<Lock>>,
    /// The running command, if this key is its first argument.
    command: Argv,
    changed: bool,
}

impl OpenKey {
    #[inline(always)]
    pub(super) fn open(
        ctx: *mut RedisModuleCtx,
        name: *mut RedisModuleString,
        mode: u32,
        command: Argv,
    ) -> Result<Self, WrongType> {
        // SAFETY: the context and the name are live. The handle holds a reference to the name.
        let handle = unsafe { api!(RedisModule_OpenKey)(ctx, name, mode as i32) };
        let mut key = Self {
            ctx,
            handle,
            name,
            lock: None,
            command,
            changed: false,
        };
        // SAFETY: these accept a null handle, and a value of our type is a `Lock`.
        unsafe {
            if api!(RedisModule_ModuleTypeGetType)(handle) == data_type::get() {
                key.lock = NonNull::new(api!(RedisModule_ModuleTypeGetValue)(handle).cast());
            } else if api!(RedisModule_KeyType)(handle) != raw::REDISMODULE_KEYTYPE_EMPTY as i32 {
                return Err(WrongType);
            }
        }
        Ok(key)
    }

    #[inline(never)]
    pub(super) fn open_by_bytes(
        ctx: *mut RedisModuleCtx,
        name: &[u8],
        mode: u32,
    ) -> Result<Self, WrongType> {
        let name = super::create_string(name);
        let key = Self::open(ctx, name, mode, Argv::NONE);
        // SAFETY: this drops our reference only. A key that can be written keeps the name alive.
        unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), name) };
        key
    }
}

impl Drop for OpenKey {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the handle is ours or null, and is not used again.
        let close = || unsafe { api!(RedisModule_CloseKey)(self.handle) };
        if self.changed {
            options::signalling_changes(self.ctx, close)
        } else {
            close()
        }
    }
}

/// A key that was opened only to be read.
pub struct PeekedKey(pub(super) OpenKey);

impl ReadKey for PeekedKey {
    fn lock(&self) -> Option<&Lock> {
        self.0.lock()
    }
}

impl ReadKey for OpenKey {
    #[inline(always)]
    fn lock(&self) -> Option<&Lock> {
        // SAFETY: see `OpenKey`.
        self.lock.map(|lock| unsafe { lock.as_ref() })
    }
}

impl Key for OpenKey {
    #[inline(always)]
    fn lock_mut(&mut self) -> Option<&mut Lock> {
        // SAFETY: see `OpenKey`.
        self.lock.map(|mut lock| unsafe { lock.as_mut() })
    }

    #[inline(always)]
    fn create(&mut self, lock: Lock) {
        let lock = NonNull::from(Box::leak(Box::new(lock)));
        // SAFETY: the server takes the box, and gives it back to the type's `free`.
        unsafe {
            api!(RedisModule_ModuleTypeSetValue)(
                self.handle,
                data_type::get(),
                lock.as_ptr().cast(),
            )
        };
        self.lock = Some(lock);
    }

    #[inline(always)]
    fn delete(&mut self) {
        self.lock = None;
        // SAFETY: the handle is open, and nothing refers to the lock any more.
        unsafe { api!(RedisModule_DeleteKey)(self.handle) };
    }

    #[inline(always)]
    fn expire_at(&mut self, deadline: UnixMs) {
        // SAFETY: the handle is open. Even a time in the past deletes nothing before the next look-up.
        unsafe { api!(RedisModule_SetAbsExpire)(self.handle, deadline.0 as i64) };
    }

    #[inline(always)]
    fn replicate(&mut self, change: &Change<'_>) {
        let record = record::encode(change);
        let (owner, record) = (change.owner(), record.as_bytes());
        if self.command.replicate_record(self.ctx, owner, record) {
            return;
        }
        // SAFETY: "s" takes a string, and each "b" a buffer and its length.
        unsafe {
            api!(RedisModule_Replicate)(
                self.ctx,
                APPLY.as_ptr(),
                c"sbb".as_ptr(),
                self.name,
                owner.as_ptr(),
                owner.len(),
                record.as_ptr(),
                record.len(),
            )
        };
    }

    #[inline(always)]
    fn replicate_command(&mut self) {
        // SAFETY: the context is that of the running command.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.ctx) };
    }

    #[inline(always)]
    fn announce(&mut self, change: &Change<'_>) {
        self.changed = true;
        if let Some(event) = event_name(change) {
            // SAFETY: the context and the key's name are live.
            unsafe {
                api!(RedisModule_NotifyKeyspaceEvent)(
                    self.ctx,
                    raw::REDISMODULE_NOTIFY_MODULE,
                    event.as_ptr(),
                    self.name,
                )
            };
        }
    }
}

/// Only a change of holder or of mode is an event.
#[inline(always)]
fn event_name(change: &Change<'_>) -> Option<&'static CStr> {
    match change {
        Change::Grant(_) => Some(c"lock.acquire"),
        Change::Downgrade(_) => Some(c"lock.downgrade"),
        Change::Release { holds_left: 0, .. } => Some(c"lock.release"),
        Change::Break { .. } | Change::BreakAll => Some(c"lock.break"),
        Change::Lapse { .. } => Some(c"lock.lapse"),
        Change::Update(_) | Change::Release { .. } => None,
    }
}
