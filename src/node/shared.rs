//! The one node, which the server's thread shares with the threads that do its slow work.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use holdfast_core::Monotonic;
use holdfast_core::group::{self, Facts, Receipt, Shut};
use holdfast_core::journal::history::Store;
use holdfast_core::journal::{Contents, Done, Entry, Job, Unusable};
use parking_lot::{Condvar, Mutex, MutexGuard};
use uuid::Uuid;

use super::archive;
use super::files::{self, JournalFile};
use crate::binding::{Context, Timer, log};
use crate::clock::monotonic_clock;
use crate::settings;

pub type Node = group::Node<JournalFile>;

/// The journal has work that is due each second.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// The error says why it is not open.
static NODE: Mutex<Result<Node, Shut>> = Mutex::new(Err(Shut::Recovering));

/// There is a job to do, or one has been done.
static JOBS: Condvar = Condvar::new();

/// Held by a rewrite's job, and by whoever reads the journal, whose file that job could reuse. It is
/// locked before the node, and never the other way round.
static REWRITING: Mutex<()> = Mutex::new(());

static ON_CHANGE: OnceLock<fn(Context<'_>)> = OnceLock::new();
static CHANGED: Timer = Timer::new(|context| ON_CHANGE.get().expect("it is set")(context));

/// Names what runs on the server's thread after a job, and when a poll is due.
pub fn on_change(callback: fn(Context<'_>)) {
    ON_CHANGE.get_or_init(|| callback);
}

pub fn poll_soon(context: Context<'_>) {
    CHANGED.run_within(context, 0);
}

pub fn poll_by(context: Context<'_>, due: Monotonic) {
    CHANGED.run_by(context, due.0);
}

pub(super) fn poll_from_thread() {
    CHANGED.run_soon_from_any_thread();
}

pub fn is_open() -> bool {
    NODE.lock().is_ok()
}

pub fn why_closed() -> Option<Shut> {
    NODE.lock().as_ref().err().cloned()
}

/// Returns whether another try could end differently. The files are touched only if they open.
pub fn open(port: i64, facts: Facts, may_use_memory: bool) -> bool {
    let names = files::names(port);
    let (seed, _) = Uuid::new_v4().as_u64_pair();
    let open = |opened: std::io::Result<_>| {
        let (files, machine) = opened.map_err(|why| Unusable::Unwritable(why.to_string()))?;
        Node::open(files, machine, facts.clone(), seed, monotonic_clock())
    };
    let node = match open(files::open(&names)) {
        Err(Unusable::Unwritable(why)) if may_use_memory => {
            log::warning(&format!(
                "The lock journal lives in memory, so each start waits lock.grace-ms: {why}"
            ));
            open(files::in_memory())
        }
        node => node.inspect(|_| archive::open(port)),
    };
    let may_change = matches!(node, Err(Unusable::Unwritable(_)));
    if node.is_ok() {
        spawn("lock-sync", || work(SYNCS));
        spawn("lock-fold", || work(REWRITES));
    }
    *NODE.lock() = node.map_err(|why| Shut::Journal(explain(&why, &names)));
    may_change
}

fn explain(why: &Unusable, [first, second]: &[String; 2]) -> Arc<str> {
    let cure = match why {
        Unusable::Newer => "load that version",
        Unusable::Damaged(_) => "move both files out of dir, and restart: see docs/operations.md",
        Unusable::Unwritable(_) => {
            "give this server a dir of its own, with room, that it may write to"
        }
    };
    format!("the lock journal, {first} and {second}, does not open, because {why}; {cure}").into()
}

/// The thread repeats `step` for ever.
pub(super) fn spawn(name: &str, mut step: impl FnMut() + Send + 'static) {
    let repeat = move || loop {
        if log::catch_panic(&mut step).is_none() {
            thread::sleep(Duration::from_secs(1));
        }
    };
    let spawned = thread::Builder::new().name(name.into()).spawn(repeat);
    spawned.expect("a thread starts");
}

/// How to get the next job of a kind, and how to run it.
type Jobs = (
    fn(&mut Node, Monotonic) -> Option<Job<JournalFile>>,
    fn(Job<JournalFile>) -> Done<JournalFile>,
);

const SYNCS: Jobs = (Node::next_sync, |job| job.run(None));
const REWRITES: Jobs = (Node::next_rewrite, |job| {
    let _rewriting = REWRITING.lock();
    let store: Store<'_> = &mut archive::add;
    job.run(Some(store).filter(|_| settings::history_bytes() > 0))
});

/// The journal must be open. Its rewrites wait meanwhile.
pub(super) fn read_journal<T>(read: impl FnOnce(Contents<JournalFile>) -> T) -> T {
    let _rewriting = REWRITING.lock();
    read(with(|node| node.contents()).expect("it never closes again"))
}

fn work(jobs: Jobs) {
    let mut node = NODE.lock();
    if do_a_job(&mut node, jobs) {
        poll_from_thread();
    } else {
        JOBS.wait_for(&mut node, LOOK_EVERY);
    }
}

/// Returns false if there is none.
fn do_a_job(node: &mut MutexGuard<'_, Result<Node, Shut>>, (next, run): Jobs) -> bool {
    let Some(job) = (node.as_mut().ok()).and_then(|node| next(node, monotonic_clock())) else {
        return false;
    };
    let done = MutexGuard::unlocked(node, || run(job));
    if let Ok(node) = node.as_mut() {
        node.finish(done);
    }
    JOBS.notify_all();
    true
}

/// `None` while the journal is not open.
#[inline]
pub fn with<T>(work: impl FnOnce(&mut Node) -> T) -> Option<T> {
    let mut node = NODE.lock();
    let node = node.as_mut().ok()?;
    let result = work(node);
    if node.has_urgent_job() {
        JOBS.notify_all();
    }
    Some(result)
}

/// A lone server syncs here, so that it never has to block a client, which a script cannot do.
#[inline]
pub fn append(entry: &Entry, now: Monotonic, then: impl FnOnce(&Node)) -> Receipt {
    let receipt = with(|node| {
        let receipt = node.append(entry, now);
        then(node);
        receipt
    });
    match receipt.unwrap_or(Receipt::Refused) {
        Receipt::NeedsSync(_) if sync_now() => Receipt::Confirmed,
        receipt => receipt,
    }
}

/// Syncs on this thread. Returns whether the node has then settled.
pub fn sync_now() -> bool {
    let mut node = NODE.lock();
    while node.as_ref().is_ok_and(|node| !node.is_settled()) {
        if !do_a_job(&mut node, SYNCS) {
            return false;
        }
    }
    true
}

/// Returns once the node is `ready`, or the time is up.
pub fn wait_for_a_job(most: Duration, ready: impl Fn(&Node) -> bool) {
    let is_waiting = |node: &mut Result<Node, _>| !node.as_ref().is_ok_and(&ready);
    JOBS.wait_while_for(&mut NODE.lock(), is_waiting, most);
}
