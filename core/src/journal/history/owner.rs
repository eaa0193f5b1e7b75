//! An owner in few bytes. The clients make each of a label and a UUID, and that would be most of a line.
//! The order of variants and fields is the stored format.

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use uuid::fmt::Hyphenated;
use xxhash_rust::xxh3::xxh3_64;

use crate::journal::frame::encode_onto;

#[derive(Serialize, Deserialize)]
pub(super) struct Owner<'a> {
    #[serde(with = "serde_bytes")]
    uuid: Option<[u8; 16]>,
    #[serde(borrow)]
    label: Label<'a>,
}

/// All of the owner but its UUID.
#[derive(Serialize, Deserialize)]
enum Label<'a> {
    Here(#[serde(with = "serde_bytes")] &'a [u8]),
    /// It starts this many bytes before the owner, and is this long.
    Earlier(usize, usize),
}

impl Owner<'_> {
    pub fn is_empty(&self) -> bool {
        matches!((self.uuid, &self.label), (None, Label::Here([])))
    }

    /// `earlier` is all of the chapter's lines that comes before it.
    pub fn to_bytes(&self, earlier: &[u8]) -> Vec<u8> {
        let label = match self.label {
            Label::Here(label) => Some(label),
            Label::Earlier(distance, len) => {
                (earlier.len().checked_sub(distance)).and_then(|start| earlier[start..].get(..len))
            }
        };
        let uuid = self.uuid.map(|it| Uuid::from_bytes(it).to_string());
        [
            label.unwrap_or_default(),
            uuid.unwrap_or_default().as_bytes(),
        ]
        .concat()
    }
}

/// Where in a chapter's lines some labels were last written, by their hashes.
pub(super) struct Labels([usize; 256]);

impl Labels {
    pub const NONE: Self = Self([0; _]);

    /// Ends a line with its owner, whose label is left out if the lines have it.
    #[inline]
    pub fn write(&mut self, lines: &mut Vec<u8>, owner: &[u8]) {
        let (label, uuid) = split(owner);
        let start = &mut self.0[usize::from(xxh3_64(label) as u8)];
        let is_known = lines.get(*start..).is_some_and(|it| it.starts_with(label));
        let stored = match is_known && !label.is_empty() {
            true => Label::Earlier(lines.len() - *start, label.len()),
            false => Label::Here(label),
        };
        encode_onto(
            lines,
            &Owner {
                uuid,
                label: stored,
            },
        );
        if !is_known {
            *start = lines.len() - label.len();
        }
    }
}

/// Only a UUID in the usual form is split off, so that the owner comes back as it was.
#[inline]
fn split(owner: &[u8]) -> (&[u8], Option<[u8; 16]>) {
    let split = owner.split_last_chunk::<{ Hyphenated::LENGTH }>();
    let split = split.and_then(|(label, text)| {
        let has_capital = text
            .iter()
            .fold(false, |has, it| has | it.is_ascii_uppercase());
        let uuid = Uuid::try_parse_ascii(text).ok().filter(|_| !has_capital)?;
        Some((label, Some(uuid.into_bytes())))
    });
    split.unwrap_or((owner, None))
}
