//! A primary that does not lead yet. It hears from enough nodes to be sure, and chooses the journal to
//! adopt. With no group to recover, it founds one.

mod founding;

use super::adoption::{Adoption, Keyspace, Progress, Source, has_waited};
use super::common::Common;
use super::message::{Download, Order, State};
use super::peers::Peer;
use crate::journal::history::Moment;
use crate::journal::{Bound, Epoch, File, Head, Id, List, Lists, Position};
use crate::rule::Rule;
use crate::shut::Shut;
use crate::units::{ClientId, ClockLead, Clocks, Millis, Monotonic};

/// How long it waits for a whole journal, which would spare it a grace period.
const WAIT_FOR_WHOLE: Millis = Millis(1_000);

/// What one node has said. It is this node itself if there is no client.
struct Answer {
    client: Option<ClientId>,
    state: State,
    clock: Option<ClockLead>,
}

impl Answer {
    fn position(&self) -> Option<Position> {
        self.state.head.as_ref().map(|head| head.position)
    }

    fn end(&self) -> Option<Moment> {
        self.state.head.as_ref().map(Moment::after)
    }

    fn source(&self) -> Source {
        match (self.client, self.position()) {
            (Some(client), Some(at)) => Source::Follower(client, at, Download::default()),
            _ => Source::Own,
        }
    }
}

pub(super) struct Recovery {
    since: Monotonic,
    /// The operator has said that the missing nodes are gone.
    pub is_forced: bool,
    /// It is opened only once enough voters are there, so that a stale primary disturbs nobody.
    epoch: Option<Epoch>,
    /// When most voters had promised it.
    promised_at: Option<Monotonic>,
    pub adoption: Option<Adoption>,
    pub shut: Shut,
    /// The group is new, and nobody has forced that.
    pub has_founded: bool,
}

impl Recovery {
    pub fn new(now: Monotonic, is_forced: bool) -> Self {
        Self {
            since: now,
            is_forced,
            epoch: None,
            promised_at: None,
            adoption: None,
            shut: Shut::Recovering,
            has_founded: false,
        }
    }

    /// Returns true once the journal holds the new epoch's table.
    pub fn poll<F: File>(&mut self, common: &mut Common<F>, now: Clocks) -> bool {
        self.shut = Shut::Recovering;
        if self.adoption.is_none() {
            match self.choose(common, now.monotonic) {
                Ok(adoption) => self.adoption = Some(adoption),
                Err(shut) => self.shut = shut,
            }
        }
        match self.adoption.as_mut().map(|it| it.poll(common, now)) {
            Some(Progress::Adopted) => return true,
            Some(Progress::Failed) => *self = Self::new(self.since, self.is_forced),
            Some(Progress::Waiting) | None => {}
        }
        false
    }

    /// `None` if there is nothing to tell the follower yet.
    pub fn order_for<F: File>(
        &self,
        common: &Common<F>,
        client: ClientId,
        peer: &Peer,
    ) -> Option<Order> {
        if let Some(adoption) = &self.adoption {
            let (group, epoch) = (adoption.head.group, adoption.head.position.epoch);
            if let Source::Follower(source, _, download) = &adoption.source
                && *source == client
            {
                return Some(Order::Upload(download.offset()));
            }
            if adoption.invites(common, peer) && peer.state_in(group).is_none() {
                return Some(Order::Promise(group, epoch));
            }
        }
        let (group, epoch) = (common.group()?, self.epoch?);
        // Or else the next start could open the same epoch again.
        (self.promised_at.is_some() || common.journal.is_settled()).then_some(())?;
        is_to_promise(peer.state_in(group)?, epoch).then_some(Order::Promise(group, epoch))
    }

    fn choose<F: File>(
        &mut self,
        common: &mut Common<F>,
        now: Monotonic,
    ) -> Result<Adoption, Shut> {
        let settings = common.facts.settings;
        let is_lone_copy = common.journal.meta.is_lone_copy && common.group().is_some();
        if is_lone_copy && settings.fixed_size().is_none()
            || settings.opts_out() && !common.is_alone()
        {
            return Ok(self.found(common, now));
        }
        if common.group().is_none() {
            match common.older_group() {
                Some(group) if common.journal.meta.group == Some(group) => {
                    common.set_displaced(false)
                }
                Some(group) => common.join(Some(group)),
                None => {}
            }
        }
        let shut = match common.group() {
            _ if self.is_forced => None,
            Some(group) => match self.gather(common, group, now) {
                Err(Shut::Recovering) => return Err(Shut::Recovering),
                Err(shut) => Some(shut),
                Ok(adoption) => return Ok(adoption),
            },
            None => (common.journal.meta.is_displaced).then_some(Shut::UnknownGroup),
        };
        let founders = || common.peers.founders(now);
        let (present, needed) = (1 + founders().count(), settings.founders());
        let too_few = Shut::TooFewToFound { present, needed };
        if settings.fixed_size().is_none() {
            let shut = shut.or(match common.listens_for(now) {
                // A lone founder listens while it leads, since it can still give its group up.
                _ if self.is_forced || needed == 1 => None,
                _ if present < needed => Some(too_few),
                left => (left.map(Shut::Young)).filter(|_| Rule::ListenBeforeFounding.holds()),
            });
            return shut.map_or_else(|| Ok(self.found(common, now)), Err);
        }

        let waited = founders()
            .filter(|peer| has_waited(common, peer, self.since))
            .count();
        if present < needed {
            Err(shut
                .filter(|it| matches!(it, Shut::TooFew(_)))
                .unwrap_or(too_few))
        } else if self.is_forced || 1 + waited >= needed {
            Ok(self.found(common, now))
        } else {
            let mut starts = Vec::from_iter(founders().map(|peer| peer.since.max(self.since)));
            starts.sort_unstable();
            Err(Shut::Founding(
                now.until(starts[needed - 2] + settings.grace()),
            ))
        }
    }

    /// This node's answer comes last, so that it wins a tie.
    fn answers<F: File>(common: &Common<F>, now: Monotonic) -> Vec<Answer> {
        let of_peers = common.peers.by_client.iter().filter_map(|(&client, peer)| {
            Some(Answer {
                client: Some(client),
                state: peer.state.clone().filter(|_| peer.is_present(now))?,
                clock: peer.clock,
            })
        });
        let own = Answer {
            client: None,
            state: common.state(now),
            clock: common.journal.meta.clock,
        };
        of_peers.chain([own]).collect()
    }

    fn gather<F: File>(
        &mut self,
        common: &mut Common<F>,
        group: Id,
        now: Monotonic,
    ) -> Result<Adoption, Shut> {
        let mut answers = Self::answers(common, now);
        answers.retain(|it| it.state.group == Some(group));
        let least = common.facts.settings.least();
        let lists = newest_lists(common, group, &answers, None).ok_or(Shut::UnknownGroup)?;
        // A witness is asked for no promise until this node's own is synced.
        let epoch = self.epoch.filter(|_| common.journal.is_settled());
        for witness in lists.witnesses() {
            let question = (group, epoch.unwrap_or_default());
            common.witnessing.ask(&witness.name, question, None, now);
        }
        let hears_all = Rule::HearMostVoters.holds();
        if hears_all && !lists.have_most_voters(least, |id| common.is_present(group, id, now)) {
            return Err(common.too_few(group, &lists, now));
        }

        let highest = common.highest_promise(group);
        if self
            .epoch
            .is_none_or(|it| it < highest && Rule::RefuseOlderEpochs.holds())
        {
            let (count, primary) = (highest.count.saturating_add(1), common.id());
            (self.epoch, self.promised_at) = (Some(Epoch { count, primary }), None);
            common.promise(Epoch { count, primary });
            return Err(Shut::Recovering);
        }
        let epoch = epoch.ok_or(Shut::Recovering)?;
        answers.retain(|it| it.state.promise == epoch);
        let lists = newest_lists(common, group, &answers, Some(epoch)).ok_or(Shut::Recovering)?;
        let has_promised = |id| {
            let mut wards = common.witnessing.testimonies(group).map(|it| it.2);
            answers.iter().any(|it| it.state.node == id)
                || wards.any(|ward| ward.voter == id && ward.promise == epoch)
        };
        if hears_all && !lists.have_most_voters(least, has_promised) {
            return Err(Shut::Recovering);
        }
        self.promised_at.get_or_insert(now);
        let adoption = self.adopt(common, &answers, lists, epoch, now);
        adoption.ok_or(Shut::Recovering)
    }

    /// Every confirmed entry is in the best journal among these answers, or within one of their gaps.
    fn adopt<F: File>(
        &self,
        common: &Common<F>,
        answers: &[Answer],
        lists: Lists,
        epoch: Epoch,
        now: Monotonic,
    ) -> Option<Adoption> {
        let rank = |it: &&Answer| it.position().filter(|_| Rule::AdoptHighestJournal.holds());
        let best = answers
            .iter()
            .filter(|it| it.state.head.is_some())
            .max_by_key(rank)?;
        let mut head = best.state.head.clone()?;
        // That epoch's table already makes up for what any earlier one lost.
        let is_peer = |it: &&Answer| {
            it.position()
                .is_some_and(|it| it.epoch == head.position.epoch)
        };
        let of_epoch = Vec::from_iter(answers.iter().filter(is_peer));
        let gap = (of_epoch.iter()).fold(Bound::NONE, |gap, it| gap.wider(it.state.gap));
        let has_answered = |id| answers.iter().any(|it| it.state.node == id);
        let has_gap =
            |id| (of_epoch.iter()).any(|it| it.state.node == id && it.state.gap != Bound::NONE);
        let is_half_whole = |list: &List| {
            2 * list.count(|id| has_answered(id) && !has_gap(id)) >= list.members.len()
        };

        let (facts, is_alone) = (&common.facts, lists.is_only(common.id()));
        let (mut source, mut clock) = (
            best.source(),
            of_epoch.iter().filter_map(|it| it.clock).max(),
        );
        let is_own = !common.journal.meta.has_replicated || !Rule::AddNoReplicatedLocks.holds();
        let mut adds_keyspace =
            is_alone && is_own && gap == Bound::NONE && facts.keyspace_floor > head.floor;
        let mut continues = None;
        if gap == Bound::NONE || lists.iter().all(is_half_whole) {
            continues = best.end();
        } else if is_alone && common.journal.meta.aof_has_all && facts.has_loaded_aof {
            (source, clock, adds_keyspace) = (Source::Locks(Vec::new()), None, true);
        } else if lists.members().all(|it| has_answered(it.id))
            || self
                .promised_at
                .is_some_and(|at| now >= at + WAIT_FOR_WHOLE)
        {
            cover_gap(&mut head, gap);
        } else {
            return None;
        }
        (head.position, head.lists) = (Position { epoch, seq: 0 }, lists);
        Some(Adoption {
            head,
            source,
            continues,
            clock,
            keyspace: keyspace_if(adds_keyspace),
            invites: None,
            grace_ends: None,
            is_written: false,
        })
    }
}

/// Whether a node of the group has still to promise this epoch.
pub(super) fn is_to_promise(state: &State, epoch: Epoch) -> bool {
    state.promise < epoch || state.promise > epoch && !Rule::RefuseOlderEpochs.holds()
}

fn keyspace_if(is_wanted: bool) -> Keyspace {
    match is_wanted {
        true => Keyspace::Wanted,
        false => Keyspace::Got(Vec::new()),
    }
}

/// Makes up for entries that may have been confirmed, and that no journal has.
fn cover_gap(head: &mut Head, gap: Bound) {
    if Rule::PauseAfterGap.holds() {
        head.grace_until = head.grace_until.max(gap.deadline);
    }
    if Rule::RaiseFloorAfterGap.holds() {
        head.floor = head.floor.max(gap.token);
    }
    if Rule::DoubtAfterGap.holds() && gap != Bound::NONE {
        head.doubted_through = head.floor;
    }
}

/// Among these answers, and those of the witnesses that have made this promise, if one is given.
fn newest_lists<F: File>(
    common: &Common<F>,
    group: Id,
    answers: &[Answer],
    promise: Option<Epoch>,
) -> Option<Lists> {
    let heads = answers.iter().filter_map(|it| it.state.head.as_ref());
    let wards = common.witnessing.testimonies(group).map(|it| it.2);
    let wards = wards.filter(|ward| promise.is_none_or(|promise| promise == ward.promise));
    let of_wards = wards.filter_map(|ward| ward.lists.as_ref().map(|(at, lists)| (*at, lists)));
    let all = heads
        .map(|head| (head.position, &head.lists))
        .chain(of_wards);
    all.max_by_key(|&(position, _)| position)
        .map(|it| it.1.clone())
}
