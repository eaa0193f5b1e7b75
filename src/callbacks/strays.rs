//! Finding a restored lock that was moved before the engine could give its key a TTL.
//!
//! The server does not say where RENAME or MOVE puts a value. So once a lock has been restored, a move
//! starts one slow walk over all the databases.

use std::cell::Cell;

use holdfast_core::{KeyRef, Lock, Notice, UnixMs};

use crate::binding::{Context, MainThread, OwnedStr, ReadKey, Timer, server};
use crate::host::{LOCK_TYPE, engine, scan};

const KEYS_PER_STEP: u64 = 500;
const REST_MS: u64 = 10;

struct Search {
    has_restored: Cell<bool>,
    /// A move can take a lock to where a walk has already been, and so needs another.
    is_wanted: Cell<bool>,
    /// The walk's database and cursor.
    position: Cell<Option<(i32, u64)>>,
}

static SEARCH: MainThread<Search> = MainThread::new(Search {
    has_restored: Cell::new(false),
    is_wanted: Cell::new(false),
    position: Cell::new(None),
});

static STEP: Timer = Timer::new(step);

pub(super) fn note_restore(context: Context<'_>) {
    SEARCH.get(context).has_restored.set(true);
}

pub(super) fn note_move(context: Context<'_>) {
    let search = SEARCH.get(context);
    if search.has_restored.get() {
        search.is_wanted.set(true);
        STEP.start_if_idle(context);
    }
}

fn step(context: Context<'_>) {
    let search = SEARCH.get(context);
    let (db, cursor) = search.position.take().unwrap_or_else(|| {
        search.is_wanted.set(false);
        (0, 0)
    });
    if server::decides(context) && context.select(db) {
        let (cursor, keys) =
            scan::next_page(context, cursor, b"*", KEYS_PER_STEP).unwrap_or_default();
        for bytes in keys.iter().filter(|key| outlives_its_holders(context, key)) {
            engine::notify(context, Notice::LacksExpiry(KeyRef { db, bytes }.into()));
        }
        let db = if cursor == 0 { db + 1 } else { db };
        search.position.set(Some((db, cursor)));
    }
    if search.position.get().is_some() || search.is_wanted.get() {
        STEP.start(context, REST_MS);
    }
}

fn outlives_its_holders(context: Context<'_>, key: &[u8]) -> bool {
    let key = ReadKey::open(context, OwnedStr::new(key).as_str(), &LOCK_TYPE);
    let last_deadline = key.value().and_then(Lock::last_deadline);
    last_deadline.is_some_and(|last| key.expiry().is_none_or(|expiry| UnixMs(expiry) > last))
}
