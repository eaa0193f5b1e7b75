//! One [`Change`], as replicas and the AOF receive it: a letter for the kind, then that kind's
//! fields. Times are absolute, so replay never needs a clock. Format 2's letters are in lower case.

use super::fields::{
    FormatError, MAX_GRANT_BYTES, Reader, Version, checked_owner, encode_grant, require,
};
use crate::change::Change;
use crate::lock::Holder;

const GRANT: u8 = b'G';
const UPDATE: u8 = b'U';
const DOWNGRADE: u8 = b'D';
const RELEASE: u8 = b'R';
const RELEASE_AFTER: u8 = b'M';
const BREAK: u8 = b'B';
const BREAK_TOKEN: u8 = b'T';
const BREAK_ALL: u8 = b'A';
const LAPSE: u8 = b'L';

pub struct Record {
    bytes: [u8; 1 + MAX_GRANT_BYTES],
    len: usize,
}

impl Record {
    #[inline]
    fn new(kind: u8, version: Version, fields: &[u8]) -> Self {
        let letter = match version {
            Version::One => kind,
            Version::Two => kind.to_ascii_lowercase(),
        };
        let mut record = Self {
            bytes: [letter; 1 + MAX_GRANT_BYTES],
            len: 1 + fields.len(),
        };
        record.bytes[1..record.len].copy_from_slice(fields);
        record
    }

    #[inline]
    fn of_holder(kind: u8, Holder { grant, .. }: &Holder<'_>) -> Self {
        let version = Version::of(grant);
        let len = 1 + version.grant_bytes();
        Self {
            len,
            ..Self::new(kind, version, &encode_grant(grant))
        }
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Each version travels in a command of its own. An older release skips a record that it cannot
    /// read, but stops at a command that it does not know.
    #[inline]
    pub fn version(&self) -> Version {
        version_of(self.bytes[0])
    }
}

#[inline]
fn version_of(letter: u8) -> Version {
    if letter.is_ascii_lowercase() {
        Version::Two
    } else {
        Version::One
    }
}

#[inline]
pub fn encode(change: &Change<'_>) -> Record {
    use Version::{One, Two};
    match change {
        Change::Grant(holder) => Record::of_holder(GRANT, holder),
        Change::Update(holder) => Record::of_holder(UPDATE, holder),
        Change::Downgrade(holder) => Record::of_holder(DOWNGRADE, holder),
        Change::Release { holds_left, .. } => Record::new(RELEASE, One, &holds_left.to_le_bytes()),
        Change::ReleaseAfter(holder) => Record::of_holder(RELEASE_AFTER, holder),
        Change::Break { .. } => Record::new(BREAK, One, &[]),
        Change::BreakToken(token) => Record::new(BREAK_TOKEN, Two, &token.0.to_le_bytes()),
        Change::BreakAll => Record::new(BREAK_ALL, One, &[]),
        Change::Lapse { through } => Record::new(LAPSE, One, &through.0.to_le_bytes()),
    }
}

pub fn decode<'a>(owner: &'a [u8], record: &[u8]) -> Result<Change<'a>, FormatError> {
    use Version::{One, Two};
    let mut reader = Reader(record);
    let [letter] = reader.array()?;
    let (owner, version) = (checked_owner(owner), version_of(letter));
    let mut holder = |is_remainder: Option<bool>| {
        let (owner, grant) = (owner?, reader.grant(version)?);
        require(Version::of(&grant) == version, FormatError::NeedlesslyNew)?;
        let is_right_kind = is_remainder.is_none_or(|it| it == grant.is_remainder());
        require(is_right_kind, FormatError::Holds).map(|()| Holder { owner, grant })
    };
    let change = match (letter.to_ascii_uppercase(), version) {
        (GRANT, _) => Change::Grant(holder(Some(false))?),
        (UPDATE, _) => Change::Update(holder(None)?),
        (DOWNGRADE, _) => Change::Downgrade(holder(Some(false))?),
        (RELEASE, One) => Change::Release {
            owner: owner?,
            holds_left: reader.holds(0)?,
        },
        (RELEASE_AFTER, Two) => Change::ReleaseAfter(holder(Some(true))?),
        (BREAK, One) => Change::Break { owner: owner? },
        (BREAK_TOKEN, Two) => Change::BreakToken(reader.token()?),
        (BREAK_ALL, One) => Change::BreakAll,
        (LAPSE, One) => Change::Lapse {
            through: reader.time()?,
        },
        _ => return Err(FormatError::Newer),
    };
    reader.end().map(|()| change)
}
