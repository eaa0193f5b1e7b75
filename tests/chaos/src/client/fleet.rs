//! Starts the drivers and the workers' threads, and gathers the turns.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use rand::seq::IndexedRandom;

use super::job::Habit::{self, Abandon, Contend, Lead, Probe, Trust};
use super::keeper::Keeper;
use super::session::Session;
use super::setting::{Setting, Workload};
use super::worker::Worker;
use crate::history::Turn;

const LASTING_DRIVERS: usize = 2;

/// A client stays with a primary until that fails it. Newcomers find the latest one, so with both
/// a partition has clients on each side.
const TURNS_OF_A_NEWCOMER: usize = 8;

/// The workers that are dealt out among the lasting drivers, and those that come anew.
fn crew(workload: Workload) -> (Vec<Habit>, &'static [Habit]) {
    let paced = [&[Contend; 5][..], &[Abandon; 3], &[Lead; 2], &[Trust; 2]].concat();
    // Each lasting driver is dealt one for each tag.
    let probes = workload.tags().iter();
    let probes = probes.flat_map(|&tag| [Probe(tag); LASTING_DRIVERS]);
    match workload {
        Workload::OneGroup => (paced, &[Contend, Abandon, Abandon]),
        Workload::Probed => (probes.chain(paced).collect(), &[Contend, Abandon]),
    }
}

/// Scenarios take turns at the drivers, since some cost a second of CPU to start.
fn next_drivers(all: &[String]) -> impl Iterator<Item = &String> {
    static DEALT: AtomicUsize = AtomicUsize::new(0);
    let first = DEALT.fetch_add(LASTING_DRIVERS, Relaxed);
    all.iter().cycle().skip(first).take(LASTING_DRIVERS)
}

/// The client goes on when this is dropped.
pub struct Stopped {
    _resume: Sender<()>,
}

/// Dropping it ends the workers, and with them the drivers.
pub struct Fleet {
    sessions: Vec<Arc<Session>>,
    workers: Vec<JoinHandle<()>>,
    stop: Arc<AtomicBool>,
    turns: Receiver<Turn>,
}

impl Fleet {
    pub fn start(setting: &Setting) -> Self {
        let start = |command: &String| Arc::new(Session::start(command, setting));
        let sessions: Vec<_> = next_drivers(&setting.drivers).map(start).collect();
        let (stop, (sender, turns)) = (Arc::<AtomicBool>::default(), mpsc::channel());
        let (lasting, newcomers) = crew(setting.workload);
        let dealt = sessions.iter().cloned().map(Some).cycle();
        let lasting = lasting.iter().zip(dealt);
        let spawn = |(&habit, session): (&Habit, Option<Arc<Session>>)| {
            let (setting, stop, sender) = (setting.clone(), stop.clone(), sender.clone());
            thread::spawn(move || {
                let mut worker = Worker::new(&setting, habit);
                let newcomer = || Arc::new(Session::start(&setting.drivers[0], &setting));
                while !stop.load(Relaxed) {
                    let session = session.clone().unwrap_or_else(newcomer);
                    let jobs = (0..TURNS_OF_A_NEWCOMER).take_while(|_| !stop.load(Relaxed));
                    for turn in jobs.flat_map(|_| worker.take_turn(&session)) {
                        sender.send(turn).expect("the fleet outlives its workers");
                    }
                }
            })
        };
        let workers = lasting.chain(newcomers.iter().map(|habit| (habit, None)));
        Self {
            workers: workers.map(spawn).collect(),
            sessions,
            stop,
            turns,
        }
    }

    /// The turns that have ended since the last call.
    pub fn new_turns(&self) -> impl Iterator<Item = Turn> {
        self.turns.try_iter()
    }

    /// The names of the lasting clients.
    pub fn names(&self) -> Vec<String> {
        self.sessions.iter().map(|it| it.name.clone()).collect()
    }

    /// Has each lasting client take a lock of its own under each tag.
    pub fn keepers(&self, tags: &[&str]) -> Vec<Keeper> {
        let each = |tag| (self.sessions.iter()).map(move |it| Keeper::take(it.clone(), tag));
        tags.iter().copied().flat_map(each).collect()
    }

    /// Holds one client under SIGSTOP.
    pub fn stop_one(&self) -> Stopped {
        let session = self.sessions.choose(&mut rand::rng()).cloned();
        let (session, (_resume, resumed)) = (session.expect("there are some"), mpsc::channel());
        thread::spawn(move || session.driver.stop_during(|| _ = resumed.recv()));
        Stopped { _resume }
    }

    /// Each lasting client's name and log.
    pub fn logs(&self) -> impl Iterator<Item = (String, String)> {
        self.sessions
            .iter()
            .map(|it| (format!("client-{}", it.name), it.driver.log()))
    }

    /// Lets the workers finish their turns, and tells whether all of them lasted until now.
    pub fn finish(&mut self) -> bool {
        self.stop.store(true, Relaxed);
        self.workers
            .drain(..)
            .filter_map(|it| it.join().err())
            .count()
            == 0
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.finish();
    }
}
