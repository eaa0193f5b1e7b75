//! The engine: what is known about locks beyond their holders, and every decision about them.
//!
//! Commands, timers and events all take one path: open the key, which drops lapsed holders
//! (`commit`); decide (`acquire`, `holder`); commit the change (`commit`); serve the queue
//! (`handoff`). docs/design.md argues why that is correct.

mod acquire;
mod alarms;
mod commit;
mod deadlock;
mod handoff;
mod holder;
mod inspect;
mod notices;
mod queue;
mod rechecks;
mod replay;
mod stats;
mod watch;

pub use acquire::{Acquired, Granted, Grants, Outcome};
pub use inspect::{HolderView, LockView, Mode, WaiterView};
pub use notices::Notice;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::tokens::Floor;
use crate::{ClientId, Host, KeyName, Millis, Monotonic, Token, UnixMs, UnixUs};
use alarms::Alarms;
use queue::{Arrival, Place, Wait};
use rechecks::Rechecks;
use stats::Stats;
use watch::Watches;

type Owner = Rc<[u8]>;

/// One grant, named so that it can be found again.
type GrantId = (KeyName, Token);

/// How many keys one turn may hand over or look after, before it lets other clients be heard.
const WORK_PER_TURN: usize = 64;

/// Nothing here is saved or replicated, except the floor.
pub struct Engine {
    floor: Floor,
    /// The start or the last promotion, from which the grace period runs.
    primary_since: Monotonic,
    watches: Watches,
    places: BTreeMap<Arrival, Place>,
    waits: BTreeMap<ClientId, Wait>,
    last_arrival: Arrival,
    /// The waits with `DETECT` that were found to close no cycle.
    detecting: BTreeSet<(Owner, ClientId)>,
    /// Each connection's ephemeral grants.
    bound: BTreeMap<ClientId, BTreeSet<GrantId>>,
    /// New grants whose reply has not gone out yet.
    undelivered: BTreeMap<ClientId, Vec<GrantId>>,
    alarms: Alarms,
    rechecks: Rechecks,
    stats: Stats,
}

impl Engine {
    pub fn new(now: Monotonic) -> Self {
        Self {
            floor: Floor::default(),
            primary_since: now,
            watches: Watches::default(),
            places: BTreeMap::new(),
            waits: BTreeMap::new(),
            last_arrival: Arrival::default(),
            detecting: BTreeSet::new(),
            bound: BTreeMap::new(),
            undelivered: BTreeMap::new(),
            alarms: Alarms::default(),
            rechecks: Rechecks::default(),
            stats: Stats::default(),
        }
    }

    #[inline(always)]
    pub fn turn<'t, H: Host>(&'t mut self, host: &'t mut H) -> Turn<'t, H> {
        // A turn that may end a wait reads the monotonic clock first. The other order would count a
        // pause between the readings as time waited, and the client would trust its lease too long.
        let moment = (!self.waits.is_empty()).then(|| host.monotonic_clock());
        let now_us = host.wall_clock();
        let now = now_us.millis();
        Turn {
            engine: self,
            host,
            now_us,
            now,
            moment,
            work_left: WORK_PER_TURN,
            serving: None,
        }
    }

    /// When [`Turn::tick`] must next run. The host asks after every turn.
    #[inline]
    pub fn next_alarm(&self) -> Option<Monotonic> {
        match (self.alarms.next(), self.rechecks.next()) {
            (Some(alarm), Some(recheck)) => Some(alarm.min(recheck)),
            (alarm, recheck) => alarm.or(recheck),
        }
    }

    pub fn floor(&self) -> Token {
        self.floor.get()
    }

    /// True when nothing is kept in memory for any key or connection.
    pub fn is_idle(&self) -> bool {
        self.watches.is_empty()
            && self.places.is_empty()
            && self.waits.is_empty()
            && self.detecting.is_empty()
            && self.bound.is_empty()
            && self.undelivered.is_empty()
            && self.next_alarm().is_none()
    }
}

/// One command, timer or event, during which time stands still.
pub struct Turn<'t, H: Host> {
    engine: &'t mut Engine,
    host: &'t mut H,
    now_us: UnixUs,
    now: UnixMs,
    /// Read on first use, since an uncontended call has no need of it.
    moment: Option<Monotonic>,
    work_left: usize,
    /// The key whose queue is being served, and so needs no alarm to be served.
    serving: Option<KeyName>,
}

impl<H: Host> Turn<'_, H> {
    fn moment(&mut self) -> Monotonic {
        *self
            .moment
            .get_or_insert_with(|| self.host.monotonic_clock())
    }

    /// `None` outside a grace period.
    #[inline(always)]
    fn grace_end(&mut self) -> Option<Monotonic> {
        let grace = self.host.policy().grace;
        let end = self.engine.primary_since + grace;
        (grace > Millis(0) && self.moment() < end).then_some(end)
    }

    #[inline(always)]
    fn grace_left(&mut self) -> Option<Millis> {
        self.grace_end().map(|end| self.moment().until(end))
    }

    fn spend(&mut self, work: usize) {
        self.work_left = self.work_left.saturating_sub(work);
    }
}
