//! The blocked requests, and every way in which they are looked up.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use smallvec::SmallVec;

use super::garbage::Garbage;
use super::id_map::IdMap;
use super::line::Arrival;
use super::places::Owner;
use super::tracked::{GrantId, KeyId};
use crate::error::Error;
use crate::name::KeyName;
use crate::syntax::Terms;
use crate::units::{ClientId, Limit, Millis, Monotonic};

/// Sorting an overdue wait is this much cheaper than answering one.
const SORTED_PER_TIMEOUT: usize = 32;

pub(crate) struct Wait {
    pub place: Arrival,
    pub(super) arrival: Arrival,
    pub owner: Owner,
    /// Every key of the request, in the order of its reply.
    pub keys: SmallVec<[KeyName; 1]>,
    /// The grants that the owner already had among them.
    pub held: Vec<HeldGrant>,
    pub terms: Terms,
    pub since: Monotonic,
    pub state: WaitState,
}

impl Wait {
    fn timeout(&self) -> Monotonic {
        self.since + self.terms.wait
    }
}

/// A grant that a waiting MACQUIRE will re-enter.
#[derive(Clone, Copy)]
pub(crate) struct HeldGrant {
    /// Where its key is in the request.
    pub position: usize,
    pub grant: GrantId,
    pub limit: Limit,
}

/// One event can decide thousands of waits. They are then answered over several turns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum WaitState {
    Undecided,
    /// An earlier wait of its place has been granted, and it is to re-enter that grant.
    Joining,
    Failed(Error),
}

/// Invariant: each index holds exactly the waits that its comment describes.
#[derive(Default)]
pub(crate) struct Waits {
    by_client: IdMap<ClientId, Wait>,
    /// The undecided waits, until they are found to be overdue.
    timeouts: BTreeSet<(Monotonic, ClientId)>,
    /// The other undecided waits, by their length. When thousands time out at once, the shortest are
    /// answered first, since a delay matters most to them.
    overdue: BTreeSet<(Millis, ClientId)>,
    /// The undecided waits with `DETECT` that no search has started from yet.
    unsearched: BTreeMap<Arrival, ClientId>,
    /// The other undecided waits with `DETECT`.
    detecting: BTreeSet<(Owner, ClientId)>,
    /// Every wait, under each grant in its `held`.
    dependents: BTreeSet<(GrantId, ClientId)>,
    /// The decided waits.
    decided: BTreeMap<Arrival, ClientId>,
}

impl Waits {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_client.is_empty()
    }

    pub fn len(&self) -> usize {
        self.by_client.len()
    }

    pub fn get(&self, client: ClientId) -> Option<&Wait> {
        self.by_client.get(&client)
    }

    pub fn first_decided(&self) -> Option<ClientId> {
        self.decided.values().next().copied()
    }

    /// The oldest, so that the wait which closed a cycle is the one that fails.
    pub fn first_unsearched(&self) -> Option<ClientId> {
        self.unsearched.values().next().copied()
    }

    /// The places in which this owner waits with `DETECT`, and was found to close no cycle.
    pub fn detecting_places(&self, owner: &Owner) -> impl Iterator<Item = Arrival> {
        let all = (owner.clone(), ClientId::MIN)..=(owner.clone(), ClientId::MAX);
        let waits = self.detecting.range(all);
        waits.map(|(_, client)| self.by_client[client].place)
    }

    /// The waits that will re-enter a grant from `first` to `last`, each with that grant.
    fn dependents_in(
        &self,
        first: GrantId,
        last: GrantId,
    ) -> impl Iterator<Item = (GrantId, ClientId)> {
        let all = (first, ClientId::MIN)..=(last, ClientId::MAX);
        self.dependents.range(all).copied()
    }

    pub fn dependents_of(&self, grant: GrantId) -> impl Iterator<Item = ClientId> {
        self.dependents_in(grant, grant).map(|(_, client)| client)
    }

    pub fn dependents_at(&self, key: KeyId) -> impl Iterator<Item = (GrantId, ClientId)> {
        let (first, last) = GrantId::all_of(key).into_inner();
        self.dependents_in(first, last)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (ClientId, &Wait)> {
        self.by_client.iter().map(|(&client, wait)| (client, wait))
    }

    /// The wait must be undecided.
    pub(super) fn insert(&mut self, client: ClientId, wait: Wait) {
        self.timeouts.insert((wait.timeout(), client));
        if wait.terms.detect {
            self.unsearched.insert(wait.arrival, client);
        }
        let held = wait.held.iter().map(|held| (held.grant, client));
        self.dependents.extend(held);
        self.by_client.insert(client, wait);
    }

    pub(super) fn remove(&mut self, client: ClientId) -> Option<Wait> {
        let wait = self.by_client.remove(&client)?;
        match wait.state {
            WaitState::Undecided => self.unindex_undecided(client, &wait),
            _ => _ = self.decided.remove(&wait.arrival),
        }
        for held in &wait.held {
            self.dependents.remove(&(held.grant, client));
        }
        Some(wait)
    }

    /// A failure, once decided, stands.
    pub(super) fn decide(&mut self, client: ClientId, state: WaitState) {
        let Some(mut wait) = self.by_client.remove(&client) else {
            return;
        };
        if wait.state == WaitState::Undecided {
            self.unindex_undecided(client, &wait);
            self.decided.insert(wait.arrival, client);
        }
        if !matches!(wait.state, WaitState::Failed(_)) {
            wait.state = state;
        }
        self.by_client.insert(client, wait);
    }

    fn unindex_undecided(&mut self, client: ClientId, wait: &Wait) {
        if !self.timeouts.remove(&(wait.timeout(), client)) {
            self.overdue.remove(&(wait.terms.wait, client));
        }
        if wait.terms.detect {
            self.unsearched.remove(&wait.arrival);
            self.detecting.remove(&(wait.owner.clone(), client));
        }
    }

    pub(super) fn mark_searched(&mut self, client: ClientId) {
        let wait = &self.by_client[&client];
        self.unsearched.remove(&wait.arrival);
        self.detecting.insert((wait.owner.clone(), client));
    }

    /// The caller must then remove the wait.
    pub(super) fn take_overdue(&mut self, now: Monotonic) -> Option<ClientId> {
        for _ in 0..SORTED_PER_TIMEOUT {
            let Some(&(_, client)) = self.timeouts.first().filter(|it| it.0 <= now) else {
                break;
            };
            self.timeouts.pop_first();
            let length = self.by_client[&client].terms.wait;
            self.overdue.insert((length, client));
        }
        self.overdue.pop_first().map(|(_, client)| client)
    }

    pub(super) fn next_due(&self) -> Option<Monotonic> {
        if self.decided.is_empty() && self.overdue.is_empty() && self.unsearched.is_empty() {
            self.timeouts.first().map(|&(due, _)| due)
        } else {
            Some(Monotonic::AT_ONCE)
        }
    }

    /// Afterwards no wait refers to a tracked key.
    pub(super) fn fail_all(&mut self, error: &Error, garbage: &mut Garbage) {
        garbage.add(mem::take(&mut self.dependents));
        garbage.add(mem::take(&mut self.detecting));
        garbage.add(mem::take(&mut self.timeouts));
        self.overdue.clear();
        self.unsearched.clear();
        for (&client, wait) in self.by_client.iter_mut() {
            wait.held.clear();
            wait.state = WaitState::Failed(error.clone());
            self.decided.insert(wait.arrival, client);
        }
    }

    pub(super) fn check_invariants(&self) {
        let (mut undecided, mut detecting, mut held) = (0, 0, 0);
        for (client, wait) in self.iter() {
            let is_undecided = wait.state == WaitState::Undecided;
            let is_detecting = is_undecided && wait.terms.detect;
            let is_overdue = self.overdue.contains(&(wait.terms.wait, client));
            let is_timed = self.timeouts.contains(&(wait.timeout(), client));
            assert_eq!(is_timed != is_overdue, is_undecided);
            assert_eq!(self.decided.contains_key(&wait.arrival), !is_undecided);
            let searched = self.detecting.contains(&(wait.owner.clone(), client));
            let unsearched = self.unsearched.contains_key(&wait.arrival);
            assert_eq!(searched != unsearched, is_detecting);
            for it in &wait.held {
                assert!(self.dependents.contains(&(it.grant, client)));
            }
            undecided += usize::from(is_undecided);
            detecting += usize::from(is_detecting);
            held += wait.held.len();
        }
        assert_eq!(self.timeouts.len() + self.overdue.len(), undecided);
        assert_eq!(self.decided.len(), self.len() - undecided);
        assert_eq!(self.unsearched.len() + self.detecting.len(), detecting);
        assert_eq!(self.dependents.len(), held);
    }
}
