//! Who belongs to a group, and how many of them make a majority.

use serde::{Deserialize, Serialize};

use super::ids::{Id, Name};
use crate::rule::Rule;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub id: Id,
    pub name: Name,
}

/// Members hold the journal, and voters let a primary recover or change the list.
///
/// Invariant: most voters include at least half of the members, and so one of any majority of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct List {
    pub members: Vec<Member>,
    pub voters: Voters,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Voters {
    Members,
    /// The replica of a pair. It can go on alone once it is promoted, and its old primary cannot.
    Only(Id),
    /// A pair, and a node of another shard that holds no locks of theirs.
    MembersAndWitness(Member),
}

/// There are two while the group changes, and then every count needs both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lists {
    pub current: List,
    pub next: Option<List>,
}

pub(crate) fn most_of(count: usize) -> usize {
    count / 2 + 1
}

impl List {
    pub fn has(&self, id: Id) -> bool {
        self.members.iter().any(|member| member.id == id)
    }

    pub fn witness(&self) -> Option<&Member> {
        match &self.voters {
            Voters::MembersAndWitness(witness) => Some(witness),
            _ => None,
        }
    }

    pub fn lets_vote(&self, member: Id) -> bool {
        !matches!(self.voters, Voters::Only(voter) if voter != member)
    }

    pub fn count(&self, counts: impl Fn(Id) -> bool) -> usize {
        self.members.iter().filter(|it| counts(it.id)).count()
    }

    /// `least` is the number of members that the settings ask of any majority.
    pub fn has_most_members(&self, least: usize, counts: impl Fn(Id) -> bool) -> bool {
        self.count(counts) >= most_of(self.members.len()).max(least)
    }

    pub fn has_most_voters(&self, least: usize, counts: impl Fn(Id) -> bool) -> bool {
        let members = self.count(&counts);
        let has_most = match &self.voters {
            Voters::Members => members >= most_of(self.members.len()),
            Voters::Only(_) if !Rule::OnlyReplicaVotesInPair.holds() => members > 0,
            Voters::Only(voter) => counts(*voter),
            Voters::MembersAndWitness(witness) => {
                members + usize::from(counts(witness.id)) >= most_of(self.members.len() + 1)
            }
        };
        has_most && members >= least
    }
}

impl Lists {
    pub fn of(members: Vec<Member>) -> Self {
        let voters = Voters::Members;
        List { members, voters }.into()
    }

    pub fn iter(&self) -> impl Iterator<Item = &List> {
        [&self.current].into_iter().chain(&self.next)
    }

    /// Perhaps with repeats.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.iter().flat_map(|list| &list.members)
    }

    pub fn witnesses(&self) -> impl Iterator<Item = &Member> {
        self.iter().filter_map(List::witness)
    }

    #[inline]
    pub fn is_only(&self, id: Id) -> bool {
        self.next.is_none() && matches!(&self.current.members[..], [only] if only.id == id)
    }

    pub fn have_most_members(&self, least: usize, counts: impl Fn(Id) -> bool) -> bool {
        self.iter().all(|it| it.has_most_members(least, &counts))
    }

    pub fn have_most_voters(&self, least: usize, counts: impl Fn(Id) -> bool) -> bool {
        self.iter().all(|it| it.has_most_voters(least, &counts))
    }
}

impl From<List> for Lists {
    fn from(current: List) -> Self {
        let next = None;
        Self { current, next }
    }
}
