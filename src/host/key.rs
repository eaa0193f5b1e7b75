//! An open key as the engine sees it, and how a change to it is replicated.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::ptr;

use holdfast_core::format::{Version, record};
use holdfast_core::{Change, Key, KeyEvent, Lock, ReadKey, UnixMs};

use super::announcements::Announcements;
use crate::binding::{self, Args, DataType, OwnedStr, WriteKey};

pub const TYPE_NAME: &CStr = c"hold-fast";

pub static LOCK_TYPE: DataType<Lock> = DataType::unregistered();

/// The internal command that carries the records of a format, as `key owner record`.
pub const fn apply_command(format: Version) -> &'static CStr {
    match format {
        Version::One => c"lock.apply",
        Version::Two => c"lock.apply2",
    }
}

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
        self.key.edit(edit)
    }

    #[inline]
    fn create(&mut self, lock: Lock) {
        self.key.set(lock);
    }

    fn expire_at(&mut self, deadline: UnixMs) {
        self.key.expire_at(deadline.0);
    }

    fn expiry(&self) -> Option<UnixMs> {
        self.key.read().expiry().map(UnixMs)
    }

    #[inline]
    fn replicate(&mut self, change: &Change<'_>) {
        let (record, copy) = (record::encode(change), OnceCell::new());
        // Most commands have the owner after the key, which saves a copy.
        let typed = (self.command.filter(|it| it.len() > 2)).map(|it| it.get(2));
        let owner = (typed.filter(|it| ptr::eq(it.bytes(), change.owner())))
            .unwrap_or_else(|| copy.get_or_init(|| OwnedStr::new(change.owner())).as_str());
        let command = apply_command(record.version());
        (self.key.context()).replicate(command, [self.key.name(), owner], record.as_bytes());
    }

    fn replicate_command(&mut self, change: &Change<'_>) {
        if !self.command.is_some_and(Args::replicate) {
            self.replicate(change);
        }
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
