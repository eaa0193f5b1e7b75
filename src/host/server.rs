//! The server as the engine sees it.

use std::io;
use std::ptr;
use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use holdfast_core::{
    Access, ClientId, Host, KeyRef, Monotonic, Outcome, Policy, UnixUs, WrongType,
};
use redis_module::raw::{self, RedisModuleCtx};

use super::argv::Argv;
use super::blocking;
use super::key::{OpenKey, PeekedKey};
use crate::settings;

pub struct Server {
    pub(super) ctx: *mut RedisModuleCtx,
    /// The server's state, without the client's.
    flags: u32,
    /// The running command, if its first argument is a key, and where that argument's bytes are. When
    /// the engine opens those very bytes, the command's own strings can be used.
    pub(super) first_key: (Argv, *const [u8]),
}

impl Server {
    #[inline(always)]
    pub(super) fn new(ctx: *mut RedisModuleCtx) -> Self {
        Self {
            flags: context_flags(ptr::null_mut()),
            ..Self::without_flags(ctx)
        }
    }

    /// For notices, which open no key and so ask nothing of the server's state.
    #[inline(always)]
    pub(super) fn without_flags(ctx: *mut RedisModuleCtx) -> Self {
        Self {
            ctx,
            flags: 0,
            first_key: (Argv::NONE, ptr::slice_from_raw_parts(ptr::null(), 0)),
        }
    }

    #[inline(always)]
    pub(super) fn has_any(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    /// Asked only when it matters: with `enable-debug-command local`, Redis 8 makes a system call for it.
    pub(super) fn client_has(&self, flag: u32) -> bool {
        context_flags(self.ctx) & flag != 0
    }

    /// False during CLIENT PAUSE, FAILOVER and a shutdown's wait, when a write would abort the server.
    pub(super) fn may_replicate(&self) -> bool {
        // SAFETY: it takes no arguments.
        let paused = unsafe { api!(RedisModule_AvoidReplicaTraffic)() } != 0;
        !paused && !self.is_loading()
    }

    pub(super) fn is_loading(&self) -> bool {
        self.has_any(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING)
    }

    #[inline(always)]
    fn open_in(&mut self, name: KeyRef<'_>, mode: u32) -> Result<OpenKey, WrongType> {
        let (command, bytes) = self.first_key;
        if ptr::eq(bytes, name.bytes) {
            return OpenKey::open(self.ctx, command.string(1), mode, command);
        }
        self.select(name.db);
        OpenKey::open_by_bytes(self.ctx, name.bytes, mode)
    }

    /// A command opens keys only in its own database, so this never moves a client.
    fn select(&mut self, db: i32) {
        // SAFETY: the context is that of the running callback, and the number came from the server.
        unsafe { api!(RedisModule_SelectDb)(self.ctx, db) };
    }
}

impl Host for Server {
    type Key = OpenKey;
    type ReadKey = PeekedKey;

    #[inline(always)]
    fn open(&mut self, name: KeyRef<'_>) -> Result<OpenKey, WrongType> {
        self.open_in(name, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)
    }

    fn peek(&mut self, name: KeyRef<'_>) -> Result<PeekedKey, WrongType> {
        self.open_in(
            name,
            raw::REDISMODULE_READ | raw::REDISMODULE_OPEN_KEY_NOTOUCH,
        )
        .map(PeekedKey)
    }

    /// Calls a write command that does nothing, in the mode ("S") in which the server checks it as it
    /// would a client's: enough replicas, no disk error, the cluster up and the key's slot here.
    fn access(&mut self, name: KeyRef<'_>) -> Access {
        if !self.may_replicate() || self.has_any(raw::REDISMODULE_CTX_FLAGS_SLAVE) {
            return Access::NotNow;
        }
        self.select(name.db);
        let (probe, key) = (c"lock.probe".as_ptr(), name.bytes);
        // SAFETY: "b" takes a buffer and its length. "E" makes a refusal an error reply, and without it
        // Valkey 9.1 crashes on one.
        let reply = unsafe {
            api!(RedisModule_Call)(self.ctx, probe, c"SEb".as_ptr(), key.as_ptr(), key.len())
        };
        let moved = io::Error::last_os_error().raw_os_error() == Some(libc::EPERM);
        // SAFETY: with "E" there is always a reply. It is ours, and is not used again.
        let kind = unsafe {
            let kind = api!(RedisModule_CallReplyType)(reply);
            api!(RedisModule_FreeCallReply)(reply);
            kind
        };
        match kind as isize {
            raw::REDISMODULE_REPLY_STRING => Access::Writable,
            _ if moved => Access::Moved,
            _ => Access::NotNow,
        }
    }

    fn may_block(&self) -> bool {
        !self
            .client_has(raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING | raw::REDISMODULE_CTX_FLAGS_MULTI)
    }

    fn wake(&mut self, client: ClientId, outcome: Outcome) {
        blocking::wake(client, outcome);
    }

    /// The clock that expires keys, but not its cached reading, which stands still through a script.
    #[inline(always)]
    fn wall_clock(&self) -> UnixUs {
        // SAFETY: it takes no arguments. Redis 7.0 does not have it.
        if let Some(micros) = unsafe { raw::RedisModule_Microseconds.map(|now| now()) } {
            return UnixUs(micros as u64);
        }
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        UnixUs(since_epoch.as_secs() * 1_000_000 + u64::from(since_epoch.subsec_micros()))
    }

    fn monotonic_clock(&self) -> Monotonic {
        monotonic_clock()
    }

    #[inline(always)]
    fn policy(&self) -> Policy {
        settings::policy(self.has_any(raw::REDISMODULE_CTX_FLAGS_EVICT))
    }
}

#[inline(always)]
fn context_flags(ctx: *mut RedisModuleCtx) -> u32 {
    // SAFETY: the context is that of the running callback, or null to ask about the server alone.
    unsafe { api!(RedisModule_GetContextFlags)(ctx) as u32 }
}

pub(super) fn monotonic_clock() -> Monotonic {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    Monotonic(ORIGIN.elapsed().as_micros() as u64)
}
