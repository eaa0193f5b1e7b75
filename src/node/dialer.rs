//! The thread by which a replica follows its primary. It goes on while the server loads or is busy.

use std::io;
use std::net::Shutdown;
use std::sync::Once;
use std::time::{Duration, Instant};

use holdfast_core::group::Next;
use parking_lot::{Condvar, Mutex};
use socket2::Socket;

use super::connection::{Connection, Credentials, Failure};
use super::shared::{self, Node};
use super::trader;
use crate::clock::monotonic_clock;

/// A primary that has lost its files listens for half a second.
const REDIAL_AFTER: Duration = Duration::from_millis(25);
const REDIAL_AFTER_REFUSAL: Duration = Duration::from_secs(1);
/// A report shows that the node lives, even while it has nothing to say.
const REPORT_EVERY: Duration = Duration::from_millis(250);
const LEAVE_WITHIN: Duration = Duration::from_secs(2);
const MOST_REDIRECTIONS: usize = 16;

type Address = (String, u16);

#[derive(Clone, PartialEq, Eq)]
enum Task {
    Rest,
    Follow(Address),
    Leave,
}

struct Dialer {
    task: Task,
    /// It rises with each new task. The node hears nothing from the connections of an earlier one.
    serial: u64,
    credentials: Credentials,
    socket: Option<Socket>,
    /// Where it was redirected to. It dials there if the replica between is gone.
    upstream: Option<Address>,
    /// The present connection is to there.
    is_redirected: bool,
    /// The primary that the present connection follows.
    followed: Option<Address>,
    /// Why the last try failed, and since when all have.
    failure: Option<(Instant, String)>,
}

impl Dialer {
    fn hang_up(&mut self) {
        if let Some(socket) = self.socket.take() {
            _ = socket.shutdown(Shutdown::Both);
        }
    }
}

/// It is locked before the node, and never the other way round.
static DIALER: Mutex<Dialer> = Mutex::new(Dialer {
    task: Task::Rest,
    serial: 0,
    credentials: Credentials {
        user: None,
        password: None,
        source: None,
        tls: None,
    },
    socket: None,
    upstream: None,
    is_redirected: false,
    followed: None,
    failure: None,
});

static CHANGED: Condvar = Condvar::new();

fn assign(task: Task) {
    static START: Once = Once::new();
    if task != Task::Rest {
        let mut last_primary = None;
        START.call_once(|| {
            shared::spawn("lock-follow", move || step(&mut last_primary));
            trader::start(|| {
                let dialer = DIALER.lock();
                Some((dialer.followed.clone()?, dialer.credentials.clone()))
            });
        });
    }
    let mut dialer = DIALER.lock();
    (dialer.task, dialer.failure, dialer.upstream) = (task, None, None);
    dialer.serial += 1;
    dialer.followed = None;
    dialer.hang_up();
    CHANGED.notify_all();
}

pub fn stop() {
    assign(Task::Rest);
}

pub fn follow(host: String, port: u16) {
    assign(Task::Follow((host, port)));
}

/// Tells the last primary that this node leaves.
pub fn leave() {
    assign(Task::Leave);
}

pub fn is_leaving() -> bool {
    DIALER.lock().task == Task::Leave
}

pub fn wait_until_left() {
    let is_leaving = |dialer: &mut Dialer| dialer.task == Task::Leave;
    CHANGED.wait_while_for(&mut DIALER.lock(), is_leaving, LEAVE_WITHIN);
    stop();
}

/// They are used from the next connection on.
pub fn set_credentials(credentials: Credentials) {
    DIALER.lock().credentials = credentials;
    CHANGED.notify_all();
}

/// The server's own link has come up. If that is to another replica, it may have been promoted since.
pub fn note_link_up() {
    let mut dialer = DIALER.lock();
    if dialer.is_redirected {
        dialer.hang_up();
    }
    CHANGED.notify_all();
}

/// Why it cannot follow, if that has been so for this long.
pub fn failure(at_least: Duration) -> Option<String> {
    let failure = DIALER.lock().failure.clone();
    failure
        .filter(|it| it.0.elapsed() >= at_least)
        .map(|it| it.1)
}

/// One connection, and the pause after it.
fn step(last_primary: &mut Option<Address>) {
    let mut dialer = DIALER.lock();
    CHANGED.wait_while(&mut dialer, |dialer| dialer.task == Task::Rest);
    let (task, session) = (dialer.task.clone(), Session(dialer.serial));
    drop(dialer);

    let ending = match &task {
        Task::Follow(address) => session.follow(address, last_primary),
        _ => Ok(Next::LeaveOldGroup),
    };
    let (pause, failure) = match ending {
        Ok(Next::LeaveOldGroup) => {
            session.leave(last_primary.take());
            (Duration::ZERO, None)
        }
        Ok(_) => (REDIAL_AFTER_REFUSAL, None),
        Err(Failure::Io(error)) if error.kind() == io::ErrorKind::WouldBlock => {
            (REDIAL_AFTER, Some("it does not reply".into()))
        }
        Err(Failure::Io(error)) => (REDIAL_AFTER, Some(error.to_string())),
        Err(Failure::Refused(why)) if why.starts_with("ERR unknown command") => {
            session.with_node(Node::note_primary_has_no_journal);
            let why = "its module is older than this one, or is not loaded";
            (REDIAL_AFTER_REFUSAL, Some(why.into()))
        }
        Err(Failure::Refused(why)) => match why.split(' ').next() {
            Some("NOPERM" | "NOAUTH" | "WRONGPASS") => {
                session.with_node(Node::note_denied);
                (REDIAL_AFTER_REFUSAL, Some(why))
            }
            _ => (4 * REDIAL_AFTER, Some(why)),
        },
    };

    let mut dialer = DIALER.lock();
    if dialer.serial == session.0 {
        let since = dialer.failure.take().map_or_else(Instant::now, |it| it.0);
        (dialer.socket, dialer.failure) = (None, failure.map(|why| (since, why)));
        dialer.followed = None;
        if task == Task::Leave {
            dialer.task = Task::Rest;
            CHANGED.notify_all();
            shared::poll_from_thread();
        }
        CHANGED.wait_for(&mut dialer, pause);
    }
}

/// The work on one task, by its serial number.
#[derive(Clone, Copy)]
struct Session(u64);

impl Session {
    /// Does nothing once there is a newer task.
    fn with_dialer(self, work: impl FnOnce(&mut Dialer)) {
        let mut dialer = DIALER.lock();
        if dialer.serial == self.0 {
            work(&mut dialer);
        }
    }

    /// `None` once there is a newer task.
    fn with_node<T>(self, work: impl FnOnce(&mut Node) -> T) -> Option<T> {
        let dialer = DIALER.lock();
        (dialer.serial == self.0).then(|| shared::with(work))?
    }

    fn follow(
        self,
        primary: &Address,
        last_primary: &mut Option<Address>,
    ) -> Result<Next, Failure> {
        DIALER.lock().is_redirected = false;
        let ending = self.converse(primary.clone(), last_primary, None);
        let mut dialer = DIALER.lock();
        match (ending, dialer.upstream.clone()) {
            (Err(Failure::Io(_)), Some(upstream)) if !dialer.is_redirected => {
                dialer.is_redirected = true;
                drop(dialer);
                self.converse(upstream, last_primary, None)
            }
            (ending, _) => ending,
        }
    }

    fn leave(self, primary: Option<Address>) {
        self.with_node(|node| node.set_leaving(true));
        if let Some(primary) = primary {
            _ = self.converse(primary, &mut None, Some(Instant::now() + LEAVE_WITHIN));
        }
        self.with_node(|node| node.set_leaving(false));
    }

    /// `last_primary` becomes the address, once the node follows a primary there.
    fn converse(
        self,
        mut address: Address,
        last_primary: &mut Option<Address>,
        until: Option<Instant>,
    ) -> Result<Next, Failure> {
        for _ in 0..MOST_REDIRECTIONS {
            let mut connection = self.open(&address)?;
            let mut is_following = false;
            let next = loop {
                match self.exchange(&mut connection)? {
                    Next::Report if until.is_none_or(|until| Instant::now() < until) => {}
                    next => break next,
                }
                if !is_following {
                    self.with_dialer(|it| {
                        it.failure = None;
                        it.upstream = it.is_redirected.then(|| address.clone());
                    });
                    is_following = self.with_node(|it| it.status(monotonic_clock()).is_following)
                        == Some(true);
                    if is_following {
                        *last_primary = Some(address.clone());
                        self.with_dialer(|it| it.followed = Some(address.clone()));
                    }
                }
            };
            match next {
                Next::Dial(host, port) => {
                    address = (host, port);
                    self.with_dialer(|dialer| dialer.is_redirected = true);
                }
                next => return Ok(next),
            }
        }
        Err(io::Error::other("the replicas replicate each other").into())
    }

    fn open(self, (host, port): &Address) -> Result<Connection, Failure> {
        let credentials = DIALER.lock().credentials.clone();
        self.with_node(Node::redial);
        Connection::open((host, *port), &credentials, |socket| {
            let mut dialer = DIALER.lock();
            if dialer.serial != self.0 {
                return Err(io::ErrorKind::Interrupted.into());
            }
            dialer.socket = Some(socket);
            Ok(())
        })
    }

    fn exchange(self, connection: &mut Connection) -> Result<Next, Failure> {
        shared::wait_for_a_job(REPORT_EVERY, Node::is_ready_to_report);
        let Some(report) = self
            .with_node(|node| node.report(monotonic_clock()))
            .flatten()
        else {
            return Ok(Next::HangUp);
        };
        let order = match connection.call(&[b"LOCK.FOLLOW", &report]) {
            // While its Cluster is down, a server keeps sending its blocked clients away.
            Err(Failure::Refused(why)) if why.starts_with("CLUSTERDOWN") => {
                return Ok(Next::Report);
            }
            order => order?,
        };
        let next = self.with_node(|node| node.obey(&order, monotonic_clock()));
        let next = next.unwrap_or(Ok(Next::HangUp));
        next.map_err(|why| Failure::Refused(format!("its reply cannot be read: {why}")))
    }
}
