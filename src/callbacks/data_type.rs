//! How the server saves, loads and measures a lock, and the token floor that is saved with the locks.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_core::format::{FormatError, record, snapshot};
use holdfast_core::{Change, KeyRef, Lock, Notice, Token};

use super::{removals, role};
use crate::binding::{Context, LoadError, Reader, Registry, Str, TypeMethods, Writer, log, server};
use crate::clock::wall_clock;
use crate::host::{LOCK_TYPE, TYPE_NAME, apply_command, engine, incidents};
use crate::settings;

/// Version 0.2.0 added this to the saved floor in its majority mode.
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
        let (lock, highest) = read(version, "a lock", || {
            let bytes = reader.bytes().ok_or(FormatError::Truncated)?;
            let highest_allowed = if server::is_loading(context) {
                Token::MAX
            } else {
                Token::MAX_RESTORED
            };
            snapshot::decode(bytes.as_ref(), highest_allowed)
        })?;
        match reader.key().filter(|_| server::decides(context)) {
            Some((db, key)) => admit(
                context,
                KeyRef {
                    db,
                    bytes: key.bytes(),
                },
                &lock,
            )?,
            None => engine::with(context, |engine| engine.raise_floor(highest)),
        }
        role::note_lock_applied(context);
        Some(lock)
    }

    fn save(writer: &Writer, lock: &Lock) {
        panic_if_asked();
        writer.bytes(&snapshot::encode(lock));
    }

    fn load_aux(context: Context<'_>, reader: &Reader, version: i32) -> Option<()> {
        let floor = read(version, "the token floor", || {
            let floor = reader.number().ok_or(FormatError::Truncated)? & !MAJORITY_MARK;
            Token::try_from(floor).or(Err(FormatError::Token))
        })?;
        engine::with(context, |engine| engine.raise_floor(floor));
        Some(())
    }

    fn save_aux(context: Context<'_>, writer: &Writer) {
        panic_if_asked();
        writer.number(engine::floor(context).0);
    }

    fn has_aux(context: Context<'_>) -> bool {
        engine::floor(context) > Token(0)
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
            let now = wall_clock(context).millis();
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

/// Checks the version and decodes, or logs why not.
fn read<T>(version: i32, what: &str, decode: impl FnOnce() -> Result<T, FormatError>) -> Option<T> {
    let decoded = if version == snapshot::VERSION {
        decode()
    } else {
        Err(FormatError::Newer)
    };
    decoded
        .inspect_err(|why| log::warning(&format!("Cannot load {what}: {why}")))
        .ok()
}

/// For RESTORE, whose own error can only say that the payload is bad.
fn admit(context: Context<'_>, name: KeyRef<'_>, lock: &Lock) -> Option<()> {
    let admitted = engine::turn(context, |turn| turn.admit_restored(name, lock));
    admitted
        .inspect_err(|why| log::warning(&format!("Cannot restore a lock: {why}")))
        .ok()
}

fn panic_if_asked() {
    assert!(
        !(cfg!(debug_assertions) && PANIC_IN_SAVES.load(Relaxed)),
        "LOCK.PANIC was called"
    );
}
