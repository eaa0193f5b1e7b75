//! Where the engine's walk over the keyspace has got to.

use std::cell::RefCell;

use holdfast_core::{KeyRef, Lock, UnixMs};

use super::key::LOCK_TYPE;
use crate::binding::{Context, Cursor, MainThread};

/// A database, and a place in it.
static POSITION: MainThread<RefCell<Option<(i32, Cursor)>>> = MainThread::new(RefCell::new(None));

/// Returns true after the last database.
pub(super) fn go_on(
    context: Context<'_>,
    restarts: bool,
    steps: usize,
    mut visit: impl FnMut(KeyRef<'_>, &Lock, Option<UnixMs>),
) -> bool {
    let mut position = POSITION.get(context).borrow_mut();
    position.take_if(|_| restarts);
    let (db, cursor) = position.get_or_insert_default();
    for _ in 0..steps {
        if !context.select(*db) {
            return true;
        }
        let mut visit = |bytes: &[u8], lock: &Lock, expiry: Option<u64>| {
            visit(KeyRef { db: *db, bytes }, lock, expiry.map(UnixMs));
        };
        if !cursor.step(context, &LOCK_TYPE, &mut visit) {
            (*db, *cursor) = (*db + 1, Cursor::default());
        }
    }
    false
}
