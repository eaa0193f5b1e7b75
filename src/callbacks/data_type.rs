//! How the server saves, loads and measures a lock, and the token floor that is saved with the locks.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_core::format::{FormatError, record, snapshot};
use holdfast_core::{Change, KeyRef, Lock, Notice, Token, UnixUs};

use crate::binding::{Flags, LoadError, Reader, Registry, Str, TypeMethods, Writer, log, server};
use crate::host::{LOCK_TYPE, apply_command, engine, incidents};
use crate::settings;

pub const TYPE_NAME: &CStr = c"hold-fast";

/// Added to the saved floor in majority mode. A release without the mode then refuses the data, and so
/// cannot become a replica, where it would seem to vouch by rejecting LOCK.VOUCH at once.
const MAJORITY_MARK: u64 = 1 << 63;

/// Set by LOCK.PANIC, which only debug builds have.
pub static PANIC_IN_SAVES: AtomicBool = AtomicBool::new(false);

pub fn register(registry: &Registry<'_>) -> Result<(), LoadError> {
    let saves_floor = settings::save_token_floor();
    registry.data_type::<Methods>(&LOCK_TYPE, TYPE_NAME, snapshot::VERSION, saves_floor)
}

/// Loading touches nothing outside the keys but the floor, which is always safe to raise.
struct Methods;

impl TypeMethods for Methods {
    type Value = Lock;

    fn load(reader: &Reader, version: i32) -> Option<Lock> {
        let lock = read(version, "a lock", || {
            let bytes = reader.bytes().ok_or(FormatError::Truncated)?;
            let highest_allowed = if server::is_loading() {
                Token::MAX
            } else {
                Token::MAX_RESTORED
            };
            snapshot::decode(bytes.as_ref(), highest_allowed)
        })?;
        if !server::is_loading()
            && !server::flags().contains(Flags::SLAVE)
            && let Some((db, key)) = reader.key()
        {
            let bytes = key.bytes();
            engine::notify(Notice::Restored(KeyRef { db, bytes }.into()));
        }
        Some(lock)
    }

    fn save(writer: &Writer, lock: &Lock) {
        panic_if_asked();
        writer.bytes(&snapshot::encode(lock));
    }

    fn load_aux(reader: &Reader, version: i32) -> Option<()> {
        read(version, "the token floor", || {
            let floor = Token(reader.number().ok_or(FormatError::Truncated)? & !MAJORITY_MARK);
            if floor > Token::MAX {
                return Err(FormatError::Token);
            }
            Ok(((), floor))
        })
    }

    fn save_aux(writer: &Writer) {
        panic_if_asked();
        let mark = if settings::majority_mode() {
            MAJORITY_MARK
        } else {
            0
        };
        writer.number(engine::floor().0 | mark);
    }

    fn has_aux() -> bool {
        engine::floor() > Token(0) || settings::majority_mode()
    }

    fn rewrite(writer: &Writer, key: Str<'_>, lock: &Lock) {
        panic_if_asked();
        for holder in lock.holders() {
            let record = record::encode(&Change::Update(holder));
            let command = apply_command(record.version());
            writer.command(command, key, [holder.owner, record.as_bytes()]);
        }
    }

    fn digest(lock: &Lock) -> Vec<u8> {
        snapshot::encode(lock)
    }

    fn memory_usage(lock: &Lock) -> usize {
        lock.memory_bytes()
    }

    fn free_effort(lock: &Lock) -> usize {
        lock.len()
    }

    fn unlinked(db: i32, key: Str<'_>, lock: &Lock) {
        // The engine empties a lock before it deletes it, and needs no telling.
        if let Some(last_deadline) = lock.last_deadline() {
            let bytes = key.bytes();
            let (name, holders) = (KeyRef { db, bytes }, lock.active_count());
            if last_deadline <= UnixUs(server::unix_micros()).millis()
                && !server::flags().intersects(Flags::SLAVE | Flags::LOADING)
                && let Some(first) = lock.active().next()
            {
                incidents::log_lapse(name, first, holders);
            }
            engine::notify(Notice::Unlinked {
                name: name.into(),
                holders,
                last_deadline,
            });
        }
    }
}

/// Checks the version, decodes, and raises the floor to the highest token found; or logs why not.
fn read<T>(
    version: i32,
    what: &str,
    decode: impl FnOnce() -> Result<(T, Token), FormatError>,
) -> Option<T> {
    let decoded = if version == snapshot::VERSION {
        decode()
    } else {
        Err(FormatError::Newer)
    };
    let (value, highest) = decoded
        .inspect_err(|why| log::warning(&format!("Cannot load {what}: {why}")))
        .ok()?;
    engine::notify(Notice::TokenSeen(highest));
    Some(value)
}

fn panic_if_asked() {
    assert!(
        !(cfg!(debug_assertions) && PANIC_IN_SAVES.load(Relaxed)),
        "LOCK.PANIC was called"
    );
}
