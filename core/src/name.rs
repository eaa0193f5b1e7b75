//! A key's name: a database and bytes.

use std::sync::Arc;

/// A name borrowed from a command's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyRef<'a> {
    pub db: i32,
    pub bytes: &'a [u8],
}

/// A name that outlives its command, and is cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyName {
    db: i32,
    bytes: Arc<[u8]>,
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
