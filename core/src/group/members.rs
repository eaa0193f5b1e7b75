//! Which list a leader wants, given who is there.

use std::collections::{BTreeMap, BTreeSet};

use super::common::Common;
use crate::journal::{File, Head, Id, List, Member, Name, Voters, most_of};
use crate::units::{Millis, Monotonic};

const MOST_MEMBERS: usize = 99;
/// Long enough for a restart.
const DROP_AFTER_LEAVING: Millis = Millis(300_000);
const REPLACE_WITNESS_AFTER: Millis = Millis(10_000);
const TRY_NEXT_WITNESS_AFTER: Millis = Millis(1_000);

pub(super) struct Members {
    since: Monotonic,
    /// Those that have said that they leave, and when.
    left: BTreeMap<Id, Monotonic>,
    /// By the operator.
    pub forgotten: BTreeSet<Id>,
}

impl Members {
    pub fn new(now: Monotonic) -> Self {
        Self {
            since: now,
            left: BTreeMap::new(),
            forgotten: BTreeSet::new(),
        }
    }

    pub fn has_left(&self, id: Id) -> bool {
        self.left.contains_key(&id)
    }

    pub fn note_who_leaves<F: File>(&mut self, common: &Common<F>, head: &Head, now: Monotonic) {
        for peer in common.peers.present(now) {
            match peer.state_in(head.group) {
                Some(state) if peer.is_leaving => _ = self.left.insert(state.node, now),
                Some(state) => {
                    self.left.remove(&state.node);
                    self.forgotten.remove(&state.node);
                }
                None => {}
            }
        }
        let is_member = |id: &Id| head.lists.iter().any(|list| list.has(*id));
        self.left.retain(|id, _| is_member(id));
        self.forgotten.retain(is_member);
    }

    pub fn wanted<F: File>(&self, common: &Common<F>, head: &Head, now: Monotonic) -> List {
        let (own, size) = (common.as_member(), common.facts.settings.fixed_size());
        let stays = |id| common.is_present(head.group, id, now) && !self.has_left(id);
        let mut members = head.lists.current.members.clone();
        members.retain_mut(|member| match common.peers.of_node(head.group, member.id) {
            _ if member.id == own.id => {
                member.name.clone_from(&own.name);
                true
            }
            Some(peer) => {
                member.name.clone_from(&peer.name);
                peer.may_join
            }
            None => {
                let is_long_gone = |&at: &Monotonic| now >= at + DROP_AFTER_LEAVING;
                !self.forgotten.contains(&member.id)
                    && (size.is_some() || !self.left.get(&member.id).is_some_and(is_long_gone))
            }
        });

        // An even count tolerates no more failures than one less, so this costs nothing.
        let drop_surplus = |members: &mut Vec<Member>| {
            let absent = (0..members.len()).filter(|&index| !stays(members[index].id));
            let least_missed = absent.max_by_key(|&index| self.has_left(members[index].id));
            let has_surplus =
                size.map_or(members.len().is_multiple_of(2), |size| members.len() > size);
            if let Some(index) = least_missed.filter(|_| has_surplus) {
                members.remove(index);
            }
        };
        drop_surplus(&mut members);
        let followers = common.peers.present(now).filter_map(|peer| {
            peer.seq_in(head.group, head.position.epoch)?;
            let (id, name) = (peer.state.as_ref()?.node, peer.name.clone());
            (peer.may_join && !peer.is_leaving).then_some(Member { id, name })
        });
        for newcomer in [own.clone()].into_iter().chain(followers) {
            if members.len() < MOST_MEMBERS && members.iter().all(|it| it.id != newcomer.id) {
                members.push(newcomer);
                drop_surplus(&mut members);
            }
        }
        let staying = members.iter().filter(|it| stays(it.id)).count();
        let is_anyone_leaving = common.peers.present(now).any(|peer| peer.is_leaving);
        if size.is_none() && is_anyone_leaving && staying < most_of(members.len()) {
            members.retain(|member| stays(member.id));
        }

        let replica = members.iter().find(|member| member.id != own.id);
        let voters = match replica.filter(|_| members.len() == 2 && size.is_none()) {
            None => Voters::Members,
            Some(replica) => match self.witness(common, head, now) {
                Some(witness) => Voters::MembersAndWitness(witness),
                None => Voters::Only(replica.id),
            },
        };
        List { members, voters }
    }

    fn witness<F: File>(&self, common: &Common<F>, head: &Head, now: Monotonic) -> Option<Member> {
        let witnessing = &common.witnessing;
        let old = head.lists.current.witness().filter(|old| {
            let mut testimonies = witnessing.testimonies(head.group);
            let last = testimonies.find(|(name, ..)| **name == old.name);
            let heard_at = last.map_or(self.since, |(_, at, _)| at.max(self.since));
            now < heard_at + REPLACE_WITNESS_AFTER
                && last.is_none_or(|(.., ward)| ward.voter == old.id)
                && !is_in_shard(common, &old.name)
        });
        old.cloned().or_else(|| {
            let mut present = witnessing.present(head.group, now);
            let (name, ward) =
                present.find(|(name, _)| candidates(common).any(|it| it == *name))?;
            let (id, name) = (ward.voter, name.clone());
            Some(Member { id, name })
        })
    }

    /// The node to ask, for a pair that has no witness. It is the best, until that has failed to answer.
    pub fn candidate<'c, F: File>(
        &self,
        common: &'c Common<F>,
        now: Monotonic,
    ) -> Option<&'c Name> {
        let tries = (now.since(self.since).0 / TRY_NEXT_WITNESS_AFTER.0) as usize;
        candidates(common).nth(tries.checked_rem(candidates(common).count())?)
    }
}

/// Gossip can still put a new replica in a shard of its own.
fn is_in_shard<F: File>(common: &Common<F>, name: &Name) -> bool {
    let mut members = common
        .journal
        .head()
        .into_iter()
        .flat_map(|it| it.lists.members());
    members.any(|it| it.name == *name) || common.peers.all().any(|it| it.name == *name)
}

fn candidates<F: File>(common: &Common<F>) -> impl Iterator<Item = &Name> {
    (common.facts.witnesses.iter()).filter(|name| !is_in_shard(common, name))
}
