//! The contract, written naively: flat lists, searched from end to end. It predicts the reply to each
//! command, and judges whether each ending of a wait was allowed.

use std::collections::BTreeSet;

use holdfast_core::syntax::{Claim, Terms};
use holdfast_core::{ClientId, Granted, Leader, Limit, Millis, Monotonic, Share, Token, UnixMs};

use crate::support::fake::{MAX_LEASE, Name};
use crate::world::KEEP_PLACE;

/// An error's code, or the reply.
pub type Expected<T> = Result<T, &'static str>;

#[derive(Clone, Debug)]
pub struct Held {
    pub key: Name,
    pub owner: Vec<u8>,
    pub token: Token,
    /// Zero for what a release with AFTER left.
    pub holds: u32,
    pub limit: Limit,
    pub weight: u32,
    pub deadline: UnixMs,
    pub binding: Option<(ClientId, Millis)>,
    /// The one client that was given this grant, while it has not heard.
    pub unheard_by: Option<ClientId>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub client: ClientId,
    pub owner: Vec<u8>,
    pub keys: Vec<Name>,
    pub terms: Terms,
    pub since: Monotonic,
    /// The owner's grants among the keys, when it arrived.
    pub relies_on: Vec<(Name, Token, Limit)>,
}

#[derive(Debug)]
pub struct Place {
    pub owner: Vec<u8>,
    pub share: Share,
    pub keys: BTreeSet<Name>,
    pub requests: Vec<Request>,
    pub kept_until: Option<Monotonic>,
    /// It stays in the queue until then, or until this connection closes.
    pub reserved: Option<(ClientId, Monotonic)>,
}

#[derive(Debug)]
pub struct Observer {
    pub client: ClientId,
    pub key: Name,
    pub seen: Token,
    pub until: Monotonic,
}

pub enum Decision {
    Grant,
    Wait,
}

#[derive(Debug, Default)]
pub struct Model {
    pub held: Vec<Held>,
    /// In order of arrival.
    pub places: Vec<Place>,
    pub bars: Vec<(Name, Vec<u8>, Monotonic)>,
    pub observers: Vec<Observer>,
    pub in_grace: bool,
    /// Other nodes have to confirm.
    pub has_members: bool,
    pub doubted_through: Token,
    pub gate_is_shut: bool,
    last_token: u64,
}

impl Model {
    pub fn holders(&self, key: Name) -> impl Iterator<Item = &Held> {
        self.held.iter().filter(move |held| held.key == key)
    }

    pub fn grant_of(&self, key: Name, owner: &[u8]) -> Option<&Held> {
        self.active(key).find(|held| held.owner == owner)
    }

    fn active(&self, key: Name) -> impl Iterator<Item = &Held> {
        self.holders(key).filter(|held| held.holds > 0)
    }

    pub fn leader(&self, key: Name, now: UnixMs) -> Option<Leader> {
        self.active(key).next().map(|held| Leader {
            token: held.token,
            owner: held.owner.clone().into(),
            ttl: self.ttl(held.deadline, now),
        })
    }

    /// Zero if nobody leads.
    pub fn leading_token(&self, key: Name) -> Token {
        self.active(key).next().map_or(Token(0), |held| held.token)
    }

    /// The positions in `places` of a key's waiters.
    pub fn queue(&self, key: Name) -> impl Iterator<Item = usize> {
        (0..self.places.len()).filter(move |&at| {
            let place = &self.places[at];
            place.keys.contains(&key) && (!place.requests.is_empty() || place.reserved.is_some())
        })
    }

    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.places.iter().flat_map(|place| &place.requests)
    }

    pub fn place_of(&self, client: ClientId) -> Option<usize> {
        self.places.iter().position(|place| {
            place
                .requests
                .iter()
                .any(|request| request.client == client)
        })
    }

    /// Whether someone at position `at` could have all these keys now.
    pub fn admissible(&self, at: usize, keys: &BTreeSet<Name>, share: Share) -> bool {
        keys.iter().all(|&key| {
            let weight = share.weight + self.holders(key).map(|held| held.weight).sum::<u32>();
            let allows = |limit: Limit| limit == Limit::SHARED || weight <= limit.number();
            let fits = allows(share.limit) && self.holders(key).all(|held| allows(held.limit));
            let is_open = !self.in_grace && !self.gate_is_shut;
            fits && is_open && self.queue(key).all(|other| other >= at)
        })
    }

    /// What a reply says of a deadline.
    pub fn ttl(&self, deadline: UnixMs, now: UnixMs) -> Millis {
        let most = if self.has_members {
            MAX_LEASE
        } else {
            Millis(u64::MAX)
        };
        deadline.since(now).min(most)
    }

    pub fn acquire(&mut self, mut request: Request, may_block: bool) -> Expected<Decision> {
        let Terms {
            share,
            token,
            holds,
            ..
        } = request.terms;
        let only_reenters = token.is_some() || holds > Some(1);
        if self.has_members && !may_block || request.terms.lease > MAX_LEASE && !request.terms.clamp
        {
            return Err("ERR");
        }
        let bars = |(key, owner, until): &(Name, Vec<u8>, Monotonic)| {
            request.keys.contains(key) && request.owner == *owner && request.since < *until
        };
        if self.bars.iter().any(bars) {
            return Err("NOTHELD");
        }
        if self.gate_is_shut && only_reenters {
            return Err("NOQUORUM");
        }
        let mut lacking = BTreeSet::new();
        for &key in &request.keys {
            match self.grant_of(key, &request.owner) {
                Some(held) if token.is_some_and(|token| token != held.token) => {
                    return Err("NOTHELD");
                }
                Some(held) if share.limit < held.limit => return Err("WRONGMODE"),
                Some(held) if share.weight > held.weight && held.limit != Limit::EXCLUSIVE => {
                    return Err("WRONGMODE");
                }
                Some(held) if held.token <= self.doubted_through && !only_reenters => {
                    return Err("TRYAGAIN");
                }
                Some(held) => request.relies_on.push((key, held.token, held.limit)),
                None if only_reenters => return Err("NOTHELD"),
                None => drop(lacking.insert(key)),
            }
        }

        let overlaps =
            |place: &Place| place.owner == request.owner && !place.keys.is_disjoint(&lacking);
        let clashes =
            |place: &Place| overlaps(place) && (place.keys != lacking || place.share != share);
        if self
            .places
            .iter()
            .any(|place| clashes(place) && !place.requests.is_empty())
        {
            return Err("WRONGMODE");
        }
        self.places.retain(|place| !clashes(place));
        let at = self
            .places
            .iter()
            .position(overlaps)
            .unwrap_or(self.places.len());

        let joins = self
            .places
            .get(at)
            .is_some_and(|place| !place.requests.is_empty());
        if self.gate_is_shut && (lacking.is_empty() || request.terms.wait == Millis(0)) {
            return Err("NOQUORUM");
        }
        if !joins && self.admissible(at, &lacking, share) {
            self.places.retain(|place| !overlaps(place));
            return Ok(Decision::Grant);
        }
        if !may_block || request.terms.wait == Millis(0) {
            return Err("LOCKED");
        }
        if at == self.places.len() {
            let owner = request.owner.clone();
            self.places.push(Place {
                owner,
                share,
                keys: lacking,
                requests: Vec::new(),
                kept_until: None,
                reserved: None,
            });
        }
        self.places[at].reserved = None;
        self.places[at].requests.push(request);
        Ok(Decision::Wait)
    }

    /// Takes in the engine's grants, and checks every number in them.
    pub fn grant(
        &mut self,
        request: &Request,
        grants: &[Granted],
        now: UnixMs,
        waited: Option<Millis>,
    ) {
        let Request {
            owner,
            terms,
            client,
            ..
        } = request;
        assert_eq!(grants.len(), request.keys.len());
        for (&key, granted) in request.keys.iter().zip(grants) {
            let is_new = self.grant_of(key, owner).is_none();
            if is_new {
                assert!(granted.token.0 > self.last_token, "a token went back");
                self.last_token = granted.token.0;
                self.held.push(Held {
                    key,
                    owner: owner.clone(),
                    token: granted.token,
                    holds: 1,
                    limit: terms.share.limit,
                    weight: terms.share.weight,
                    deadline: now,
                    binding: None,
                    unheard_by: None,
                });
            }
            let is_blocked = waited.is_some() || self.has_members;
            let held = self
                .claim(key, Claim { owner, token: None })
                .expect("it holds by now");
            held.holds = terms
                .holds
                .map_or(held.holds + u32::from(!is_new), |holds| {
                    holds.max(held.holds)
                });
            held.deadline = held.deadline.max(now + terms.lease.min(MAX_LEASE));
            held.binding = terms
                .linger
                .map(|linger| (*client, linger))
                .or(held.binding);
            held.unheard_by = Some(*client).filter(|_| is_new && is_blocked);
            let Held {
                token,
                holds,
                deadline,
                ..
            } = *held;
            let (ttl, waited) = (self.ttl(deadline, now), waited.unwrap_or_default());
            assert_eq!(
                *granted,
                Granted {
                    token,
                    holds,
                    ttl,
                    waited
                }
            );
        }
    }

    /// An owner that claims its grant knows of it.
    pub fn claim(&mut self, key: Name, Claim { owner, token }: Claim<'_>) -> Expected<&mut Held> {
        let is_claimed = |held: &&mut Held| {
            held.key == key
                && held.holds > 0
                && held.owner == owner
                && token.is_none_or(|token| token == held.token)
        };
        let held = self.held.iter_mut().find(is_claimed).ok_or("NOTHELD")?;
        held.unheard_by = None;
        Ok(held)
    }

    pub fn has_lost_a_grant(&self, request: &Request) -> bool {
        let same = |&(key, token, limit): &(Name, Token, Limit)| {
            self.grant_of(key, &request.owner)
                .is_some_and(|held| (held.token, held.limit) == (token, limit))
        };
        !request.relies_on.iter().all(same)
    }

    /// Removes a request. Its place stays only if it has others, or is kept.
    pub fn leave(&mut self, client: ClientId, keep_until: Option<Monotonic>) {
        let at = self.place_of(client).expect("the client waits");
        let place = &mut self.places[at];
        place.requests.retain(|request| request.client != client);
        if place.requests.is_empty() {
            place.kept_until = keep_until.or(place.kept_until);
        }
        self.drop_unused_places();
    }

    pub fn time_out(&mut self, request: &Request, now: Monotonic) {
        let at = self.place_of(request.client).expect("the client waits");
        if self.places[at].requests.len() == 1 && request.terms.keep > Millis(0) {
            self.places[at].reserved = Some((request.client, now + request.terms.keep));
        }
        self.leave(request.client, Some(now + KEEP_PLACE));
    }

    pub fn stop_reserving(&mut self, now: Monotonic) {
        for place in &mut self.places {
            place.reserved.take_if(|(_, until)| *until <= now);
        }
    }

    pub fn stop_keeping(&mut self, now: Monotonic) {
        self.places
            .iter_mut()
            .for_each(|place| place.kept_until = place.kept_until.filter(|&until| now < until));
        self.drop_unused_places();
    }

    fn drop_unused_places(&mut self) {
        self.places
            .retain(|place| !place.requests.is_empty() || place.kept_until.is_some());
    }

    /// Returns whether a grant was undone.
    pub fn close(&mut self, client: ClientId, now: UnixMs) -> bool {
        self.observers.retain(|observer| observer.client != client);
        for (reserver, until) in self.places.iter_mut().flat_map(|it| &mut it.reserved) {
            if *reserver == client {
                *until = Monotonic::AT_ONCE;
            }
        }
        for held in &mut self.held {
            if let Some((_, linger)) = held.binding.take_if(|(bound, _)| *bound == client) {
                held.deadline = held.deadline.min(now + linger);
            }
        }
        self.undo(client)
    }

    /// The client's grants can no longer be undone.
    pub fn hear(&mut self, client: ClientId) {
        for held in &mut self.held {
            held.unheard_by.take_if(|other| *other == client);
        }
    }

    /// Returns whether the client had a grant that it had not heard of.
    pub fn undo(&mut self, client: ClientId) -> bool {
        self.held
            .extract_if(.., |held| held.unheard_by == Some(client))
            .count()
            > 0
    }

    /// Whether the place waits, through owners that all wait with DETECT, for its own owner.
    pub fn is_in_cycle(&self, start: usize, ignoring: &[ClientId]) -> bool {
        let mut reached = self.blockers(start);
        loop {
            let detects = |place: &Place| {
                reached.contains(&place.owner)
                    && place
                        .requests
                        .iter()
                        .any(|it| it.terms.detect && !ignoring.contains(&it.client))
            };
            let next = (0..self.places.len())
                .filter(|&at| detects(&self.places[at]))
                .flat_map(|at| self.blockers(at));
            let more: BTreeSet<_> = next.chain(reached.clone()).collect();
            if more == reached {
                return reached.contains(&self.places[start].owner);
            }
            reached = more;
        }
    }

    fn blockers(&self, at: usize) -> BTreeSet<Vec<u8>> {
        let Place {
            share: Share { limit, .. },
            keys,
            ..
        } = &self.places[at];
        let mut owners = BTreeSet::new();
        for &key in keys.iter().filter(|_| limit.number() <= 1) {
            let conflicting = self
                .active(key)
                .filter(|held| held.limit.min(*limit) == Limit::EXCLUSIVE);
            owners.extend(conflicting.map(|held| held.owner.clone()));
            owners.extend(
                self.queue(key)
                    .filter(|&other| other < at)
                    .map(|other| self.places[other].owner.clone()),
            );
        }
        owners
    }
}
