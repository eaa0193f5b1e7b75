//! What the engine keeps about a key that needs more than its TTL: one with waiters, ephemeral
//! grants or several holders. An uncontended lock has no entry.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::RandomState;

use hashbrown::HashMap;

use super::{Arrival, Owner};
use crate::{ClientId, KeyName, KeyRef, Millis, Monotonic, Token, UnixMs};

pub(super) struct Watch {
    pub name: KeyName,
    /// The places that have a request waiting, in order of arrival.
    pub queue: BTreeSet<Arrival>,
    /// Each owner's place, whether it is in the queue or only kept.
    pub places: BTreeMap<Owner, Arrival>,
    pub bindings: BTreeMap<Token, Binding>,
    /// What closed connections did to grants, until the key can be written.
    pub cuts: BTreeMap<Token, Cut>,
    /// New grants that no client knows of yet, and that can therefore still be undone.
    pub undelivered: BTreeSet<Token>,
    /// Waits for other keys that will re-enter a grant of this one.
    pub dependents: BTreeSet<(Token, ClientId)>,
    /// The key's TTL announces only the last holder's lapse, so the others need an alarm.
    pub crowded: bool,
    pub alarm: Option<Monotonic>,
    pub recheck: Option<Monotonic>,
}

#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub client: ClientId,
    pub linger: Millis,
}

/// The smaller cut is the deeper one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cut {
    Undo,
    Deadline(UnixMs),
}

impl Watch {
    fn new(name: KeyName) -> Self {
        Self {
            name,
            queue: BTreeSet::new(),
            places: BTreeMap::new(),
            bindings: BTreeMap::new(),
            cuts: BTreeMap::new(),
            undelivered: BTreeSet::new(),
            dependents: BTreeSet::new(),
            crowded: false,
            alarm: None,
            recheck: None,
        }
    }

    /// The grants that something here refers to.
    pub fn tokens(&self) -> impl Iterator<Item = Token> {
        let dependents = self.dependents.iter().map(|(token, _)| token);
        self.bindings
            .keys()
            .chain(&self.undelivered)
            .chain(dependents)
            .copied()
    }

    pub fn has_waiters(&self) -> bool {
        !self.queue.is_empty() || !self.dependents.is_empty()
    }

    pub fn is_needed(&self) -> bool {
        self.crowded
            || !self.places.is_empty()
            || !self.cuts.is_empty()
            || self.tokens().next().is_some()
    }

    pub fn cut(&mut self, token: Token, cut: Cut) {
        let deepest = self.cuts.entry(token).or_insert(cut);
        *deepest = cut.min(*deepest);
    }
}

#[derive(Default)]
pub(super) struct Watches(HashMap<KeyName, Box<Watch>, RandomState>);

impl Watches {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn names(&self) -> Vec<KeyName> {
        self.0.keys().cloned().collect()
    }

    /// Hashes nothing while no key is watched.
    #[inline(always)]
    pub fn get(&self, name: KeyRef<'_>) -> Option<&Watch> {
        if self.is_empty() {
            None
        } else {
            self.0.get(&name).map(|watch| &**watch)
        }
    }

    pub fn get_mut(&mut self, name: KeyRef<'_>) -> Option<&mut Watch> {
        self.0.get_mut(&name).map(|watch| &mut **watch)
    }

    pub fn get_or_add(&mut self, name: KeyRef<'_>) -> &mut Watch {
        if self.get(name).is_none() {
            let name = KeyName::from(name);
            self.0.insert(name.clone(), Box::new(Watch::new(name)));
        }
        self.get_mut(name).expect("it was just added")
    }

    pub fn remove(&mut self, name: KeyRef<'_>) -> Option<Box<Watch>> {
        let watch = self.0.remove(&name);
        // Give back what a burst took, without reallocating for every contended key.
        if self.0.capacity() > 64.max(8 * self.len()) {
            self.0.shrink_to(2 * self.len());
        }
        watch
    }

    #[inline(always)]
    pub fn head(&self, name: KeyRef<'_>) -> Option<Arrival> {
        self.get(name)?.queue.first().copied()
    }

    #[inline(always)]
    pub fn place_of(&self, name: KeyRef<'_>, owner: &[u8]) -> Option<Arrival> {
        self.get(name)?.places.get(owner).copied()
    }
}
