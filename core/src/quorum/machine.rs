//! The state machine, and how to call it.

use super::gate::Shut;
use super::links::{Links, Terms};
use super::settings::Settings;
use super::stream::{Message, Replica, Stream};
use super::writes::{Verdict, WriteId, Writes};
use crate::{Millis, Monotonic};

/// While an acknowledgement is awaited. A server can run a command or hear a replica between its last
/// poll and its sleep.
const POLL_EVERY: Millis = Millis(1);

/// What the server reports, whether the mode is on or off.
#[derive(Clone, Debug)]
pub enum Event {
    /// One connection of a replica came online, and ROLE now lists these.
    LinkOpened(Vec<Replica>),
    /// ROLE now lists these, as when a connection has closed.
    LinksChanged(Vec<Replica>),
    /// A promotion or a demotion.
    RoleChanged,
    /// A data set was loaded, by a full resync too, or a database was flushed or swapped.
    DataReplaced,
    ClockSteppedForward,
}

/// Majority mode on one server. It reads no clock and sends nothing.
///
/// The caller, with times that never fall:
///
/// 1. Passes on every [`Event`] to [`handle`](Self::handle), and the settings to
///    [`configure`](Self::configure).
/// 2. Asks the [`gate`](Self::gate) before each write. While the mode is on, it then calls
///    [`wrote`](Self::wrote) and holds the reply. Each write must add to the replication stream,
///    even one that changes nothing, or an old acknowledgement would confirm it.
/// 3. On a primary, calls [`poll`](Self::poll) before the event loop sleeps, if
///    [`wants_poll`](Self::wants_poll), and sends what that returns. By then every write and
///    message so far must be in the stream.
/// 4. After `poll`, `handle` or `configure`, takes each [`next_verdict`](Self::next_verdict), and
///    asks the gate again if requests wait for it.
/// 5. Does not let the event loop sleep past [`next_alarm`](Self::next_alarm).
/// 6. On a replica, sleeps for [`VOUCH_SLEEP`](super::VOUCH_SLEEP) on a [`Message::Vouch`], unless
///    it [`is_clean`](Self::is_clean).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quorum {
    settings: Settings,
    /// The last start, load, flush or forward step of the clock.
    disturbed_at: Monotonic,
    links: Links,
    /// None is unconfirmed while the mode is off.
    writes: Writes,
    /// The stream has a write or a question with no GETACK after it.
    owes_getack: bool,
}

impl Quorum {
    /// For a server that has just started. The mode is off.
    pub fn new(now: Monotonic) -> Self {
        Self {
            settings: Settings::default(),
            disturbed_at: now,
            links: Links::default(),
            writes: Writes::default(),
            owes_getack: false,
        }
    }

    pub fn configure(&mut self, settings: Settings) {
        self.settings = settings;
        if !settings.is_on() {
            self.abandon_writes();
        }
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.settings.is_on()
    }

    pub fn handle(&mut self, now: Monotonic, event: Event) {
        match event {
            Event::LinkOpened(replicas) => {
                // ROLE hides a connection that was reset, so its successor can pass for it.
                if !self.links.update(now, &replicas) {
                    self.links.restart_all(now);
                }
            }
            Event::LinksChanged(replicas) => _ = self.links.update(now, &replicas),
            Event::RoleChanged => {
                self.links.restart_all(now);
                self.abandon_writes();
            }
            Event::DataReplaced => self.disturbed_at = now,
            Event::ClockSteppedForward => {
                self.disturbed_at = now;
                self.links.restart_all(now);
            }
        }
    }

    /// Whether a write may be made now. It always may while the mode is off.
    pub fn gate(&self, now: Monotonic) -> Result<(), Shut> {
        if !self.is_on() {
            return Ok(());
        }
        let (attached, needed) = (self.links.attached(), self.settings.links_needed());
        let allowed = self.settings.nodes() - 1;
        match self.links.enough_from(needed, self.terms()) {
            None => Err(Shut::TooFewReplicas { attached, needed }),
            Some(_) if attached > allowed => Err(Shut::TooManyReplicas { attached, allowed }),
            Some(from) if now < from => Err(Shut::YoungLinks {
                opens_in: now.until(from),
            }),
            Some(_) if self.any_overdue(now) => Err(Shut::Unconfirmed),
            Some(_) => Ok(()),
        }
    }

    /// Each write gets exactly one verdict, and verdicts come in the order of the writes.
    pub fn wrote(&mut self, now: Monotonic) -> WriteId {
        debug_assert!(self.is_on());
        self.writes.push(now)
    }

    /// False when a poll would do nothing, which saves reading ROLE.
    pub fn wants_poll(&self, now: Monotonic) -> bool {
        self.is_on()
            && (self.writes.any_unconfirmed()
                || self.owes_getack
                || self.links.any_question_open()
                || self.next_question(now) == Some(now))
    }

    /// `now` is read after the server last heard from a replica. A `Vouch` needs a second poll, once
    /// it is in the stream.
    pub fn poll(&mut self, now: Monotonic, stream: Stream<'_>) -> Option<Message> {
        if !self.is_on() {
            return None;
        }
        self.links.update(now, stream.replicas);
        self.owes_getack |= self.links.hear_answers(now, stream.end);
        self.owes_getack |= self.writes.locate(stream.end);
        let needed = self.settings.links_needed();
        let confirmed = self.links.confirmed(now, needed, self.terms());
        self.writes.judge(now, self.settings.timeout(), confirmed);

        if !stream.may_send {
            None
        } else if self.next_question(now) == Some(now) {
            self.links.ask(now, stream.end);
            Some(Message::Vouch(self.settings.grace()))
        } else {
            std::mem::take(&mut self.owes_getack).then_some(Message::GetAck)
        }
    }

    pub fn next_verdict(&mut self) -> Option<(WriteId, Verdict)> {
        self.writes.next_verdict()
    }

    /// When a poll is next due, or time alone opens the gate. A message that a pause holds back sets
    /// no alarm, and goes with the first poll after the pause.
    pub fn next_alarm(&self, now: Monotonic) -> Option<Monotonic> {
        if !self.is_on() {
            return None;
        }
        if self.writes.any_waiting() || self.links.any_question_open() {
            return Some(now + POLL_EVERY);
        }
        let needed = self.settings.links_needed();
        let opening = self.links.enough_from(needed, self.terms());
        let times = [opening, self.next_question(now)].into_iter().flatten();
        times.filter(|&at| at > now).min()
    }

    /// Whether this server still has every lease that it confirmed within `grace`.
    pub fn is_clean(&self, now: Monotonic, grace: Millis) -> bool {
        now >= self.disturbed_at + grace
    }

    pub fn attached_links(&self) -> usize {
        self.links.attached()
    }

    pub fn counted_links(&self, now: Monotonic) -> usize {
        self.links.counted(now, self.terms())
    }

    /// Panics if an invariant is broken.
    pub fn check_invariants(&self) {
        self.links.check_invariants();
        self.writes.check_invariants();
        assert!(self.is_on() || !(self.writes.any_unconfirmed() || self.owes_getack));
    }

    fn terms(&self) -> Terms {
        let grace = self.settings.grace();
        let clean_at = self.disturbed_at + grace;
        Terms { grace, clean_at }
    }

    fn any_overdue(&self, now: Monotonic) -> bool {
        self.writes.any_overdue(now, self.settings.timeout())
    }

    /// A link that counts but has gone silent is as good as lacking.
    fn next_question(&self, now: Monotonic) -> Option<Monotonic> {
        let too_few = self.counted_links(now) < self.settings.links_needed();
        let lacking = too_few || self.any_overdue(now);
        self.links.next_question(now, lacking, self.terms())
    }

    fn abandon_writes(&mut self) {
        self.writes.abandon();
        self.owes_getack = false;
    }
}
