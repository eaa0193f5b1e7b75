//! Which keys each owner holds or awaits through this client.
//!
//! Requests state the hold count instead of adding to it, so one place has to keep that count.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use crate::grant::Grant;
use crate::{Error, Result};

type OwnerAndKey = (Vec<u8>, Vec<u8>);
type Outcome = Arc<OnceLock<Weak<Grant>>>;

#[derive(Default)]
pub(crate) struct Claims(Mutex<HashMap<OwnerAndKey, Outcome>>);

/// The sole right to speak for an owner on some keys, until this is dropped.
pub(crate) struct Claim {
    claims: Arc<Claims>,
    pub owner: Vec<u8>,
    keys: Vec<Vec<u8>>,
    outcome: Outcome,
}

pub(crate) enum Claimed {
    New(Claim),
    Held(Arc<Grant>),
}

impl Claims {
    pub fn claim(self: &Arc<Self>, owner: Vec<u8>, keys: &[Vec<u8>]) -> Result<Claimed> {
        let mut entries = self.entries();
        let names = || keys.iter().map(|key| (owner.clone(), key.clone()));
        if let Some(outcome) = names().find_map(|name| entries.get(&name).cloned()) {
            drop(entries);
            let grant = outcome.get().and_then(Weak::upgrade);
            let grant = grant.filter(|grant| grant.lock.keys == keys);
            return grant.map(Claimed::Held).ok_or_else(|| {
                let problem = "this owner awaits one of the keys, or holds it in another lock";
                Error::Invalid(problem.to_owned())
            });
        }
        let outcome = Outcome::default();
        entries.extend(names().map(|name| (name, Arc::clone(&outcome))));
        Ok(Claimed::New(Claim {
            claims: Arc::clone(self),
            owner,
            keys: keys.to_vec(),
            outcome,
        }))
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<OwnerAndKey, Outcome>> {
        self.0.lock().expect("no claim panics")
    }
}

impl Claim {
    /// Makes the owner's later acquires re-enter `grant`.
    pub fn fulfil(&self, grant: &Arc<Grant>) {
        self.outcome.get_or_init(|| Arc::downgrade(grant));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut entries = self.claims.entries();
        for key in self.keys.drain(..) {
            entries.remove(&(self.owner.clone(), key));
        }
    }
}
