//! Counting and logging the held locks that other commands destroy.
//!
//! The server reports the unlinking of a key alike for DEL, SET, an expiry, RENAME and MOVE, and not at
//! all for a flush. What tells them apart is whether it then frees the value, perhaps on another thread.

use std::collections::BTreeMap;
use std::mem;
use std::sync::{Mutex, MutexGuard, PoisonError};

use holdfast_core::{KeyName, KeyRef, Lock, Millis, Monotonic, Notice, Token, UnixMs};

use crate::binding::{Context, Flags, OwnedStr, Refusal, Timer, server};
use crate::clock::{monotonic_clock, wall_clock};
use crate::host::{PROBE, engine, incidents};

const RETRY_MS: u64 = 100;

/// Redis lets an I/O thread free what SET has replaced, and does not say when that is done.
const TIME_TO_FREE: Millis = Millis(1000);

/// A value's address and its oldest token. A copy shares the token, and a later value the address.
type Identity = (usize, Token);

/// The owner and the token are those of the oldest of its live grants.
struct Removal {
    name: KeyName,
    owner: Vec<u8>,
    token: Token,
    grants: usize,
    unlinked_at: UnixMs,
}

impl Removal {
    fn into_survival(self, oldest: Token) -> Notice {
        Notice::Survived(self.name, oldest, self.unlinked_at)
    }
}

struct Removals {
    /// When each was unlinked. One whose grants have all lapsed has no `Removal`.
    unlinked: BTreeMap<Identity, (Monotonic, Option<Removal>)>,
    /// Each with its oldest token.
    freed: Vec<(Token, Removal)>,
    /// The time of the last flush, until all its values have been freed.
    flushed_at: Option<UnixMs>,
    flushed_grants: usize,
}

static REPORT: Timer = Timer::new(report);

fn removals() -> MutexGuard<'static, Removals> {
    static REMOVALS: Mutex<Removals> = Mutex::new(Removals {
        unlinked: BTreeMap::new(),
        freed: Vec::new(),
        flushed_at: None,
        flushed_grants: 0,
    });
    REMOVALS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
fn identify(lock: &Lock) -> Option<Identity> {
    let address = holdfast_thin::address(lock).addr().get();
    Some((address, lock.oldest()?.grant.token))
}

pub(super) fn note_unlinked(context: Context<'_>, name: KeyRef<'_>, lock: &Lock, now: UnixMs) {
    let live = lock.holders().find(|it| it.grant.deadline > now);
    let removal = live.map(|holder| Removal {
        name: name.into(),
        owner: holder.owner.into(),
        token: holder.grant.token,
        grants: lock.live_count(now),
        unlinked_at: now,
    });
    if let Some(identity) = identify(lock) {
        let earlier = (removals().unlinked).insert(identity, (monotonic_clock(), removal));
        // It has come from another key just now.
        if let Some((_, Some(earlier))) = earlier {
            engine::notify(context, earlier.into_survival(identity.1));
        }
        REPORT.run_within(context, 0);
    }
}

pub(super) fn note_flush(context: Context<'_>) {
    // If the flush frees one of these, it is no longer at the key that it was unlinked from.
    give_up_as_moved(context, Millis(0));
    if server::decides(context) {
        removals().flushed_at = Some(wall_clock(context).millis());
        REPORT.run_within(context, 0);
    }
}

/// A flush that only makes room for a load destroys nothing.
pub(super) fn cancel_flush() {
    let mut removals = removals();
    (removals.flushed_at, removals.flushed_grants) = (None, 0);
}

/// On any thread.
#[inline]
pub(super) fn note_freed(lock: &Lock) {
    let Some(identity) = identify(lock) else {
        return;
    };
    let mut removals = removals();
    if let Some((_, removal)) = removals.unlinked.remove(&identity) {
        removals
            .freed
            .extend(removal.map(|removal| (identity.1, removal)));
    } else if let Some(flushed_at) = removals.flushed_at {
        removals.flushed_grants += lock.live_count(flushed_at);
    }
}

fn report(context: Context<'_>) {
    let is_cluster_node = server::flags(context).contains(Flags::CLUSTER);
    if is_cluster_node && !server::may_replicate(context) {
        return REPORT.run_within(context, RETRY_MS);
    }
    report_flush_and_moves(context);
    let freed = mem::take(&mut removals().freed);
    for (oldest, removal) in freed {
        engine::notify(context, Notice::Freed(oldest));
        let (name, grants) = (removal.name.as_ref(), removal.grants);
        if is_cluster_node && has_left_with_its_slot(context, name) {
            engine::notify(context, removal.into_survival(oldest));
        } else {
            incidents::log_destroyed(context, name, &removal.owner, removal.token, grants);
            engine::notify(context, Notice::Destroyed(grants));
        }
    }
}

/// Both are known only once the server has freed all that it is going to.
fn report_flush_and_moves(context: Context<'_>) {
    let is_open = || {
        let removals = removals();
        removals.flushed_at.is_some() || !removals.unlinked.is_empty()
    };
    if is_open() && context.info_number(c"memory", c"lazyfree_pending_objects") == 0 {
        give_up_as_moved(context, TIME_TO_FREE);
        let grants = removals().flushed_grants;
        cancel_flush();
        if grants > 0 {
            incidents::log_flushed(context, grants);
            engine::notify(context, Notice::Destroyed(grants));
        }
    }
    if is_open() {
        REPORT.run_within(context, RETRY_MS);
    }
}

/// Stops waiting for the values that were unlinked at least this long ago.
fn give_up_as_moved(context: Context<'_>, age: Millis) {
    let now = monotonic_clock();
    let is_old = |_: &_, (since, _): &mut (Monotonic, _)| *since + age <= now;
    let moved = Vec::from_iter(removals().unlinked.extract_if(.., is_old));
    if !moved.is_empty() {
        engine::notify(context, Notice::Moved);
    }
    for ((_, oldest), (_, removal)) in moved {
        if let Some(removal) = removal {
            engine::notify(context, removal.into_survival(oldest));
        }
    }
}

/// A node that gives its last slot away becomes a replica.
fn has_left_with_its_slot(context: Context<'_>, name: KeyRef<'_>) -> bool {
    context.select(name.db);
    let probe = || PROBE.call(context, &[OwnedStr::new(name.bytes).as_str()]);
    !server::decides(context) || matches!(probe(), Err(Refusal::OtherNode))
}
