//! What a node has in every role.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::message::State;
use super::peers::Peers;
use super::settings::Facts;
use super::witness::Witnessing;
use crate::journal::{Bound, Epoch, File, Head, Id, Journal, Lists, Member};
use crate::rule::Rule;
use crate::shut::Shut;
use crate::units::{Millis, Monotonic};

/// An old member dials well within this time of the server's start.
const LISTEN_FOR: Millis = Millis(500);

pub(super) struct Common<F> {
    pub journal: Journal<F>,
    pub facts: Facts,
    pub peers: Peers,
    pub witnessing: Witnessing,
    pub started_at: Monotonic,
    /// From which ids are drawn.
    pub seed: u64,
}

impl<F: File> Common<F> {
    pub fn fresh_id(&mut self) -> Id {
        self.seed = self.seed.wrapping_add(1);
        Id(xxh3_64_with_seed(&[], self.seed))
    }

    #[inline]
    pub fn id(&self) -> Id {
        self.journal.meta.node
    }

    pub fn as_member(&self) -> Member {
        let (id, name) = (self.id(), self.facts.name.clone());
        Member { id, name }
    }

    /// `None` unless the node can speak for a group.
    pub fn group(&self) -> Option<Id> {
        let meta = &self.journal.meta;
        meta.group.filter(|_| !meta.is_displaced)
    }

    pub fn is_alone(&self) -> bool {
        let head = self.group().and(self.journal.head());
        head.is_some_and(|head| head.lists.is_only(self.id()))
    }

    /// It is true only while the journal is settled.
    pub fn state(&self, now: Monotonic) -> State {
        let meta = &self.journal.meta;
        State {
            node: meta.node,
            group: meta.group,
            promise: meta.promise,
            head: self.journal.head().cloned(),
            gap: meta.gap,
            floor: self.journal.floor(),
            time: meta.clock.map(|clock| clock.at(now)),
        }
    }

    /// `None` leaves every group. The new id keeps a group that the node returns to from counting on a
    /// memory that it no longer has.
    pub fn join(&mut self, group: Option<Id>) {
        let node = match Rule::JoinUnderNewId.holds() {
            true => self.fresh_id(),
            false => self.id(),
        };
        self.journal.cancel_replacement();
        let meta = &mut self.journal.meta;
        (meta.node, meta.group, meta.promise) = (node, group, Epoch::default());
        (meta.is_displaced, meta.is_lone_copy, meta.aof_has_all) = (false, false, false);
        self.journal.save_meta();
    }

    pub fn promise(&mut self, epoch: Epoch) {
        self.journal.cancel_replacement();
        self.journal.meta.promise = epoch;
        if Rule::SyncPromises.holds() {
            self.journal.save_meta();
        } else {
            self.journal.write_meta();
        }
    }

    pub fn set_displaced(&mut self, is_displaced: bool) {
        if self.journal.meta.is_displaced != is_displaced {
            self.journal.meta.is_displaced = is_displaced;
            self.journal.save_meta();
        }
    }

    pub fn set_aof_has_all(&mut self, has_all: bool) {
        if self.journal.meta.aof_has_all != has_all && (has_all || Rule::ClearAofFlag.holds()) {
            debug_assert!(!has_all || self.journal.meta.gap == Bound::NONE);
            self.journal.meta.aof_has_all = has_all;
            self.journal.save_meta();
        }
    }

    /// How much longer a node without a group must wait for an old member.
    pub fn listens_for(&self, now: Monotonic) -> Option<Millis> {
        let until = self.started_at + LISTEN_FOR;
        (now < until).then(|| now.until(until))
    }

    /// The group of a follower that may have been with this node before it lost its files.
    pub fn older_group(&self) -> Option<Id> {
        let heads = (self.peers.all()).filter_map(|it| it.state.as_ref()?.head.as_ref());
        // In a Cluster, replicas also migrate from other shards.
        let names_this_node = |it: &Head| it.lists.members().any(|it| it.name == self.facts.name);
        heads
            .filter(|head| !head.is_unused && Some(head.group) != self.group())
            .find(|head| !self.facts.is_in_cluster || names_this_node(head))
            .map(|head| head.group)
    }

    /// The highest promise that this node has heard of in the group.
    pub fn highest_promise(&self, group: Id) -> Epoch {
        let of_peers = self.peers.all().filter_map(|it| it.state_in(group));
        let of_witnesses = self.witnessing.testimonies(group).map(|it| it.2.promise);
        let promises = of_peers.map(|state| state.promise).chain(of_witnesses);
        promises.fold(self.journal.meta.promise, Epoch::max)
    }

    pub fn is_present(&self, group: Id, id: Id, now: Monotonic) -> bool {
        id == self.id()
            || (self.peers.of_node(group, id)).is_some_and(|peer| peer.is_present(now))
            || (self.witnessing.present(group, now)).any(|(_, ward)| ward.voter == id)
    }

    pub fn too_few(&self, group: Id, lists: &Lists, now: Monotonic) -> Shut {
        let all = lists.members().chain(lists.witnesses());
        let missing = all.filter(|it| !self.is_present(group, it.id, now));
        let mut names =
            Vec::from_iter(missing.map(|it| format!("{} ({})", it.name.as_str(), it.id)));
        names.sort();
        names.dedup();
        if names.is_empty() {
            let (present, needed) = (lists.current.members.len(), self.facts.settings.least());
            return Shut::TooFewToFound { present, needed };
        }
        Shut::TooFew(names.join(", ").into())
    }

    #[inline]
    pub fn journal_trouble(&self) -> Result<(), Shut> {
        let Some(why) = self.journal.trouble() else {
            return Ok(());
        };
        let text = match self.journal.is_broken() {
            true => {
                format!("the lock journal has failed, because {why}; mend the disk, and restart")
            }
            false => format!("the lock journal cannot be written: {why}; make room for it in dir"),
        };
        Err(Shut::Journal(text.into()))
    }
}
