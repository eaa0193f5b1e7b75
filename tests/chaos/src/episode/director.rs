//! Takes a group from one episode to the next, and sums each up.

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::wait_until;

use super::play::{Play, SlowPath};
use super::repair;
use crate::fault::Episode;
use crate::history::{Delay, MS, Micros, Played, Repair, Span, now};
use crate::stage::Stage;

const SETTLES_WITHIN: Micros = 15_000 * MS;

/// Plays episodes on one stage, one after another.
pub struct Director {
    /// From when no node has started, loaded data or seen its clock step within a grace period.
    clean_from: Micros,
}

impl Director {
    /// Waits until the new deployment grants.
    pub fn new(stage: &mut Stage) -> Self {
        let mut director = Self { clean_from: 0 };
        director.recover(&mut Play::new(stage));
        director
    }

    pub fn play(&mut self, stage: &mut Stage, episode: Episode) -> Played {
        if matches!(
            episode,
            Episode::Crash | Episode::ReplicaCrash | Episode::ClockForwardAndCrash
        ) {
            sleep(Duration::from_micros(
                (self.clean_from - now()).max(0).unsigned_abs(),
            ));
        }
        wait_until("the deployment has settled", || {
            stage.deployment.is_settled()
        });
        let mut play = Play::new(stage);
        let (start, loads) = (now(), play.loads());
        let began_clean = start >= self.clean_from;
        let first_grant_after = play.run(episode);
        let repair = self.recover(&mut play);
        let cause = |slow: &SlowPath| match slow {
            _ if episode.steps_a_clock() => Delay::ClockStep,
            SlowPath {
                primary_restarted: true,
                ..
            } => Delay::PrimaryRestarted,
            _ if slow.loads > loads => Delay::FullResync,
            _ if !began_clean => Delay::EarlierEpisode,
            _ => Delay::LateVouch,
        };
        Played {
            episode,
            span: Span::new(start, now()),
            slow_path: play.slow_path.as_ref().map(cause),
            failed_over: play.failed_over,
            first_grant_after,
            repair,
            strikes: play.turmoil.struck,
        }
    }

    fn recover(&mut self, play: &mut Play) -> Option<Repair> {
        play.mend_all();
        let (mut repair, overdue) = (None, now() + SETTLES_WITHIN);
        play.until("the deployment has settled", |it| {
            let settled = it.lift_bars() && it.stage.deployment.is_settled();
            if !settled && repair.is_none() && now() > overdue {
                repair = repair::attempt(it);
            }
            settled
        });
        self.clean_from = now() + play.grace_ms() * MS;
        play.until("the primary grants", |it| {
            it.group.primary_member().grants()
        });
        repair
    }
}
