//! Which keys each owner holds or awaits through this client.
//!
//! Requests state the hold count instead of adding to it, so one place has to keep that count.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use event_listener::{Event, EventListener};

use crate::error::{Error, Result};
use crate::rules::commands::Subject;

type OwnerAndKey = (Vec<u8>, Vec<u8>);

/// `G` is a grant.
pub struct Claims<G> {
    entries: Mutex<HashMap<OwnerAndKey, Entry<G>>>,
    dropped: Event,
}

struct Entry<G> {
    subject: Arc<Subject>,
    stage: Stage<G>,
}

enum Stage<G> {
    Waiting,
    Held(Weak<G>),
    Leaving,
}

/// The sole right to speak for an owner on some keys, until this is dropped.
pub struct Claim<G> {
    claims: Arc<Claims<G>>,
    pub subject: Arc<Subject>,
}

pub enum Claimed<G> {
    New(Claim<G>),
    Held(Arc<G>),
    /// A release is under way, which could free a new grant. Ask again after this event.
    Leaving(EventListener),
}

impl<G> Claims<G> {
    pub fn new() -> Self {
        let (entries, dropped) = Default::default();
        Self { entries, dropped }
    }

    pub fn claim(self: &Arc<Self>, subject: &Arc<Subject>) -> Result<Claimed<G>> {
        let mut entries = self.entries();
        if let Some(entry) = names(subject).find_map(|name| entries.get(&name)) {
            let claimed = match &entry.stage {
                Stage::Leaving => Some(Claimed::Leaving(self.dropped.listen())),
                Stage::Held(grant) if entry.subject == *subject => {
                    grant.upgrade().map(Claimed::Held)
                }
                _ => None,
            };
            let problem = "this owner awaits one of the keys, or holds it in another lock";
            return claimed.ok_or_else(|| Error::Invalid(problem.to_owned()));
        }
        for name in names(subject) {
            let (subject, stage) = (Arc::clone(subject), Stage::Waiting);
            entries.insert(name, Entry { subject, stage });
        }
        let (claims, subject) = (Arc::clone(self), Arc::clone(subject));
        Ok(Claimed::New(Claim { claims, subject }))
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<OwnerAndKey, Entry<G>>> {
        self.entries.lock().expect("no claim panics")
    }
}

impl<G> Claim<G> {
    /// Makes the owner's later acquires re-enter `grant`.
    pub fn fulfil(&self, grant: &Weak<G>) {
        self.set_stage(|| Stage::Held(Weak::clone(grant)));
    }

    /// Makes the owner's later acquires wait until this is dropped.
    pub fn begin_leaving(&self) {
        self.set_stage(|| Stage::Leaving);
    }

    fn set_stage(&self, stage: impl Fn() -> Stage<G>) {
        let mut entries = self.claims.entries();
        for name in names(&self.subject) {
            entries
                .entry(name)
                .and_modify(|entry| entry.stage = stage());
        }
    }
}

impl<G> Drop for Claim<G> {
    fn drop(&mut self) {
        let mut entries = self.claims.entries();
        for name in names(&self.subject) {
            entries.remove(&name);
        }
        drop(entries);
        self.claims.dropped.notify(usize::MAX);
    }
}

fn names(subject: &Subject) -> impl Iterator<Item = OwnerAndKey> {
    (subject.keys.iter()).map(|key| (subject.owner.clone(), key.clone()))
}
