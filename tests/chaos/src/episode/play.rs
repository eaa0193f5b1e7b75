//! The course of each episode.

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::PATIENCE;
use rand::seq::IndexedRandom;
use rand::{random_bool, random_range, rng};

use super::stopwatch::Stopwatch;
use super::turmoil::Turmoil;
use crate::fault::Episode;
use crate::fault::Strike::{self, *};
use crate::history::{MS, Micros, now};
use crate::stage::Stage;

const STORM_FAULTS: usize = 5;
#[rustfmt::skip]
const STORM: [Strike; 15] = [
    KillPrimary, KillPrimary, KillReplica, EmptyPrimary, EmptyReplica, PausePrimary, PauseReplica,
    IsolatePrimary, LagReplica, OneWayLink, OneWayLink, FlappingLink, FlappingLink, ForceFailover,
    ForceFailover,
];

/// Long enough for a replica to miss some grants, and for Sentinel to learn who may be promoted.
const LAG_MS: i64 = 600;
/// A primary asks its replicas to vouch every 400 ms. A longer wait than this is for links to age.
const SLOW_PATH: Micros = 1000 * MS;
const TICK: Duration = Duration::from_millis(25);

/// One episode under way.
pub struct Play<'a> {
    pub turmoil: Turmoil<'a>,
    first_primary: usize,
    pub failed_over: bool,
    last_tick: Micros,
    with_young_links: Micros,
    pub slow_path: Option<SlowPath>,
}

/// What had happened by the time that the primary was found waiting for its links to age.
pub struct SlowPath {
    pub primary_restarted: bool,
    pub loads: usize,
}

impl<'a> Play<'a> {
    pub fn new(stage: &'a mut Stage) -> Self {
        let turmoil = Turmoil::new(stage);
        Self {
            first_primary: turmoil.group.primary(),
            turmoil,
            failed_over: false,
            last_tick: now(),
            with_young_links: 0,
            slow_path: None,
        }
    }

    /// Returns the reading of the [`Stopwatch`], if the episode has one.
    pub fn run(&mut self, episode: Episode) -> Option<Micros> {
        let (primary, step_ms) = (self.first_primary, random_range(2000..6000));
        match episode {
            Episode::Crash => return self.crash_and_time(),
            Episode::ReplicaCrash => self.strike_for(KillReplica, 1500),
            Episode::SecondCrash => {
                self.turmoil.strike(KillPrimary);
                if random_bool(0.5) {
                    self.until_replaced();
                    self.pause(random_range(0..200));
                    self.strike_for(KillPrimary, 1000);
                } else {
                    self.pause(random_range(0..2000));
                    self.strike_for(KillReplica, 1000);
                }
            }
            Episode::LaggingPromotion => {
                self.strike_for(LagReplica, LAG_MS);
                self.replace_by(KillPrimary, 1000);
            }
            Episode::EmptyRestart => self.strike_for(EmptyPrimary, 1000),
            Episode::Partition => self.replace_by(IsolatePrimary, 3000),
            Episode::Pause => self.replace_by(PausePrimary, 500),
            Episode::Takeover => {
                self.strike_for(LagReplica, LAG_MS);
                self.strike_for(ForceFailover, 2000);
            }
            Episode::ClockForward => self.step_and_correct(primary, step_ms),
            Episode::ClockAnyWay => {
                let node = self.turmoil.group.nodes()[random_range(0..3)];
                self.step_and_correct(node, if random_bool(0.5) { step_ms } else { -step_ms });
            }
            Episode::ClockForwardAndCrash => {
                self.turmoil.step_clock(primary, 6000);
                self.pause(300);
                self.replace_by(KillPrimary, 2000);
            }
            Episode::Storm => self.storm(),
        }
        None
    }

    fn strike_for(&mut self, strike: Strike, ms: i64) {
        self.turmoil.strike(strike);
        self.pause(ms);
    }

    /// Strikes the primary, and lets its successor work for `ms`.
    fn replace_by(&mut self, strike: Strike, ms: i64) {
        self.turmoil.strike(strike);
        self.until_replaced();
        self.pause(ms);
    }

    /// The clock stays wrong until grants have resumed. After its correction the episode lasts
    /// for a grace period, and until the true time has passed every token.
    fn step_and_correct(&mut self, node: usize, step_ms: i64) {
        self.turmoil.step_clock(node, step_ms);
        self.pause(self.grace_ms() + 1000);
        self.mend_all();
        self.pause(self.grace_ms().max(step_ms.abs()));
    }

    fn storm(&mut self) {
        let mut left = STORM_FAULTS;
        while left > 0 {
            if self.turmoil.in_force() > 1 && random_bool(0.4) {
                self.turmoil.mend_one();
            } else if self
                .turmoil
                .strike(*STORM.choose(&mut rng()).expect("there are some"))
            {
                left -= 1;
            } else {
                self.pause(20);
                continue;
            }
            self.pause(random_range(0..1500));
        }
    }

    pub fn mend_all(&mut self) {
        while self.turmoil.in_force() > 0 {
            self.turmoil.mend_one();
            self.pause(random_range(0..300));
        }
    }

    fn crash_and_time(&mut self) -> Option<Micros> {
        let nodes = self.turmoil.stage.deployment.nodes();
        let replicas = self.turmoil.group.others().into_iter();
        let stopwatch = Stopwatch::start(replicas.map(|node| nodes[node].port()));
        self.turmoil.strike(KillPrimary);
        self.until("the new primary grants", |_| stopwatch.reading().is_some());
        self.pause(500);
        stopwatch.reading()
    }

    fn until_replaced(&mut self) {
        let old = self.first_primary;
        self.until("a replica is promoted", |it| it.group.primary() != old);
    }

    fn pause(&mut self, ms: i64) {
        let end = now() + ms * MS;
        self.until("the pause is over", |_| now() >= end);
    }

    /// All waiting goes through here, so that links go on flapping and the group is watched.
    pub fn until(&mut self, what: &str, mut done: impl FnMut(&mut Turmoil) -> bool) {
        let give_up = now() + PATIENCE.as_micros() as Micros;
        while !done(&mut self.turmoil) {
            assert!(now() < give_up, "gave up waiting until {what}");
            sleep(TICK);
            self.tick();
        }
    }

    fn tick(&mut self) {
        self.turmoil.flap();
        let group = &mut self.turmoil.group;
        group.refresh_roles();
        self.failed_over |= group.primary() != self.first_primary;
        if group
            .primary_member()
            .reports("lock_cannot_grant_reason:young-links")
        {
            self.with_young_links += now() - self.last_tick;
            if self.with_young_links > SLOW_PATH && self.slow_path.is_none() {
                self.slow_path = Some(SlowPath {
                    primary_restarted: self.turmoil.restarted.contains(&group.primary()),
                    loads: self.loads(),
                });
            }
        }
        self.last_tick = now();
    }

    pub fn grace_ms(&self) -> i64 {
        self.turmoil.stage.grace_ms.cast_signed()
    }

    /// How many full resyncs the group's logs tell of.
    pub fn loads(&self) -> usize {
        let nodes = self.turmoil.stage.deployment.nodes();
        let loads = |node: usize| nodes[node].log().matches("sync: Loading DB").count();
        self.turmoil.group.nodes().into_iter().map(loads).sum()
    }
}
