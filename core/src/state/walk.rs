//! What a walk over the whole keyspace is wanted for. The server keeps no list of the lock keys, and
//! does not say where RENAME or MOVE puts one.

use std::collections::BTreeSet;

use super::trust::Void;
use crate::journal::Entry;
use crate::name::KeyRef;
use crate::units::{Monotonic, Token};

#[derive(Default)]
pub(crate) struct Walk {
    /// `None` while no walk is wanted.
    pub due: Option<Monotonic>,
    pub has_begun: bool,
    /// Something has come up that this walk may already have passed.
    pub needs_another: bool,
    /// The locks so far, for a node that founds its group, and the number that it asked under.
    pub collected: Option<(u64, Entry)>,
    /// To be deleted.
    pub void: Option<Void>,
    /// The oldest tokens of locks that have left their keys, and may be at others.
    pub moved: BTreeSet<Token>,
    /// A lock that RESTORE gave no TTL may have moved before the engine could give it one.
    pub seeks_missing_ttls: bool,
}

impl Walk {
    pub fn want(&mut self) {
        self.needs_another |= self.has_begun;
        self.due.get_or_insert(Monotonic::AT_ONCE);
    }

    pub fn has_purpose(&self) -> bool {
        self.collected.is_some()
            || self.void.is_some()
            || !self.moved.is_empty()
            || self.seeks_missing_ttls
    }

    pub fn is_void(&self, name: KeyRef<'_>, oldest: Token) -> bool {
        (self.void.as_ref()).is_some_and(|it| it.contains(name, oldest))
            && !self.moved.contains(&oldest)
    }

    pub fn make_valid(&mut self, name: KeyRef<'_>) {
        if let Some(void) = &mut self.void {
            void.leave_out(name);
        }
    }

    /// Returns whether the lock at this key is one that has moved, and is to be journalled there.
    pub fn find_moved(&mut self, name: KeyRef<'_>, oldest: Token) -> bool {
        let has_moved = self.moved.remove(&oldest);
        if has_moved {
            self.make_valid(name);
        }
        has_moved
    }
}
