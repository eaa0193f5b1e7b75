//! The replicas' links, and from when each one counts.
//!
//! A link counts once it is as old as the grace period, or at once if both its ends are clean. A
//! replica can tell its primary nothing except by when it acknowledges. So the primary replicates
//! `LOCK.VOUCH`, an unclean replica sleeps on it, and a quick acknowledgement proves a clean one.

use smallvec::SmallVec;

use super::stream::{Address, Offset, Replica};
use crate::{Millis, Monotonic};

/// How long an unclean replica sleeps on `LOCK.VOUCH`.
pub const VOUCH_SLEEP: Millis = Millis(100);
/// Shorter than the sleep, by more than two clocks' rates can differ.
const ANSWER_WITHIN: Millis = Millis(90);
/// Long enough that an unclean replica is mostly awake.
const ASK_AGAIN_AFTER: Millis = Millis(400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Vouch {
    Unasked,
    /// The question was sent when the stream ended at `after`. Its own end is not yet known.
    Sent {
        at: Monotonic,
        after: Offset,
    },
    /// An acknowledgement of `end` shows that the replica has run the question.
    Awaited {
        at: Monotonic,
        end: Offset,
    },
    /// No answer came in time.
    Missed {
        at: Monotonic,
    },
    Given,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Link {
    address: Address,
    /// At least 1. It is more while a replica's earlier connection is still half open.
    connections: usize,
    /// No earlier than the moment at which the newest connection came online.
    since: Monotonic,
    /// By the newest connection.
    acked: Offset,
    /// Only about questions sent after `since`. A full resync acknowledges an earlier one from the
    /// snapshot, without running it.
    vouch: Vouch,
}

impl Link {
    fn restart(&mut self, now: Monotonic) {
        self.since = now;
        self.vouch = Vouch::Unasked;
    }

    /// When the link should next be asked to vouch, if it is then still young.
    fn ask_at(&self, lacking: bool) -> Option<Monotonic> {
        match self.vouch {
            Vouch::Unasked => Some(self.since),
            Vouch::Missed { at } if lacking => Some(at + ASK_AGAIN_AFTER),
            _ => None,
        }
    }
}

/// What a link's standing depends on, besides the link.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub grace: Millis,
    /// From when this server is clean.
    pub clean_at: Monotonic,
}

impl Terms {
    fn counts_from(self, link: &Link) -> Monotonic {
        let old_at = link.since + self.grace;
        match link.vouch {
            Vouch::Given => old_at.min(self.clean_at),
            _ => old_at,
        }
    }
}

/// Invariant: sorted by address, and each address is there once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Links(Vec<Link>);

impl Links {
    pub fn attached(&self) -> usize {
        self.0.len()
    }

    /// ROLE does not name connections. One more at an address is a new one, and restarts the age.
    /// True if there was a new one.
    pub fn update(&mut self, now: Monotonic, replicas: &[Replica]) -> bool {
        let mut any_new = false;
        self.0
            .retain(|link| replicas.iter().any(|it| it.address == link.address));
        for Replica { address, acked } in replicas {
            let connections = replicas.iter().filter(|it| it.address == *address).count();
            match self.0.binary_search_by(|link| link.address.cmp(address)) {
                Ok(index) => {
                    let link = &mut self.0[index];
                    if connections > link.connections {
                        link.restart(now);
                        any_new = true;
                    }
                    link.connections = connections;
                    link.acked = *acked;
                }
                Err(index) => {
                    let link = Link {
                        address: address.clone(),
                        connections,
                        since: now,
                        acked: *acked,
                        vouch: Vouch::Unasked,
                    };
                    self.0.insert(index, link);
                    any_new = true;
                }
            }
        }
        any_new
    }

    pub fn restart_all(&mut self, now: Monotonic) {
        self.0.iter_mut().for_each(|link| link.restart(now));
    }

    pub fn counted(&self, now: Monotonic, terms: Terms) -> usize {
        self.counting(now, terms).count()
    }

    /// From when `needed` links count. `None` if fewer are attached.
    pub fn enough_from(&self, needed: usize, terms: Terms) -> Option<Monotonic> {
        let mut times: SmallVec<[_; 8]> = self.0.iter().map(|it| terms.counts_from(it)).collect();
        times.sort_unstable();
        times.get(needed - 1).copied()
    }

    /// The furthest that `needed` counted links have all acknowledged.
    pub fn confirmed(&self, now: Monotonic, needed: usize, terms: Terms) -> Option<Offset> {
        let mut acks: SmallVec<[_; 8]> = self.counting(now, terms).map(|it| it.acked).collect();
        acks.sort_unstable();
        acks.iter().rev().nth(needed - 1).copied()
    }

    fn counting(&self, now: Monotonic, terms: Terms) -> impl Iterator<Item = &Link> {
        let counts = move |link: &&Link| terms.counts_from(link) <= now;
        self.0.iter().filter(counts)
    }

    /// When a question is next worth sending. None is while this server is unclean.
    pub fn next_question(&self, now: Monotonic, lacking: bool, terms: Terms) -> Option<Monotonic> {
        let due = |link: &Link| {
            let at = link.ask_at(lacking)?.max(terms.clean_at).max(now);
            (at < terms.counts_from(link)).then_some(at)
        };
        self.0.iter().filter_map(due).min()
    }

    /// Every link hears a question, so it serves for all that have none open.
    pub fn ask(&mut self, at: Monotonic, after: Offset) {
        for link in &mut self.0 {
            if matches!(link.vouch, Vouch::Unasked | Vouch::Missed { .. }) {
                link.vouch = Vouch::Sent { at, after };
            }
        }
    }

    /// Moves each open question on. True if one now needs an acknowledgement to be asked for.
    pub fn hear_answers(&mut self, now: Monotonic, end: Offset) -> bool {
        let mut needs_ack = false;
        for link in &mut self.0 {
            link.vouch = match link.vouch {
                Vouch::Sent { at, .. } | Vouch::Awaited { at, .. } if now > at + ANSWER_WITHIN => {
                    Vouch::Missed { at }
                }
                Vouch::Sent { at, after } if end > after => {
                    needs_ack = true;
                    Vouch::Awaited { at, end }
                }
                Vouch::Awaited { end, .. } if link.acked >= end => Vouch::Given,
                unchanged => unchanged,
            };
        }
        needs_ack
    }

    pub fn any_question_open(&self) -> bool {
        let is_open =
            |link: &Link| matches!(link.vouch, Vouch::Sent { .. } | Vouch::Awaited { .. });
        self.0.iter().any(is_open)
    }

    pub fn check_invariants(&self) {
        assert!(self.0.is_sorted_by(|a, b| a.address < b.address));
        for link in &self.0 {
            assert!(link.connections > 0);
            if let Vouch::Sent { at, .. } | Vouch::Awaited { at, .. } | Vouch::Missed { at } =
                link.vouch
            {
                assert!(at >= link.since, "a question is older than its link");
            }
        }
    }
}
