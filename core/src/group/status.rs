//! A node as INFO shows it.

use super::node::{Node, Role};
use crate::journal::{File, Id, List, Name, Voters, most_of};
use crate::shut::Shut;
use crate::units::Monotonic;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Present,
    Silent,
    Left,
}

#[derive(Debug)]
pub struct MemberStatus {
    pub id: Id,
    pub name: Name,
    pub presence: Presence,
    pub votes: bool,
}

#[derive(Debug, Default)]
pub struct Status {
    pub node: Id,
    pub group: Option<Id>,
    pub epoch: u64,
    /// It is in the list, and no change is under way.
    pub is_member: bool,
    pub is_following: bool,
    pub is_leading: bool,
    /// The list is as the leader wants it, and every follower knows.
    pub is_settled: bool,
    /// Only a primary knows who is present.
    pub members: Vec<MemberStatus>,
    pub witness: Option<Name>,
    /// Members or not, and silent ones too.
    pub followers: usize,
    /// How many more members can die while grants go on.
    pub failures_tolerated: usize,
    pub journal_bytes: usize,
    pub journal_trouble: Option<Shut>,
    pub recoveries: u64,
}

impl<F: File> Node<F> {
    pub fn status(&self, now: Monotonic) -> Status {
        let (common, meta) = (&self.common, &self.common.journal.meta);
        let leader = match &self.role {
            Role::Leading(leader) => Some(leader),
            _ => None,
        };
        let mut status = Status {
            node: meta.node,
            group: common.group(),
            epoch: meta.promise.count,
            is_following: matches!(&self.role, Role::Follower(it, ..) if it.is_following(now)),
            is_leading: leader.is_some(),
            is_settled: leader.is_some_and(|leader| leader.is_settled),
            followers: common.peers.all().count(),
            journal_bytes: common.journal.file_bytes(),
            journal_trouble: common.journal_trouble().err(),
            recoveries: self.recoveries,
            ..Status::default()
        };
        let Some(head) = common.journal.head() else {
            return status;
        };
        let presence = |id| match &self.role {
            _ if leader.is_some_and(|leader| leader.members.has_left(id)) => Presence::Left,
            Role::Follower(..) => Presence::Silent,
            _ if common.is_present(head.group, id, now) => Presence::Present,
            _ => Presence::Silent,
        };
        let list = &head.lists.current;
        status.is_member = head.lists.next.is_none() && list.has(meta.node);
        status.witness = list.witness().map(|witness| witness.name.clone());
        status.members = Vec::from_iter(list.members.iter().map(|member| MemberStatus {
            id: member.id,
            name: member.name.clone(),
            presence: presence(member.id),
            votes: list.lets_vote(member.id),
        }));
        let least = common.facts.settings.least();
        status.failures_tolerated = tolerated(list, least, |id| presence(id) == Presence::Present);
        status
    }
}

fn tolerated(list: &List, least: usize, is_present: impl Fn(Id) -> bool) -> usize {
    let needed = match &list.voters {
        Voters::MembersAndWitness(witness) if is_present(witness.id) => 1,
        _ => most_of(list.members.len()),
    };
    list.count(is_present).saturating_sub(needed.max(least))
}
