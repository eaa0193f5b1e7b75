//! Whether the keyspace agrees with the journal, and whether writes can be confirmed.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::RandomState;
use hashbrown::HashSet;

use crate::group::{Shut, Standing};
use crate::journal::Table;
use crate::lock::Lock;
use crate::name::KeyRef;
use crate::units::{Monotonic, Token, UnixMs};

/// A table that is being written to the keyspace.
pub(crate) struct Copying {
    pub table: Arc<Table>,
    /// Of its next lock.
    pub offset: usize,
    pub due: Monotonic,
}

impl Copying {
    pub fn new(table: Arc<Table>) -> Self {
        let (offset, due) = (0, Monotonic::AT_ONCE);
        Self { table, offset, due }
    }
}

/// The locks that the keyspace had before a recovery, and that the adopted table lacks.
#[derive(Default)]
pub(crate) struct Void {
    /// Every later grant has a higher token.
    pub through: Token,
    /// The hashes of the other locks' names.
    except: HashSet<u64, RandomState>,
}

impl Void {
    /// Growing it later would move every entry in one turn.
    pub fn new(through: Token, exceptions: usize) -> Self {
        let except = HashSet::with_capacity_and_hasher(exceptions, RandomState::new());
        Self { through, except }
    }

    pub fn contains(&self, name: KeyRef<'_>, oldest: Token) -> bool {
        oldest <= self.through && !self.except.contains(&self.except.hasher().hash_one(name))
    }

    pub fn leave_out(&mut self, name: KeyRef<'_>) {
        if self.through > Token(0) {
            self.except.insert(self.except.hasher().hash_one(name));
        }
    }
}

pub(crate) struct Trust {
    pub standing: Standing,
    /// The adopted table, and what will be void once the keyspace has all of it.
    pub restoring: Option<(Copying, Void)>,
    /// Another group's locks, for the keys that are free.
    pub handed_over: Vec<Copying>,
    /// Adopted locks whose keys hold another type. Each is put back if its key comes free in time.
    pub hidden: BTreeMap<(i32, Vec<u8>), Lock>,
    /// The last deadline among those.
    pub hidden_until: UnixMs,
    /// An entry that was not confirmed in time, and has not been since.
    pub overdue: Option<u64>,
    pub grace_until: UnixMs,
    pub doubted_through: Token,
}

impl Trust {
    pub fn lost(why: Shut) -> Self {
        Self {
            standing: Standing::Lost(why),
            restoring: None,
            handed_over: Vec::new(),
            hidden: BTreeMap::new(),
            hidden_until: UnixMs(0),
            overdue: None,
            grace_until: UnixMs(0),
            doubted_through: Token(0),
        }
    }

    /// Whether the keyspace's locks are the journal's, so that they may be read and changed.
    #[inline]
    pub fn keyspace(&self) -> Result<(), &Shut> {
        match &self.standing {
            Standing::Lost(shut) => Err(shut),
            Standing::Leading { .. } if self.restoring.is_some() => Err(&Shut::Recovering),
            Standing::Leading { .. } => Ok(()),
        }
    }

    /// The same, for a request that can be put off.
    #[inline]
    pub fn readiness(&self) -> Result<(), &Shut> {
        match &self.standing {
            Standing::Leading {
                gate: Err(shut @ Shut::Young(_)),
                ..
            } => Err(shut),
            _ => self.keyspace(),
        }
    }

    /// Whether a grant, a re-entry or a renewal may be written.
    #[inline]
    pub fn gate(&self) -> Result<(), &Shut> {
        self.keyspace()?;
        match &self.standing {
            Standing::Leading {
                gate: Err(shut), ..
            } if !matches!(shut, Shut::Young(_)) => Err(shut),
            _ if self.overdue.is_some() => Err(&Shut::Unconfirmed),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn is_alone(&self) -> bool {
        matches!(self.standing, Standing::Leading { is_alone: true, .. })
    }

    pub fn next_due(&self) -> Option<Monotonic> {
        let restoring = self.restoring.as_ref().map(|(copying, _)| copying);
        restoring.or(self.handed_over.last()).map(|it| it.due)
    }
}
