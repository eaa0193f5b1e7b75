//! Open keys. The crate's own wrappers cannot leave a key's access time alone, close one without
//! signalling a change, or set an absolute expiry.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use holdfast_thin::{self as thin, Thin};
use redis_module::raw::{self, RedisModuleKey};

use super::api::api;
use super::context::Context;
use super::data_type::DataType;
use super::loans::Loan;
use super::options;
use super::string::Str;

/// A key that is open to be read. It closes when dropped.
///
/// Opening it again meanwhile panics.
pub struct ReadKey<'a, T> {
    context: Context<'a>,
    /// Null for a missing key that was opened only to be read.
    handle: *mut RedisModuleKey,
    data_type: *mut raw::RedisModuleType,
    /// The server owns it.
    value: Option<ManuallyDrop<T>>,
    /// Whether closing it tells WATCH and client-side caches.
    signal: bool,
    /// It keeps `value` valid.
    _loan: Loan<'a>,
}

impl<'a, T: Thin> ReadKey<'a, T> {
    /// This does not count as a use of the key.
    pub fn open(context: Context<'a>, name: Str<'_>, data_type: &DataType<T>) -> Self {
        let mode = raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOTOUCH;
        Self::open_in(mode, context, name, data_type)
    }

    fn open_in(mode: u32, context: Context<'a>, name: Str<'_>, data_type: &DataType<T>) -> Self {
        let (loan, data_type) = (Loan::new(context, name), data_type.raw());
        assert!(!data_type.is_null(), "the type is not registered");
        // SAFETY: the context and the name are valid. The other calls accept a null handle, and a value
        // of this type is a `T`.
        unsafe {
            let handle = api!(RedisModule_OpenKey)(context.raw(), name.raw(), mode as i32);
            let is_ours = api!(RedisModule_ModuleTypeGetType)(handle) == data_type;
            let value = is_ours.then(|| api!(RedisModule_ModuleTypeGetValue)(handle));
            Self {
                context,
                handle,
                data_type,
                value: value.and_then(NonNull::new).map(|it| thin::at(it.cast())),
                signal: false,
                _loan: loan,
            }
        }
    }

    /// `None` if the key is missing, or holds another type.
    pub fn value(&self) -> Option<&T> {
        self.value.as_deref()
    }

    /// In Unix milliseconds. `None` unless the key holds a value and has an expiry.
    pub fn expiry(&self) -> Option<u64> {
        self.value()?;
        // SAFETY: a key with a value has a handle.
        let unix_ms = unsafe { api!(RedisModule_GetAbsExpire)(self.handle) };
        unix_ms.try_into().ok()
    }

    pub fn holds_another_type(&self) -> bool {
        const EMPTY: i32 = raw::REDISMODULE_KEYTYPE_EMPTY as i32;
        // SAFETY: the handle is open or null.
        self.value.is_none() && unsafe { api!(RedisModule_KeyType)(self.handle) } != EMPTY
    }
}

impl<T> Drop for ReadKey<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is open or null, and is not used again.
        let close = || unsafe { api!(RedisModule_CloseKey)(self.handle) };
        if self.signal {
            options::signalling_changes(self.context, close);
        } else {
            close();
        }
    }
}

/// A key that is open to be written.
pub struct WriteKey<'a, T> {
    key: ReadKey<'a, T>,
    /// The handle holds a reference to it.
    name: *mut raw::RedisModuleString,
}

impl<'a, T: Thin> WriteKey<'a, T> {
    pub fn open(context: Context<'a>, name: Str<'_>, data_type: &DataType<T>) -> Self {
        let mode = raw::REDISMODULE_READ | raw::REDISMODULE_WRITE;
        Self {
            key: ReadKey::open_in(mode, context, name, data_type),
            name: name.raw(),
        }
    }

    pub fn read(&self) -> &ReadKey<'a, T> {
        &self.key
    }

    pub fn context(&self) -> Context<'a> {
        self.key.context
    }

    pub fn name(&self) -> Str<'_> {
        // SAFETY: see the field.
        unsafe { Str::new(self.name) }
    }

    /// An edit may move the value, so the server is then told where it is, even after a panic.
    #[inline]
    pub fn edit<R>(&mut self, edit: impl FnOnce(&mut T) -> R) -> Option<R> {
        let (handle, data_type) = (self.key.handle, self.key.data_type);
        let value = self.key.value.as_deref_mut()?;
        let before = thin::address(value);
        let mut value = scopeguard::guard(value, |value| {
            let after = thin::address(value);
            if after != before {
                let (after, old) = (after.as_ptr().cast(), ptr::null_mut());
                // SAFETY: the handle is open for writing. The server does not look at the old value.
                unsafe { api!(RedisModule_ModuleTypeReplaceValue)(handle, data_type, after, old) };
            }
        });
        Some(edit(&mut value))
    }

    /// Replaces whatever the key holds, and removes its expiry.
    pub fn set(&mut self, value: T) {
        let (handle, address) = (self.key.handle, thin::address(&value).as_ptr());
        self.key.value = Some(ManuallyDrop::new(value));
        // SAFETY: the server takes the value, and gives it back to the type's `free`.
        unsafe { api!(RedisModule_ModuleTypeSetValue)(handle, self.key.data_type, address.cast()) };
    }

    pub fn delete(&mut self) {
        self.key.value = None;
        // SAFETY: the handle is open, and nothing refers to the value any more.
        unsafe { api!(RedisModule_DeleteKey)(self.key.handle) };
    }

    /// Even a time in the past deletes nothing before the next look-up.
    pub fn expire_at(&mut self, unix_ms: u64) {
        // SAFETY: the handle is open.
        unsafe { api!(RedisModule_SetAbsExpire)(self.key.handle, unix_ms as i64) };
    }

    /// Has WATCH and client-side caches told of a change, when the key closes.
    pub fn signal_change(&mut self) {
        self.key.signal = true;
    }
}
