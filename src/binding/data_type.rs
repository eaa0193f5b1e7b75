//! A native data type: how the server saves, loads, measures and frees its values.
//!
//! A value of a `DataType<T>` is always the address of a [`Thin`] `T`, made by `on_load` or by `WriteKey::set`.

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

use holdfast_thin::{self as thin, Thin};
use redis_module::raw::{
    self, RedisModuleDigest, RedisModuleIO, RedisModuleKeyOptCtx, RedisModuleString,
    RedisModuleType,
};

use super::api::{ERR, OK, api};
use super::context::Context;
use super::load::{LoadError, Registry, check};
use super::loans;
use super::log::catch_panic;
use super::string::Str;

/// The server's name for the type, once it is registered.
pub struct DataType<T>(AtomicPtr<RedisModuleType>, PhantomData<fn(T) -> T>);

impl<T> DataType<T> {
    pub const fn unregistered() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    pub(super) fn raw(&self) -> *mut RedisModuleType {
        self.0.load(Relaxed)
    }
}

/// There is no method to copy a value, so the server refuses COPY.
///
/// A replica may load a data set beside its old one, and then abandon it. So whatever `load` and
/// `load_aux` do outside the value must be harmless if the load never completes.
pub trait TypeMethods {
    /// It may be dropped on any thread.
    type Value: Send + Thin;

    /// `None` fails the load.
    fn load(context: Context<'_>, reader: &Reader, version: i32) -> Option<Self::Value>;

    fn save(writer: &Writer, value: &Self::Value);

    /// Reads the data that an RDB file has before its keys. `None` fails the load.
    fn load_aux(context: Context<'_>, reader: &Reader, version: i32) -> Option<()>;

    fn save_aux(context: Context<'_>, writer: &Writer);

    /// From Redis 7.2, a file gets no such data while this is false, and so opens without the module.
    fn has_aux(context: Context<'_>) -> bool;

    /// Emits the commands that rebuild the value, for an AOF.
    fn rewrite(writer: &Writer, key: Str<'_>, value: &Self::Value);

    /// Bytes that are equal for equal values.
    fn digest(value: &Self::Value) -> Vec<u8>;

    fn memory_usage(value: &Self::Value) -> usize;

    /// Roughly how many allocations the value has. The server frees large ones in the background.
    fn free_effort(value: &Self::Value) -> usize;

    /// The key is about to be deleted, renamed or overwritten.
    fn unlinked(context: Context<'_>, db: i32, key: Str<'_>, value: &Self::Value);

    /// The value is about to be dropped, on any thread. A flush reports nothing else of it.
    fn freed(value: &Self::Value);
}

pub struct Reader(*mut RedisModuleIO);

impl Reader {
    /// The database and the name of the key that is being loaded, if the server says.
    pub fn key(&self) -> Option<(i32, Str<'_>)> {
        // SAFETY: the reader is the running callback's, and so is the name.
        unsafe {
            let name = api!(RedisModule_GetKeyNameFromIO)(self.0);
            let db = api!(RedisModule_GetDbIdFromIO)(self.0);
            (!name.is_null()).then(|| (db, Str::new(name)))
        }
    }

    /// `None` if the input has ended or is corrupt.
    pub fn bytes(&self) -> Option<impl AsRef<[u8]>> {
        raw::load_string_buffer(self.0).ok()
    }

    /// `None` if the input has ended or is corrupt.
    pub fn number(&self) -> Option<u64> {
        raw::load_unsigned(self.0).ok()
    }
}

pub struct Writer(*mut RedisModuleIO);

impl Writer {
    pub fn bytes(&self, bytes: &[u8]) {
        raw::save_slice(self.0, bytes);
    }

    pub fn number(&self, number: u64) {
        raw::save_unsigned(self.0, number);
    }

    /// Adds `command key first second` to an AOF.
    pub fn command(&self, command: &CStr, key: Str<'_>, [first, second]: [&[u8]; 2]) {
        // SAFETY: "s" takes a string, and each "b" a buffer and its length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                self.0,
                command.as_ptr(),
                c"sbb".as_ptr(),
                key.raw(),
                first.as_ptr(),
                first.len(),
                second.as_ptr(),
                second.len(),
            );
        }
    }
}

impl Registry<'_> {
    /// The server demands a name of exactly nine characters.
    pub fn data_type<M: TypeMethods>(
        &self,
        data_type: &DataType<M::Value>,
        name: &CStr,
        version: i32,
        saves_aux: bool,
    ) -> Result<(), LoadError> {
        let mut methods = raw::RedisModuleTypeMethods {
            version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
            rdb_load: Some(on_load::<M>),
            rdb_save: Some(on_save::<M>),
            aof_rewrite: Some(on_rewrite::<M>),
            mem_usage: Some(on_memory_usage::<M>),
            digest: Some(on_digest::<M>),
            free: Some(on_free::<M>),
            free_effort: Some(on_free_effort::<M>),
            unlink2: Some(on_unlink::<M>),
            aux_load: Some(on_load_aux::<M>),
            aux_save: Some(on_save_aux::<M>),
            aux_save2: Some(on_save_aux_if_any::<M>),
            aux_save_triggers: if saves_aux {
                raw::REDISMODULE_AUX_BEFORE_RDB as i32
            } else {
                0
            },
            // SAFETY: the other fields are optional callbacks, for which zero is `None`.
            ..unsafe { mem::zeroed() }
        };
        let ctx = self.context().raw();
        // SAFETY: the context is that of the load, and the server copies the methods.
        let created =
            unsafe { api!(RedisModule_CreateDataType)(ctx, name.as_ptr(), version, &mut methods) };
        data_type.0.store(created, Relaxed);
        check(
            if created.is_null() { ERR } else { OK },
            "create the data type",
        )
    }
}

/// Runs a method that the server calls in the middle of its work on the keyspace. Never for `free`.
fn in_keyspace<T>(work: impl FnOnce(Context<'_>) -> T) -> Option<T> {
    // SAFETY: every callback in this file that comes here holds the global lock.
    let context = unsafe { Context::of_module() };
    catch_panic(|| loans::of_all(context, || work(context)))
}

/// A panic must fail the save or the rewrite, or a file that lacks something would pass for good.
fn write(io: *mut RedisModuleIO, work: impl FnOnce(Context<'_>, &Writer)) {
    let writer = Writer(io);
    if in_keyspace(|context| work(context, &writer)).is_none() {
        // The server overlooks an error if nothing was written.
        writer.number(0);
        // SAFETY: the format takes no arguments. Emitting an unknown command is the API's only way to
        // raise the error that the server checks after each of these callbacks.
        unsafe { api!(RedisModule_EmitAOF)(io, c"(the module panicked)".as_ptr(), c"".as_ptr()) };
    }
}

/// # Safety
/// `value` must be the value that the server passed to one of this type's callbacks.
unsafe fn borrow<M: TypeMethods>(value: *const c_void) -> ManuallyDrop<M::Value> {
    // SAFETY: the caller's promise, and the note at the top.
    unsafe { thin::at(NonNull::new_unchecked(value.cast_mut().cast())) }
}

extern "C" fn on_load<M: TypeMethods>(io: *mut RedisModuleIO, version: i32) -> *mut c_void {
    let value = in_keyspace(|context| M::load(context, &Reader(io), version)).flatten();
    value.map_or(ptr::null_mut(), |value| {
        thin::address(&*ManuallyDrop::new(value)).as_ptr().cast()
    })
}

extern "C" fn on_load_aux<M: TypeMethods>(io: *mut RedisModuleIO, version: i32, _when: i32) -> i32 {
    let loaded = in_keyspace(|context| M::load_aux(context, &Reader(io), version)).flatten();
    loaded.map_or(ERR, |()| OK)
}

unsafe extern "C" fn on_save<M: TypeMethods>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the value is this callback's.
    let value = unsafe { borrow::<M>(value) };
    write(io, |_, writer| M::save(writer, &value));
}

extern "C" fn on_save_aux<M: TypeMethods>(io: *mut RedisModuleIO, _when: i32) {
    write(io, M::save_aux);
}

extern "C" fn on_save_aux_if_any<M: TypeMethods>(io: *mut RedisModuleIO, _when: i32) {
    write(io, |context, writer| {
        if M::has_aux(context) {
            M::save_aux(context, writer);
        }
    });
}

unsafe extern "C" fn on_rewrite<M: TypeMethods>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the key and the value are this callback's.
    let (key, value) = unsafe { (Str::new(key), borrow::<M>(value)) };
    write(io, |_, writer| M::rewrite(writer, key, &value));
}

unsafe extern "C" fn on_digest<M: TypeMethods>(digest: *mut RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the value and the digest are this callback's, and the server only reads the bytes.
    unsafe {
        let value = borrow::<M>(value);
        let bytes = catch_panic(|| M::digest(&value)).unwrap_or_default();
        api!(RedisModule_DigestAddStringBuffer)(digest, bytes.as_ptr().cast(), bytes.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn on_memory_usage<M: TypeMethods>(value: *const c_void) -> usize {
    // SAFETY: the value is this callback's.
    let value = unsafe { borrow::<M>(value) };
    catch_panic(|| M::memory_usage(&value)).unwrap_or(0)
}

unsafe extern "C" fn on_free_effort<M: TypeMethods>(
    _key: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: the value is this callback's.
    let value = unsafe { borrow::<M>(value) };
    // Zero would mean "always free it in the background".
    catch_panic(|| M::free_effort(&value)).unwrap_or(0).max(1)
}

unsafe extern "C" fn on_free<M: TypeMethods>(value: *mut c_void) {
    // SAFETY: the server gives the value back, once.
    let value = ManuallyDrop::into_inner(unsafe { borrow::<M>(value) });
    catch_panic(move || M::freed(&value));
}

unsafe extern "C" fn on_unlink<M: TypeMethods>(
    key: *mut RedisModuleKeyOptCtx,
    value: *const c_void,
) {
    // SAFETY: the key's description and the value are this callback's.
    let (db, name, value) = unsafe {
        (
            api!(RedisModule_GetDbIdFromOptCtx)(key),
            Str::new(api!(RedisModule_GetKeyNameFromOptCtx)(key)),
            borrow::<M>(value),
        )
    };
    in_keyspace(|context| M::unlinked(context, db, name, &value));
}
