//! An open key as the engine sees it, and how a change to it is replicated.

use std::cell::LazyCell;
use std::ffi::CStr;
use std::ptr;

use holdfast_core::format::record;
use holdfast_core::{Change, Key, Lock, ReadKey, UnixMs};

use super::announcements::Announcements;
use crate::binding::{self, Args, DataType, MainThread, OwnedStr, WriteKey};

pub static LOCK_TYPE: DataType<Lock> = DataType::unregistered();

/// The internal command that carries records: `LOCK.APPLY key owner record`.
pub const APPLY: &CStr = c"lock.apply";

/// `None` on a server where a command cannot be replicated under another name.
static APPLY_STRING: MainThread<LazyCell<Option<OwnedStr>>> = MainThread(LazyCell::new(|| {
    Args::can_replicate_with().then(|| OwnedStr::new(APPLY.to_bytes()))
}));

pub struct PeekedKey<'a>(pub(super) binding::ReadKey<'a, Lock>);

impl ReadKey for PeekedKey<'_> {
    fn lock(&self) -> Option<&Lock> {
        self.0.value()
    }
}

pub struct OpenKey<'a> {
    pub(super) key: WriteKey<'a, Lock>,
    pub(super) db: i32,
    /// The running command, if this key is its first argument.
    pub(super) command: Option<Args<'a>>,
    pub(super) announcements: &'a Announcements,
}

impl ReadKey for OpenKey<'_> {
    fn lock(&self) -> Option<&Lock> {
        self.key.read().value()
    }
}

impl Key for OpenKey<'_> {
    fn lock_mut(&mut self) -> Option<&mut Lock> {
        self.key.value_mut()
    }

    #[inline]
    fn create(&mut self, lock: Lock) {
        self.key.set(&LOCK_TYPE, lock);
    }

    fn delete(&mut self) {
        self.key.delete();
    }

    fn expire_at(&mut self, deadline: UnixMs) {
        self.key.expire_at(deadline.0);
    }

    fn expiry(&self) -> Option<UnixMs> {
        self.key.expiry().map(UnixMs)
    }

    #[inline(always)]
    fn replicate(&mut self, change: &Change<'_>) {
        let record = record::encode(change);
        let (context, owner, record) = (self.key.context(), change.owner(), record.as_bytes());
        // A command that reads `NAME key owner word ...` needs only two words replaced. Building a new
        // one would cost an eighth of an acquire and release.
        if let (Some(command), Some(apply)) = (self.command, &**APPLY_STRING)
            && command.len() > 3
            && ptr::eq(command.get(2).bytes(), owner)
        {
            command.replicate_with(context, apply.as_str(), 3, OwnedStr::new(record).as_str());
        } else {
            context.replicate(APPLY, self.key.name(), [owner, record]);
        }
    }

    fn replicate_command(&mut self) {
        self.key.context().replicate_verbatim();
    }

    #[inline(always)]
    fn announce(&mut self, change: &Change<'_>) {
        self.key.signal_change();
        let (name, is_first_key) = (self.key.name(), self.command.is_some());
        self.announcements.add(change, self.db, name, is_first_key);
    }
}
