//! Reading a journal's two files at a start, and judging what they hold.

use super::file::{End, File, HEADER_BYTES, LIVE, MAGIC, RETIRED, VERSION, Word};
use super::frame::{Frame, Head, Meta};
use super::history::Moment;
use crate::units::{ClockLead, UnixMs};

/// What the files are compared with. Both are hashes.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// Of the kernel's boot id. While that stays the same, nothing that was written is lost.
    pub boot: u64,
    /// Of the files' inodes and birth times.
    pub files: u64,
}

/// Why a journal does not open.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    #[error("it was written by a newer version of the module")]
    Newer,
    #[error("it is damaged: {0}")]
    Damaged(&'static str),
    #[error("it cannot be written: {0}")]
    Unwritable(String),
}

/// What the file that counts holds.
pub(super) struct Found {
    pub index: usize,
    pub generation: u64,
    pub end: End,
    pub meta: Meta,
    pub head: Option<Head>,
    pub table: Option<Moment>,
    pub table_bytes: usize,
    /// Whether it has all that was ever appended to it.
    pub is_whole: bool,
}

/// `None` if the node is new. It changes neither file.
pub(super) fn find(files: &[impl File; 2], machine: Machine) -> Result<Option<Found>, Unusable> {
    let files = files.each_ref().map(File::bytes);
    let states = [state_of(files[0])?, state_of(files[1])?];
    let mut live = Vec::from_iter((0..2).filter(|&index| states[index] == LIVE));
    live.sort_by_key(|&index| Word::Generation.get(files[index]));
    let Some(newest) = live.pop() else {
        return match states.contains(&RETIRED) {
            true => Err(Unusable::Damaged(
                "one of its two files is missing or blank",
            )),
            false => Ok(None),
        };
    };
    // A file goes live before it is synced, and the other is retired only afterwards.
    let may_be_torn = Word::Boot.get(files[newest]) != machine.boot && !states.contains(&RETIRED);
    let found = match read(files[newest], newest, machine) {
        Err(Unusable::Damaged(_)) if may_be_torn => match live.pop() {
            Some(older) => read(files[older], older, machine)?,
            None if Word::Generation.get(files[newest]) == 1 => return Ok(None),
            None => return Err(Unusable::Damaged("a checksum is wrong")),
        },
        found => found?,
    };
    Ok(Some(found))
}

fn state_of(bytes: &[u8]) -> Result<u64, Unusable> {
    let (magic, state) = (Word::Magic.get(bytes).to_le_bytes(), Word::State.get(bytes));
    match magic.strip_prefix(MAGIC) {
        _ if bytes.iter().take(MAGIC.len()).all(|&it| it == 0) && state == 0 => Ok(0),
        Some(&[version]) if version > VERSION => Err(Unusable::Newer),
        Some([VERSION]) if [0, LIVE, RETIRED].contains(&state) && bytes.len() >= HEADER_BYTES => {
            Ok(state)
        }
        _ => Err(Unusable::Damaged("a header is wrong")),
    }
}

/// The difference of two such clocks cannot overflow.
fn is_a_clock(lead: ClockLead) -> bool {
    lead.0.unsigned_abs() <= UnixMs::MAX.0 * 1000
}

fn read(bytes: &[u8], index: usize, machine: Machine) -> Result<Found, Unusable> {
    let generation = Word::Generation.get(bytes);
    let mut end = End::of_header(generation);
    let (mut meta, mut head, mut table, mut table_bytes) = (None, None::<Head>, None, 0);
    for body in end.read_on(&bytes[HEADER_BYTES..]) {
        match (postcard::from_bytes(body), &mut head) {
            (Ok(Frame::Meta(newer)), _) if newer.clock.is_none_or(is_a_clock) => {
                meta = Some(*newer)
            }
            (Ok(Frame::Table { head: first, locks }), None) => {
                table = Some(Moment::after(&first));
                (head, table_bytes) = (Some(*first), locks.len());
            }
            (Ok(entry @ (Frame::Records { .. } | Frame::Lists(_))), Some(head)) => {
                head.advance(&entry);
            }
            _ => return Err(Unusable::Damaged("a frame is malformed")),
        }
    }
    // A copy may have been made while the file was being written.
    let is_whole = Word::Boot.get(bytes) == machine.boot
        && meta.as_ref().is_none_or(|it| it.files == machine.files);
    let least = if is_whole {
        Word::Written
    } else {
        Word::Synced
    };
    let meta = meta.filter(|_| end.len as u64 >= least.get(bytes));
    Ok(Found {
        index,
        generation,
        end,
        meta: meta.ok_or(Unusable::Damaged("a checksum is wrong"))?,
        head,
        table,
        table_bytes,
        is_whole,
    })
}
