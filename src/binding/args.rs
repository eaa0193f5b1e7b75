//! The arguments of a command, or of the module's load.

use std::marker::PhantomData;

use redis_module::raw::RedisModuleString;

use super::context::Context;
use super::string::Str;
use super::version;

/// In a command, position 0 is its name.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    strings: *mut *mut RedisModuleString,
    len: usize,
    callback: PhantomData<Str<'a>>,
}

impl<'a> Args<'a> {
    /// # Safety
    /// These must be the running callback's, and the result must not outlive that callback.
    pub(super) unsafe fn new(argv: *mut *mut RedisModuleString, argc: i32) -> Self {
        Self {
            strings: argv,
            len: argc as usize,
            callback: PhantomData,
        }
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn get(self, position: usize) -> Str<'a> {
        assert!(position < self.len);
        // SAFETY: the position is within the array, whose strings outlive the callback.
        unsafe { Str::new(*self.strings.add(position)) }
    }

    /// Whether `replicate_with` works. It needs the array that a command is given to be the client's
    /// own, not a copy. That holds on every server tested, but the API does not promise it.
    pub fn can_replicate_with() -> bool {
        let first_untested = if version::is_valkey() {
            version::of(9, 2, 0)
        } else {
            version::of(8, 9, 0)
        };
        version::number() < first_untested
    }

    /// Replicates the running command under another name, and with one argument replaced. That saves
    /// the look-up and the copies that `Context::replicate` makes.
    pub fn replicate_with(
        self,
        context: Context<'_>,
        name: Str<'_>,
        position: usize,
        word: Str<'_>,
    ) {
        assert!(0 < position && position < self.len);
        // SAFETY: both positions are within the array. The server takes its own references to the
        // strings, and the client's are back before anything else can look.
        unsafe {
            let own_name = self.strings.replace(name.raw());
            let own_word = self.strings.add(position).replace(word.raw());
            context.replicate_verbatim();
            self.strings.write(own_name);
            self.strings.add(position).write(own_word);
        }
    }
}
