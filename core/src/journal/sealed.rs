//! A value that travels or is stored on its own: the version, the value, and a checksum of both.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::frame::encode_onto;
use crate::format::FormatError;

const VERSION: u8 = 1;

pub(crate) fn seal(value: &impl Serialize) -> Vec<u8> {
    seal_large(value, 0)
}

/// For a value that is little more than this many bytes, which are then copied only once.
pub(super) fn seal_large(value: &impl Serialize, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len + 512);
    bytes.push(VERSION);
    encode_onto(&mut bytes, value);
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

pub(crate) fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, FormatError> {
    let (covered, checksum) = bytes.split_last_chunk().ok_or(FormatError::Truncated)?;
    match covered {
        _ if xxh3_64(covered).to_le_bytes() != *checksum => Err(FormatError::Checksum),
        [VERSION, body @ ..] => postcard::from_bytes(body).or(Err(FormatError::Malformed)),
        _ => Err(FormatError::Newer),
    }
}
