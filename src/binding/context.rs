//! What a callback can do through its context.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::ContextFlags as Flags;
use redis_module::raw::{self, RedisModuleCtx};

use super::api::{OK, api};
use super::string::Str;

static DETACHED: AtomicPtr<RedisModuleCtx> = AtomicPtr::new(ptr::null_mut());

/// The running callback's context, and through it a client and its selected database. It also proves
/// that this thread holds the server's global lock.
#[derive(Clone, Copy)]
pub struct Context<'a>(*mut RedisModuleCtx, PhantomData<&'a ()>);

impl Context<'_> {
    /// # Safety
    /// `ctx` must be the running callback's, and the result must not outlive that callback.
    pub(super) unsafe fn new(ctx: *mut RedisModuleCtx) -> Self {
        Self(ctx, PhantomData)
    }

    /// For a callback that the server gives no context.
    ///
    /// # Safety
    /// The callback must hold the global lock, and the result must not outlive it.
    pub(super) unsafe fn of_module() -> Self {
        Self(DETACHED.load(Relaxed), PhantomData)
    }

    /// A context of the module's own, which has no client to reply to or to move.
    pub fn detached(self) -> Self {
        // SAFETY: `self` proves it.
        unsafe { Self::of_module() }
    }

    pub(super) fn raw(self) -> *mut RedisModuleCtx {
        self.0
    }

    /// Called once in each load, before anything can ask for the detached context.
    pub(super) fn create_detached(self) {
        // SAFETY: the context is valid. The new one is never freed.
        let detached = unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(self.0) };
        DETACHED.store(detached, Relaxed);
    }

    /// The client's state and the server's. With `enable-debug-command local`, Redis 8 makes a system
    /// call for this, so prefer `server::flags`.
    pub fn flags(self) -> Flags {
        // SAFETY: the context is valid.
        Flags::from_bits_retain(unsafe { api!(RedisModule_GetContextFlags)(self.0) })
    }

    pub fn client_id(self) -> u64 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetClientId)(self.0) }
    }

    pub fn db(self) -> i32 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetSelectedDb)(self.0) }
    }

    /// In a command, this moves the client too. Returns whether there is such a database.
    pub fn select(self, db: i32) -> bool {
        // SAFETY: the context is valid, and the server checks the number.
        unsafe { api!(RedisModule_SelectDb)(self.0, db) == OK }
    }

    /// Lends out the client's line of CLIENT LIST. It is empty if the client lacks `flags`, or if the
    /// command has been renamed away.
    pub fn with_client_line<T>(
        self,
        id: u64,
        flags: Option<&CStr>,
        read: impl FnOnce(&[u8]) -> T,
    ) -> T {
        let format = if flags.is_some() { c"cclcc" } else { c"ccl" };
        // SAFETY: each "c" takes a C string and "l" a long long, and further arguments are not read.
        // The reply's bytes live until it is freed.
        unsafe {
            let reply = api!(RedisModule_Call)(
                self.0,
                c"client".as_ptr(),
                format.as_ptr(),
                c"list".as_ptr(),
                c"id".as_ptr(),
                id as i64,
                c"flags".as_ptr(),
                flags.unwrap_or_default().as_ptr(),
            );
            if reply.is_null() {
                return read(&[]);
            }
            let mut len = 0;
            let start = raw::call_reply_string_ptr(reply, &mut len);
            let line = ptr::slice_from_raw_parts(start.cast(), len).as_ref();
            let result = read(line.unwrap_or_default());
            raw::free_call_reply(reply);
            result
        }
    }

    /// A number from INFO, or 0. The crate's own wrapper leaks each field that it reads.
    pub fn info_number(self, section: &CStr, field: &CStr) -> i64 {
        // SAFETY: the context is valid, and the INFO is ours to free.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(self.0, section.as_ptr());
            let number =
                api!(RedisModule_ServerInfoGetFieldSigned)(info, field.as_ptr(), ptr::null_mut());
            api!(RedisModule_FreeServerInfo)(self.0, info);
            number
        }
    }

    /// These fields of a section of INFO, where it has them.
    pub fn info_texts<const N: usize>(
        self,
        section: &CStr,
        fields: [&CStr; N],
    ) -> [Option<String>; N] {
        // SAFETY: the context is valid, the INFO is ours to free, and each text is copied first.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(self.0, section.as_ptr());
            let texts = fields.map(|field| {
                let text = api!(RedisModule_ServerInfoGetFieldC)(info, field.as_ptr());
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
            });
            api!(RedisModule_FreeServerInfo)(self.0, info);
            texts
        }
    }

    /// Sends `command key first second` to replicas and the AOF.
    pub fn replicate(self, command: &CStr, [key, first]: [Str<'_>; 2], second: &[u8]) {
        // SAFETY: each "s" takes a string, and "b" a buffer and its length.
        unsafe {
            api!(RedisModule_Replicate)(
                self.0,
                command.as_ptr(),
                c"ssb".as_ptr(),
                key.raw(),
                first.raw(),
                second.as_ptr(),
                second.len(),
            )
        };
    }

    /// Sends `command number` to the AOF, and not to replicas.
    pub fn append_to_aof(self, command: &CStr, number: i64) {
        // SAFETY: "R" keeps the command from replicas, and "l" takes a long long.
        unsafe { api!(RedisModule_Replicate)(self.0, command.as_ptr(), c"Rl".as_ptr(), number) };
    }
}
