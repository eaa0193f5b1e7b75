//! One [`Change`], as `LOCK.APPLY key owner record` carries it: a byte for the kind, then
//! that kind's fields. Times are absolute, so replay never needs a clock.

use super::fields::{FormatError, GRANT_BYTES, Reader, checked_owner, encode_grant};
use crate::change::Change;
use crate::lock::Holder;

const GRANT: u8 = b'G';
const UPDATE: u8 = b'U';
const DOWNGRADE: u8 = b'D';
const RELEASE: u8 = b'R';
const BREAK: u8 = b'B';
const BREAK_ALL: u8 = b'A';
const LAPSE: u8 = b'L';

pub struct Record {
    bytes: [u8; 1 + GRANT_BYTES],
    len: usize,
}

impl Record {
    #[inline(always)]
    fn new(kind: u8, fields: &[u8]) -> Self {
        let mut record = Self {
            bytes: [kind; 1 + GRANT_BYTES],
            len: 1 + fields.len(),
        };
        record.bytes[1..record.len].copy_from_slice(fields);
        record
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[inline]
pub fn encode(change: &Change<'_>) -> Record {
    match change {
        Change::Grant(holder) => Record::new(GRANT, &encode_grant(&holder.grant)),
        Change::Update(holder) => Record::new(UPDATE, &encode_grant(&holder.grant)),
        Change::Downgrade(holder) => Record::new(DOWNGRADE, &encode_grant(&holder.grant)),
        Change::Release { holds_left, .. } => Record::new(RELEASE, &holds_left.to_le_bytes()),
        Change::Break { .. } => Record::new(BREAK, &[]),
        Change::BreakAll => Record::new(BREAK_ALL, &[]),
        Change::Lapse { through } => Record::new(LAPSE, &through.0.to_le_bytes()),
    }
}

pub fn decode<'a>(owner: &'a [u8], record: &[u8]) -> Result<Change<'a>, FormatError> {
    let mut reader = Reader(record);
    let [kind] = reader.array()?;
    let owner = checked_owner(owner);
    let mut holder = || {
        Ok(Holder {
            owner: owner?,
            grant: reader.grant()?,
        })
    };
    let change = match kind {
        GRANT => Change::Grant(holder()?),
        UPDATE => Change::Update(holder()?),
        DOWNGRADE => Change::Downgrade(holder()?),
        RELEASE => Change::Release {
            owner: owner?,
            holds_left: reader.holds(0)?,
        },
        BREAK => Change::Break { owner: owner? },
        BREAK_ALL => Change::BreakAll,
        LAPSE => Change::Lapse {
            through: reader.time()?,
        },
        _ => return Err(FormatError::Newer),
    };
    reader.end().map(|()| change)
}
