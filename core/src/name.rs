//! A key's name: a database and bytes.

use std::hash::{Hash, Hasher};
use std::rc::Rc;

/// A name borrowed from a command's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyRef<'a> {
    pub db: i32,
    pub bytes: &'a [u8],
}

/// A name that outlives its command, and is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyName {
    db: i32,
    bytes: Rc<[u8]>,
}

impl KeyName {
    pub fn as_ref(&self) -> KeyRef<'_> {
        KeyRef {
            db: self.db,
            bytes: &self.bytes,
        }
    }
}

impl From<KeyRef<'_>> for KeyName {
    fn from(name: KeyRef<'_>) -> Self {
        Self {
            db: name.db,
            bytes: name.bytes.into(),
        }
    }
}

// These two let a map keyed by `KeyName` be searched with a `KeyRef`, without allocating.
impl Hash for KeyName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_ref().hash(state);
    }
}

impl hashbrown::Equivalent<KeyName> for KeyRef<'_> {
    fn equivalent(&self, name: &KeyName) -> bool {
        *self == name.as_ref()
    }
}
