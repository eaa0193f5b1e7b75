//! An open key as the engine sees it, and how a change to it is replicated.

use std::cell::LazyCell;
use std::ffi::CStr;
use std::ptr;

use holdfast_core::format::{Version, record};
use holdfast_core::{Change, Key, KeyEvent, Lock, ReadKey, UnixMs};

use super::announcements::Announcements;
use crate::binding::{self, Args, DataType, MainThread, OwnedStr, WriteKey};

pub static LOCK_TYPE: DataType<Lock> = DataType::unregistered();

/// The internal command that carries the records of a format, as `key owner record`.
pub const fn apply_command(format: Version) -> &'static CStr {
    match format {
        Version::One => c"lock.apply",
        Version::Two => c"lock.apply2",
    }
}

/// `None` on a server where a command cannot be replicated under another name.
static APPLY_STRINGS: MainThread<LazyCell<Option<[OwnedStr; 2]>>> =
    MainThread(LazyCell::new(|| {
        let name = |format| OwnedStr::new(apply_command(format).to_bytes());
        Args::can_replicate_with().then(|| [Version::One, Version::Two].map(name))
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

impl Drop for OpenKey<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.lock().is_some_and(Lock::is_empty) {
            self.key.delete();
        }
    }
}

impl ReadKey for OpenKey<'_> {
    fn lock(&self) -> Option<&Lock> {
        self.key.read().value()
    }
}

impl Key for OpenKey<'_> {
    #[inline]
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Lock) -> T) -> Option<T> {
        self.key.edit(&LOCK_TYPE, edit)
    }

    #[inline]
    fn create(&mut self, lock: Lock) {
        self.key.set(&LOCK_TYPE, lock);
    }

    fn expire_at(&mut self, deadline: UnixMs) {
        self.key.expire_at(deadline.0);
    }

    fn expiry(&self) -> Option<UnixMs> {
        self.key.expiry().map(UnixMs)
    }

    #[inline]
    fn replicate(&mut self, change: &Change<'_>) {
        let record = record::encode(change);
        let format = record.version();
        let (context, owner, record) = (self.key.context(), change.owner(), record.as_bytes());
        // A command that reads `NAME key owner word ...` needs only two words replaced. Building a new
        // one would cost an eighth of an acquire and release.
        if let (Some(command), Some(names)) = (self.command, &**APPLY_STRINGS)
            && command.len() > 3
            && ptr::eq(command.get(2).bytes(), owner)
        {
            let apply = names[format as usize].as_str();
            command.replicate_with(context, apply, 3, OwnedStr::new(record).as_str());
        } else {
            context.replicate(apply_command(format), self.key.name(), [owner, record]);
        }
    }

    fn replicate_command(&mut self) {
        self.key.context().replicate_verbatim();
    }

    #[inline(always)]
    fn announce(&mut self, event: Option<KeyEvent>) {
        self.key.signal_change();
        if let Some(event) = event {
            let (name, is_first_key) = (self.key.name(), self.command.is_some());
            self.announcements.add(event, self.db, name, is_first_key);
        }
    }
}
