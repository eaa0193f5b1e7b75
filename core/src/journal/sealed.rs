//! A value that travels or is stored on its own: the version, the value, and a checksum of both.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::frame::encode_onto;
use crate::format::FormatError;

/// Of the messages between nodes.
const VERSION: u8 = 1;

pub(crate) fn seal(message: &impl Serialize) -> Vec<u8> {
    seal_as(VERSION, message, 0)
}

pub(crate) fn unseal<T: DeserializeOwned>(message: &[u8]) -> Result<T, FormatError> {
    unseal_as(VERSION, message)
}

/// If the value is little more than `len` bytes, they are copied only once.
pub(super) fn seal_as(version: u8, value: &impl Serialize, len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len + 512);
    bytes.push(version);
    encode_onto(&mut bytes, value);
    bytes.extend(xxh3_64(&bytes).to_le_bytes());
    bytes
}

pub(super) fn unseal_as<T: DeserializeOwned>(version: u8, bytes: &[u8]) -> Result<T, FormatError> {
    let (covered, checksum) = bytes.split_last_chunk().ok_or(FormatError::Truncated)?;
    if xxh3_64(covered).to_le_bytes() != *checksum {
        return Err(FormatError::Checksum);
    }
    let body = covered.strip_prefix(&[version]).ok_or(FormatError::Newer)?;
    postcard::from_bytes(body).or(Err(FormatError::Malformed))
}
