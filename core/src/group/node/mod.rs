//! The state machine, and how to call it.

mod messages;

use super::adoption::Keyspace;
use super::common::Common;
use super::follower::Follower;
use super::leader::Leader;
use super::news::{News, Receipt, Standing};
use super::peers::Peers;
use super::recovery::Recovery;
use super::settings::Facts;
use super::witness::Witnessing;
use crate::error::Error;
use crate::journal::history::Moment;
use crate::journal::{
    Contents, Done, Entry, File, Frame, Head, Id, Job, Journal, Machine, Unusable,
};
use crate::rule::Rule;
use crate::shut::Shut;
use crate::units::{Clocks, Millis, Monotonic, Token};

/// While anything but a command can change a primary's standing.
const POLL_EVERY: Millis = Millis(50);

pub(super) enum Role {
    /// The server is starting, or loading its data as a primary.
    Idle,
    Follower(Follower, String, u16),
    Recovering(Box<Recovery>),
    Leading(Box<Leader>),
    Closed,
}

/// One server's part in its group. The host, with a monotonic clock that runs on from one start to the
/// next until a reboot:
///
/// 1. Runs the jobs of [`next_sync`](Self::next_sync) and [`next_rewrite`](Self::next_rewrite), and
///    gives each back to [`finish`](Self::finish). It asks several times a second, and at once if the
///    node [`has_urgent_job`](Self::has_urgent_job).
/// 2. Says what the server is, with [`stand_by`](Self::stand_by), [`recover`](Self::recover) and
///    [`follow`](Self::follow), and keeps the [`facts`](Self::facts) true.
/// 3. On a replica, has one connection at a time to the primary. There it sends each
///    [`report`](Self::report), and has the node [`obey`](Self::obey) the reply. After `follow`, no
///    reply from an earlier connection may be obeyed.
/// 4. Lets the node [`hear`](Self::hear) each report, and answers with [`order_for`](Self::order_for)
///    once it [`has_order_for`](Self::has_order_for) that client.
/// 5. After any of that on a primary, and by [`next_poll`](Self::next_poll), calls
///    [`poll`](Self::poll), and gives the news to the engine before anything else.
/// 6. In a Cluster, carries [`take_bus_messages`](Self::take_bus_messages) to
///    [`hear_bus`](Self::hear_bus).
pub struct Node<F> {
    pub(super) common: Common<F>,
    pub(super) role: Role,
    pub(super) recoveries: u64,
}

impl<F: File> Node<F> {
    /// `seed` is random.
    pub fn open(
        files: [F; 2],
        machine: Machine,
        facts: Facts,
        seed: u64,
        now: Monotonic,
    ) -> Result<Self, Unusable> {
        let (journal, is_copy) = Journal::open(files, machine, now)?;
        let mut common = Common {
            journal,
            facts,
            peers: Peers::default(),
            witnessing: Witnessing::default(),
            started_at: now,
            seed,
        };
        if is_copy || common.id() == Id::default() {
            // The original may go on, or have done so. A lone one's table is still the best there is.
            common.journal.meta.is_lone_copy |= common.is_alone();
            common.journal.meta.node = common.fresh_id();
            common.journal.meta.wards.clear();
        }
        common.journal.save_meta();
        Ok(Self {
            common,
            role: Role::Idle,
            recoveries: 0,
        })
    }

    pub fn facts(&mut self) -> &mut Facts {
        &mut self.common.facts
    }

    #[inline]
    pub fn has_urgent_job(&self) -> bool {
        self.common.journal.has_urgent_job()
    }

    /// If so, a [`poll`](Self::poll) tells the engine why.
    #[inline]
    pub fn cannot_store(&self) -> bool {
        self.common.journal.trouble().is_some()
    }

    pub fn next_sync(&mut self, now: Monotonic) -> Option<Job<F>> {
        self.common.journal.next_sync(now)
    }

    pub fn next_rewrite(&mut self, now: Monotonic) -> Option<Job<F>> {
        self.common.journal.next_rewrite(now)
    }

    pub fn finish(&mut self, done: Done<F>) {
        self.common.journal.finish(done);
    }

    /// Whether all that had to be synced has been.
    pub fn is_settled(&self) -> bool {
        self.common.journal.is_settled()
    }

    fn take_role(&mut self, role: Role) {
        if !matches!(self.role, Role::Closed) {
            self.common.journal.cancel_replacement();
            self.common.journal.drop_table(false);
            self.common.witnessing.forget_witnesses();
            self.role = role;
        }
    }

    pub fn stand_by(&mut self) {
        self.take_role(Role::Idle);
    }

    /// For a primary that has started, loaded data, been promoted, or had its clock stepped.
    pub fn recover(&mut self, now: Monotonic) {
        self.recoveries += 1;
        self.take_role(Role::Recovering(Recovery::new(now, false).into()));
    }

    /// The server now replicates the one at this address.
    pub fn follow(&mut self, host: String, port: u16) {
        self.common.peers = Peers::default();
        self.common.set_aof_has_all(false);
        if !std::mem::replace(&mut self.common.journal.meta.has_replicated, true) {
            self.common.journal.save_meta();
        }
        self.take_role(Role::Follower(Follower::default(), host, port));
    }

    /// For a Cluster node that has been reset, and has no locks.
    pub fn leave_group(&mut self) {
        self.stand_by();
        self.common.join(None);
    }

    /// For a clean stop. The host then syncs.
    pub fn close(&mut self) {
        self.take_role(Role::Closed);
        self.common.journal.close();
    }

    pub fn poll(&mut self, now: Clocks) -> News {
        self.advance(now);
        let common = &mut self.common;
        match &mut self.role {
            Role::Leading(leader) => {
                let floors = common.peers.all().filter_map(|peer| peer.state.as_ref());
                let floor = floors.map(|state| state.floor).max().unwrap_or_default();
                News {
                    adopted: leader.adopted.take(),
                    handed_over: leader.handed_over.take(),
                    floor: floor.min(Token::MAX_RESTORED),
                    ..leader.standing(common, now.monotonic).into()
                }
            }
            Role::Recovering(recovery) => {
                let shut = common.journal_trouble().err();
                let mut news = News::from(Standing::Lost(shut.unwrap_or(recovery.shut.clone())));
                if let Some(adoption) = &mut recovery.adoption
                    && matches!(adoption.keyspace, Keyspace::Wanted)
                {
                    let Id(number) = common.fresh_id();
                    (adoption.keyspace, news.wants_keyspace) =
                        (Keyspace::Asked(number), Some(number));
                }
                news
            }
            _ => Standing::Lost(Shut::Recovering).into(),
        }
    }

    /// Whether it leads a group that has not been used, or is about to.
    fn has_unused_group(&self) -> bool {
        let is_unused = |head: &Head| head.is_unused;
        let had_one = self.common.is_alone() && self.common.journal.head().is_some_and(is_unused);
        match &self.role {
            Role::Recovering(it) => it.adoption.as_ref().map_or(had_one, |it| it.head.is_unused),
            role => had_one && matches!(role, Role::Leading(_)),
        }
    }

    fn advance(&mut self, now: Clocks) {
        // At once, since the old member may have hung up by the time that this node leads.
        if self.has_unused_group()
            && Rule::YieldWhileUnused.holds()
            && let Some(group) = self.common.older_group()
        {
            self.recover(now.monotonic);
            self.common.join(Some(group));
        }
        if let Role::Recovering(recovery) = &mut self.role
            && recovery.poll(&mut self.common, now)
        {
            let leader = Leader::new(&mut self.common, recovery.has_founded, now.monotonic);
            self.role = Role::Leading(leader.into());
        }
        if let Role::Leading(leader) = &mut self.role
            && !leader.poll(&mut self.common, now.monotonic)
        {
            // What the witnesses have said still stands, and may be why.
            let witnessing = std::mem::take(&mut self.common.witnessing);
            self.recover(now.monotonic);
            self.common.witnessing = witnessing;
            self.advance(now);
        }
    }

    pub fn next_poll(&self, now: Monotonic) -> Option<Monotonic> {
        let common = &self.common;
        let is_quiet = common.peers.by_client.is_empty() && common.witnessing.is_idle();
        let regular = now + POLL_EVERY;
        match &self.role {
            Role::Leading(leader) => match leader.young_for(common, now) {
                None if is_quiet && common.is_alone() && common.journal.trouble().is_none() => None,
                left => (common.peers.all())
                    .filter_map(|peer| leader.batch_end(peer).filter(|&end| end > now))
                    .chain(left.map(|left| now + left))
                    .chain([regular])
                    .min(),
            },
            Role::Recovering(_) => Some(regular),
            _ => (!is_quiet).then_some(regular),
        }
    }

    /// Whether it leads alone, or waits only for its own jobs and its engine before it does.
    pub fn needs_no_other_node(&self) -> bool {
        let common = &self.common;
        let may_lead = match &self.role {
            Role::Recovering(recovery) => recovery.shut == Shut::Recovering,
            role => matches!(role, Role::Leading(_)),
        };
        let founds = common.group().is_none() && common.facts.settings.founders() == 1
            || common.journal.meta.is_lone_copy;
        let is_alone = common.is_alone() || founds || common.facts.settings.opts_out();
        may_lead
            && is_alone
            && common.facts.settings.fixed_size().is_none()
            && common.journal.trouble().is_none()
    }

    #[inline]
    pub fn append(&mut self, entry: &Entry, now: Monotonic) -> Receipt {
        let Role::Leading(leader) = &mut self.role else {
            return Receipt::Refused;
        };
        let frame = Frame::Records {
            reach: entry.reach,
            time: entry.time,
            records: &entry.records,
        };
        leader.append(&mut self.common, &frame, now)
    }

    pub fn contents(&self) -> Contents<F> {
        self.common.journal.contents()
    }

    /// When it was last given a table. It lacks the history before that, unless it has traded for it.
    pub fn unbroken_since(&self) -> Option<Moment> {
        self.common.journal.unbroken_since
    }

    /// The answer to [`News::wants_keyspace`].
    pub fn take_keyspace(&mut self, number: u64, locks: Entry) {
        if let Role::Recovering(recovery) = &mut self.role
            && let Some(adoption) = &mut recovery.adoption
            && matches!(adoption.keyspace, Keyspace::Asked(asked) if asked == number)
        {
            adoption.keyspace = Keyspace::Got(locks.records);
        }
    }

    /// `LOCK.RECOVER FORCE`. Returns false, and does nothing, on a primary that grants or is about to.
    pub fn force(&mut self, now: Clocks) -> bool {
        let is_stuck = match &self.role {
            Role::Recovering(recovery) => recovery.shut != Shut::Recovering,
            Role::Leading(leader) => {
                let standing = leader.standing(&self.common, now.monotonic);
                let grace_until = self.common.journal.head().map(|head| head.grace_until);
                grace_until > Some(now.wall.millis())
                    || matches!(standing, Standing::Leading { gate: Err(shut), .. } if shut.name() == "too-few-replicas")
            }
            _ => false,
        };
        if is_stuck {
            self.recoveries += 1;
            self.take_role(Role::Recovering(Recovery::new(now.monotonic, true).into()));
        }
        is_stuck
    }

    /// `LOCK.FORGET`.
    pub fn forget(&mut self, id: Id, now: Monotonic) -> Result<(), Error> {
        let common = &mut self.common;
        let (Role::Leading(leader), Some(head)) = (&mut self.role, common.journal.head()) else {
            return Err(match &self.role {
                Role::Recovering(recovery) => recovery.shut.clone().into(),
                _ => Shut::Recovering.into(),
            });
        };
        let is_present = |id| common.is_present(head.group, id, now);
        if !head.lists.iter().any(|list| list.has(id)) {
            Err(Error::NoSuchMember)
        } else if is_present(id) {
            Err(Error::MemberIsPresent)
        } else if !(head.lists).have_most_voters(common.facts.settings.least(), is_present) {
            Err(common.too_few(head.group, &head.lists, now).into())
        } else {
            leader.members.forgotten.insert(id);
            common
                .peers
                .by_client
                .retain(|_, it| it.state.as_ref().is_none_or(|it| it.node != id));
            common.peers.have_changed = true;
            Ok(())
        }
    }
}
