//! Which drills a run consists of, and which of them run side by side.

use std::thread;

use holdfast_testkit::Setup;

use super::rig::Drilled;
use super::upgrade::Route::{self, ForwardAndBack, InMajorityMode, IntoMajorityMode};
use super::verdict::{Demands, judge};
use super::{outage, upgrade};
use crate::client::TAGS;
use crate::history::MS;
use crate::stage::Programs;

#[derive(Clone, Copy, PartialEq)]
pub enum Drills {
    Upgrades,
    /// One shard stands for a Cluster, and the machine may be busy.
    ShortUpgrades,
    Outages,
}

#[derive(Clone, Copy)]
struct Drill<'a> {
    programs: &'a Programs,
    setup: Setup,
    /// None for the outages.
    route: Option<Route>,
}

/// Runs those whose titles contain `only`, and tells whether there were any and all of them passed.
pub fn run_all(drills: Drills, programs: &[Programs], only: &str) -> bool {
    let (setups, routes): (&[_], &[_]) = match drills {
        Drills::Upgrades => (
            &[Setup::Sentinel, Setup::Cluster],
            &[
                Some(IntoMajorityMode),
                Some(ForwardAndBack),
                Some(InMajorityMode),
            ],
        ),
        Drills::ShortUpgrades => (&[Setup::Sentinel, Setup::Cluster], &[Some(ForwardAndBack)]),
        Drills::Outages => (&Setup::ALL, &[None]),
    };
    // Outages are mostly waiting, so two cores can carry those of every server at once.
    let at_once = if drills == Drills::Outages {
        programs.len()
    } else {
        1
    };
    let mut verdicts = Vec::new();
    for batch in programs.chunks(at_once) {
        let mut chosen = Vec::new();
        for programs in batch {
            for &setup in setups {
                chosen.extend(routes.iter().map(|&route| Drill {
                    programs,
                    setup,
                    route,
                }));
            }
        }
        chosen.retain(|drill| drill.title().contains(only));
        // The checker waits until all are over, since it would slow those that are being timed.
        let outcomes = thread::scope(|scope| {
            let threads = Vec::from_iter(chosen.iter().map(|it| scope.spawn(|| it.run(drills))));
            Vec::from_iter(threads.into_iter().map(|it| it.join().unwrap_or_default()))
        });
        for (drill, drilled) in chosen.iter().zip(outcomes) {
            let title = drill.title();
            (drilled.run.save(&title)).expect("the target directory is writable");
            let (passed, report) = judge(&title, &drilled, drills.demands());
            println!("{report}");
            verdicts.push(passed);
        }
    }
    let failed = verdicts.iter().filter(|passed| !**passed).count();
    println!(
        "drills: {} passed, {failed} failed",
        verdicts.len() - failed
    );
    failed == 0 && !verdicts.is_empty()
}

impl Drills {
    fn demands(self) -> Demands {
        Demands {
            keeps_locks: self != Self::Outages,
            longest_pause: (self == Self::Upgrades).then_some(1000 * MS),
        }
    }
}

impl Drill<'_> {
    fn title(&self) -> String {
        let what = self
            .route
            .map_or("outages".to_owned(), |it| format!("{it:?}"));
        format!("{}, {:?}, {what}", self.programs.server_name, self.setup)
    }

    fn run(&self, drills: Drills) -> Drilled {
        let most_groups = if drills == Drills::ShortUpgrades {
            1
        } else {
            TAGS.len()
        };
        match self.route {
            Some(route) => upgrade::run(self.programs, self.setup, route, most_groups),
            None => outage::run(self.programs, self.setup),
        }
    }
}
