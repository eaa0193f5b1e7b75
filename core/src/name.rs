//! A key's name: a database and bytes.

use std::sync::Arc;

use crc::{CRC_16_XMODEM, Crc};
use memchr::memchr;
use serde::{Deserialize, Serialize};

/// A name borrowed from a command's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyRef<'a> {
    pub db: i32,
    #[serde(with = "serde_bytes")]
    pub bytes: &'a [u8],
}

impl KeyRef<'_> {
    /// As the cluster specification defines it. The module API has it only from version 7.4.
    pub fn slot(self) -> u16 {
        static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
        let after_brace = memchr(b'{', self.bytes).map(|start| &self.bytes[start + 1..]);
        let tag = after_brace.and_then(|rest| Some(&rest[..memchr(b'}', rest)?]));
        CRC.checksum(tag.filter(|tag| !tag.is_empty()).unwrap_or(self.bytes)) % 16_384
    }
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
