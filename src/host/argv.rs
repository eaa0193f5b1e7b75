//! The running command's arguments, and a cheap way to replicate a record in their place.

use std::cell::Cell;
use std::ptr;

use redis_module::raw::{RedisModuleCtx, RedisModuleString};

use super::key::APPLY;

use super::state::MainThread;
use super::{string_bytes, version};

const FIRST_UNTESTED_REDIS: i32 = version::of(8, 9);
const FIRST_UNTESTED_VALKEY: i32 = version::of(9, 2);

/// The name of the command that carries records. Null where `replicate_record` must not be used.
static APPLY_STRING: MainThread<Cell<*mut RedisModuleString>> =
    MainThread(Cell::new(ptr::null_mut()));

/// `replicate_record` needs the array that a command is given to be the client's own, not a copy. That
/// holds on every server tested, but the API does not promise it.
pub(super) fn allow_shortcut_if_tested() {
    let untested = if version::is_valkey() {
        FIRST_UNTESTED_VALKEY
    } else {
        FIRST_UNTESTED_REDIS
    };
    if version::number() < untested {
        APPLY_STRING.set(super::create_string(APPLY.to_bytes()));
    }
}

/// Valid until the command returns. Position 0 is the command's name.
#[derive(Clone, Copy)]
pub(super) struct Argv {
    strings: *mut *mut RedisModuleString,
    len: usize,
}

impl Argv {
    /// For a timer or an event.
    pub const NONE: Self = Self {
        strings: ptr::null_mut(),
        len: 0,
    };

    /// # Safety
    /// These must be what the server passed to the running command.
    #[inline(always)]
    pub unsafe fn new(argv: *mut *mut RedisModuleString, argc: i32) -> Self {
        Self {
            strings: argv,
            len: argc as usize,
        }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn string(self, position: usize) -> *mut RedisModuleString {
        assert!(position < self.len);
        // SAFETY: the position is within the array.
        unsafe { *self.strings.add(position) }
    }

    #[inline(always)]
    pub fn bytes<'a>(self, position: usize) -> &'a [u8] {
        // SAFETY: a command's arguments live until it returns, and `Call` lends them for no longer.
        unsafe { string_bytes(self.string(position)) }
    }

    /// If the command reads `NAME key owner word ...`, replicates it as `LOCK.APPLY key owner record ...`
    /// and returns true. `RedisModule_Replicate` sends the same record, but spends an eighth of an
    /// acquire and release on looking the command up and copying its arguments.
    #[inline(always)]
    pub fn replicate_record(self, ctx: *mut RedisModuleCtx, owner: &[u8], record: &[u8]) -> bool {
        let apply = APPLY_STRING.get();
        if apply.is_null() || self.len < 4 || !ptr::eq(self.bytes(2), owner) {
            return false;
        }
        let record = super::create_string(record);
        // SAFETY: both positions are within the array. The server takes its own references to the
        // strings, and the client's are back before anything else can look.
        unsafe {
            let (name, word) = (
                self.strings.replace(apply),
                self.strings.add(3).replace(record),
            );
            api!(RedisModule_ReplicateVerbatim)(ctx);
            self.strings.write(name);
            self.strings.add(3).write(word);
            api!(RedisModule_FreeString)(ptr::null_mut(), record);
        }
        true
    }
}
