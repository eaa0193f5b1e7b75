//! What names nodes, groups and places in a journal.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::format::FormatError;

/// A random number that stands for a group, or for one node's time in a group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id(#[serde(with = "postcard::fixint::le")] pub u64);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// One primary's time in charge. No two primaries share one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Epoch {
    pub count: u64,
    pub primary: Id,
}

/// An epoch starts with a table, at 0, and each entry adds one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub epoch: Epoch,
    pub seq: u64,
}

/// How people know a node: its host and port, or its id in a Cluster. It can go into INFO and the log
/// as it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    const LONGEST: usize = 100;

    pub fn new(text: &str) -> Self {
        let plain = text.chars().filter(|&it| Self::allows(it));
        Self(plain.take(Self::LONGEST).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn allows(character: char) -> bool {
        character.is_ascii_alphanumeric() || "-_.:".contains(character)
    }
}

impl TryFrom<String> for Name {
    type Error = FormatError;

    fn try_from(text: String) -> Result<Self, FormatError> {
        let is_plain = text.len() <= Self::LONGEST && text.chars().all(Self::allows);
        is_plain.then_some(Self(text)).ok_or(FormatError::Malformed)
    }
}
