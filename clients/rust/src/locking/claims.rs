//! Which keys each named owner holds or awaits through this client.
//!
//! The server sees only one hold of an owner, so all its acquires must share one count.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, Weak};

use super::terms::Terms;
use crate::error::{Error, Result};

type OwnerAndKey = (Vec<u8>, Vec<u8>);

/// `G` is a grant.
pub struct Claims<G>(Mutex<HashMap<OwnerAndKey, Arc<Entry<G>>>>);

struct Entry<G> {
    keys: Vec<Vec<u8>>,
    grant: OnceLock<Weak<G>>,
}

/// The sole right to speak for an owner on some keys, until this is dropped.
pub struct Claim<G> {
    claims: Arc<Claims<G>>,
    owner: Vec<u8>,
    entry: Arc<Entry<G>>,
}

pub enum Claimed<G> {
    New(Claim<G>),
    /// By another acquire, which may have a grant.
    Taken(Option<Arc<G>>),
}

impl<G> Claims<G> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    pub fn claim(
        self: &Arc<Self>,
        terms: &Terms,
        is_held: impl Fn(&G) -> bool,
    ) -> Result<Claimed<G>> {
        let names = || {
            terms
                .keys
                .iter()
                .map(|key| (terms.owner.clone(), key.clone()))
        };
        let mut entries = self.entries();
        let Some(other) = names().find_map(|name| entries.get(&name).cloned()) else {
            let entry = Arc::new(Entry {
                keys: terms.keys.clone(),
                grant: OnceLock::new(),
            });
            entries.extend(names().map(|name| (name, Arc::clone(&entry))));
            let (claims, owner) = (Arc::clone(self), terms.owner.clone());
            return Ok(Claimed::New(Claim {
                claims,
                owner,
                entry,
            }));
        };
        drop(entries);
        let grant = other
            .grant
            .get()
            .and_then(Weak::upgrade)
            .filter(|it| is_held(it));
        if grant.is_some() && other.keys != terms.keys {
            return Err(Error::invalid(
                "this owner holds one of the keys in another lock",
            ));
        }
        Ok(Claimed::Taken(grant))
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<OwnerAndKey, Arc<Entry<G>>>> {
        self.0.lock().expect("no claim panics")
    }
}

impl<G> Claim<G> {
    /// Makes the owner's later acquires re-enter `grant`.
    pub fn fulfil(&self, grant: &Arc<G>) {
        self.entry.grant.get_or_init(|| Arc::downgrade(grant));
    }
}

impl<G> Drop for Claim<G> {
    fn drop(&mut self) {
        let mut entries = self.claims.entries();
        for key in &self.entry.keys {
            entries.remove(&(self.owner.clone(), key.clone()));
        }
    }
}
