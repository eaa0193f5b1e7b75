//! The requests that wait for a primary to recover. Each is run again from a timer, as it was sent.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use holdfast_core::{Access, ClientId, Error, Host, KeyRef, Millis, Monotonic};

use super::call::Call;
use crate::binding::{Context, Flags, KeptArgs, MainThread, Timer, server};
use crate::clock::monotonic_clock;
use crate::host::{Rerun, engine, parked, with_server};
use crate::{node, settings};

const LOOK_EVERY_MS: u64 = 1;
const MOST_AT_ONCE: usize = 256;

/// What a command says of a request that may be put off.
pub struct Request {
    pub run: fn(&mut Call<'_, '_>) -> Result<(), Error>,
    /// Among its arguments.
    pub keys: Range<usize>,
    pub only_reads: bool,
    /// How long the client has said that it will wait.
    pub patience: Millis,
}

struct PutOff {
    request: Request,
    client: ClientId,
    /// By which its client's present block is told from a later one.
    serial: u64,
    db: i32,
    args: KeptArgs,
    since: Monotonic,
    until: Monotonic,
}

/// In order of arrival.
static QUEUE: MainThread<RefCell<VecDeque<PutOff>>> =
    MainThread::new(RefCell::new(VecDeque::new()));

/// No request's time is up before this.
static NEXT_DUE: MainThread<Cell<Monotonic>> = MainThread::new(Cell::new(Monotonic::AT_ONCE));

/// How many were left after the last pass, which drops those whose clients have gone.
static KEPT: MainThread<Cell<usize>> = MainThread::new(Cell::new(0));

static LOOK: Timer = Timer::new(look);

pub fn add(call: &Call<'_, '_>, request: Request, client: ClientId, serial: u64) {
    let (context, since) = (call.context(), monotonic_clock());
    let until = since + request.patience.max(settings::timeout());
    QUEUE.get(context).borrow_mut().push_back(PutOff {
        request,
        client,
        serial,
        db: context.db(),
        args: call.args().keep(),
        since,
        until,
    });
    NEXT_DUE.get(context).update(|due| due.min(until));
    LOOK.run_within(context, 0);
}

fn look(context: Context<'_>) {
    let (now, queue) = (monotonic_clock(), QUEUE.get(context));
    let shut = engine::read(context, |engine| engine.readiness().err().cloned());
    let is_replica = server::flags(context).contains(Flags::SLAVE);
    // A lone server is sure to get there, so no request gives up on it.
    let is_due = NEXT_DUE.get(context).get() <= now
        && node::with(|node| node.needs_no_other_node()) != Some(true);
    let kept = KEPT.get(context);
    if shut.is_none() || is_replica || is_due || queue.borrow().len() > 2 * kept.get() {
        let (mut waiting, mut runs) = (mem::take(&mut *queue.borrow_mut()), 0);
        waiting.retain(|it| {
            let may_run =
                runs < MOST_AT_ONCE && (shut.is_none() || is_replica || is_due && it.until <= now);
            runs += usize::from(may_run);
            parked::is_put_off(context, it.client, it.serial) && !(may_run && run(context, it, now))
        });
        kept.set(waiting.len());
        let next_due = waiting.iter().map(|it| it.until).min();
        NEXT_DUE.get(context).set(next_due.unwrap_or(now));
        queue.borrow_mut().append(&mut waiting);
    }
    if queue.borrow().is_empty() {
        queue.borrow_mut().shrink_to_fit();
    } else {
        LOOK.run_within(context, LOOK_EVERY_MS);
    }
}

/// Returns false if the request has to wait on.
fn run(context: Context<'_>, put_off: &PutOff, now: Monotonic) -> bool {
    let (client, db, is_overdue) = (put_off.client, put_off.db, put_off.until <= now);
    let args = put_off.args.lend(context);
    context.select(db);
    with_server(context, Some(args), |server| {
        // The server made these checks when the request came, and may no longer pass them.
        let keys = put_off.request.keys.clone().map(|it| args.get(it).bytes());
        let mut accesses = keys.map(|bytes| server.access(KeyRef { db, bytes }));
        let is_obstacle = |access: &Access| match access {
            Access::Writable => false,
            Access::NotNow => !put_off.request.only_reads,
            Access::Moved => true,
        };
        let outcome = match accesses.find(is_obstacle) {
            _ if server.has_any(Flags::SLAVE) => Err(Error::Replica),
            Some(Access::NotNow) if !is_overdue => return,
            Some(Access::NotNow) => Err(Error::WritesStopped),
            Some(_) => Err(Error::Moved),
            None => {
                server.set_rerun(Rerun {
                    client,
                    waited: now.since(put_off.since),
                    is_overdue,
                });
                (put_off.request.run)(&mut Call::new(server))
            }
        };
        if let Err(error) = outcome {
            parked::resume(context, client, Err(error));
        }
    });
    !parked::is_put_off(context, client, put_off.serial)
}
