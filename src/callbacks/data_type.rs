//! How the server saves, loads and measures a lock, and the token floor that is saved with the locks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_core::format::{FormatError, record, snapshot};
use holdfast_core::{Change, KeyRef, Lock, Notice, Token, UnixUs};

use super::{removals, strays};
use crate::binding::{Context, LoadError, Reader, Registry, Str, TypeMethods, Writer, log, server};
use crate::host::{LOCK_TYPE, TYPE_NAME, apply_command, engine, incidents};
use crate::settings;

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

    fn load(context: Context<'_>, reader: &Reader, version: i32) -> Option<Lock> {
        let lock = read(context, version, "a lock", || {
            let bytes = reader.bytes().ok_or(FormatError::Truncated)?;
            let highest_allowed = if server::is_loading(context) {
                Token::MAX
            } else {
                Token::MAX_RESTORED
            };
            snapshot::decode(bytes.as_ref(), highest_allowed)
        })?;
        if server::decides(context)
            && let Some((db, key)) = reader.key()
        {
            let bytes = key.bytes();
            strays::note_restore(context);
            engine::notify(context, Notice::Arrived(KeyRef { db, bytes }.into()));
        }
        Some(lock)
    }

    fn save(writer: &Writer, lock: &Lock) {
        panic_if_asked();
        writer.bytes(&snapshot::encode(lock));
    }

    fn load_aux(context: Context<'_>, reader: &Reader, version: i32) -> Option<()> {
        read(context, version, "the token floor", || {
            let floor = Token(reader.number().ok_or(FormatError::Truncated)? & !MAJORITY_MARK);
            if floor > Token::MAX {
                return Err(FormatError::Token);
            }
            Ok(((), floor))
        })
    }

    fn save_aux(context: Context<'_>, writer: &Writer) {
        panic_if_asked();
        let mark = if settings::majority_mode() {
            MAJORITY_MARK
        } else {
            0
        };
        writer.number(engine::floor(context).0 | mark);
    }

    fn has_aux(context: Context<'_>) -> bool {
        engine::floor(context) > Token(0) || settings::majority_mode()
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

    fn unlinked(context: Context<'_>, db: i32, key: Str<'_>, lock: &Lock) {
        // The engine empties a lock before it deletes it, and needs no telling.
        let (Some(oldest), Some(last_deadline)) = (lock.oldest(), lock.last_deadline()) else {
            return;
        };
        let bytes = key.bytes();
        let (name, holders) = (KeyRef { db, bytes }, lock.active_count());
        if server::decides(context) {
            let now = UnixUs(server::unix_micros(context)).millis();
            removals::note_unlinked(context, name, lock, now);
            if let Some(first) = lock.active().next().filter(|_| last_deadline <= now) {
                incidents::log_lapse(context, name, first, holders);
            }
        }
        let notice = Notice::Unlinked {
            name: name.into(),
            holders,
            oldest: oldest.grant.token,
            last_deadline,
        };
        engine::notify(context, notice);
    }

    fn freed(lock: &Lock) {
        removals::note_freed(lock);
    }
}

/// Checks the version, decodes, and raises the floor to the highest token found; or logs why not.
fn read<T>(
    context: Context<'_>,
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
    engine::notify(context, Notice::TokenSeen(highest));
    Some(value)
}

fn panic_if_asked() {
    assert!(
        !(cfg!(debug_assertions) && PANIC_IN_SAVES.load(Relaxed)),
        "LOCK.PANIC was called"
    );
}
