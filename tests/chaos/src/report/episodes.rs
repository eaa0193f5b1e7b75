//! The totals of majority mode's episodes.

use std::collections::BTreeMap;

use crate::check;
use crate::fault::Episode;
use crate::history::{History, MS, Micros};
use crate::plan::Quota;

const PROMPT: Micros = 100 * MS;

#[derive(Default)]
pub struct EpisodeTotals {
    counts: BTreeMap<String, usize>,
    faults: usize,
    overlapping: usize,
    /// Of each timed failover.
    first_grants: Vec<Micros>,
    /// Timed failovers that were prompt, and in which the renewing holder kept its lock.
    smooth: usize,
    replica_crashes: usize,
    unnoticed_replica_crashes: usize,
}

impl EpisodeTotals {
    pub fn add(&mut self, history: &History) {
        for played in &history.episodes {
            let episode = played.episode;
            self.count(format!("episode {episode:?}"));
            if played.failed_over {
                self.count("episodes with a failover".to_owned());
            }
            if let Some(delay) = played.slow_path {
                self.count(format!("episode {episode:?}, on the slow path"));
                self.count(format!("slow path, by {delay:?}"));
            }
            if let Some(repair) = played.repair {
                self.count(format!("repair by hand: {repair:?}"));
            }
            if check::is_uncovered(played) {
                self.count("unchecked: a failover met a step of a clock".to_owned());
            }
            for struck in &played.strikes {
                self.count(format!("fault {:?}", struck.strike));
            }
            self.faults += played.strikes.len();
            self.overlapping += played.overlapping();
            if let Some(delay) = played.first_grant_after {
                let kept = check::renewing_holder_kept_its_lock(&history.turns, played.span);
                self.first_grants.push(delay);
                self.smooth += usize::from(kept && delay <= PROMPT);
                if !kept {
                    self.count("timed failovers that no renewing holder lasted through".to_owned());
                }
                if delay > PROMPT {
                    self.count("timed failovers with a late first grant".to_owned());
                }
            }
            if episode == Episode::ReplicaCrash {
                self.replica_crashes += 1;
                let failed = check::failed_calls(&history.turns, played.span);
                self.unnoticed_replica_crashes += usize::from(failed == 0);
            }
        }
    }

    fn count(&mut self, what: String) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn lines(&self) -> Vec<(usize, String)> {
        let mut lines = Vec::from_iter(self.counts.iter().map(|(what, &n)| (n, what.clone())));
        let mut delays = self.first_grants.clone();
        delays.sort_unstable();
        for (name, tenths) in [("median", 5), ("90th percentile", 9), ("longest", 10)] {
            let rank = (delays.len() * tenths).div_ceil(10);
            let what = format!("ms from a replica's attaching to the first grant, {name}");
            lines.extend(
                delays[..rank]
                    .last()
                    .map(|delay| ((delay / MS) as usize, what)),
            );
        }
        lines
    }

    /// What was counted, the count, and the least that will do.
    pub fn against(&self, quota: &Quota) -> Vec<(&'static str, usize, usize)> {
        let mut counts = vec![(
            "faults in majority mode",
            self.faults,
            quota.majority_faults,
        )];
        if quota.is_full_length {
            counts.extend([
                (
                    "of them began during another",
                    self.overlapping,
                    self.faults.div_ceil(3),
                ),
                (
                    "timed failovers were prompt and kept the renewing holder",
                    self.smooth,
                    (self.first_grants.len() * 9).div_ceil(10),
                ),
                (
                    "crashes of a replica failed no call",
                    self.unnoticed_replica_crashes,
                    self.replica_crashes,
                ),
            ]);
        }
        counts
    }
}
