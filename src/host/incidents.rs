//! The log's lines about grants that ended without a release.

use std::cell::Cell;

use holdfast_core::{ClientId, Holder, KeyRef, Millis, Monotonic, Token};

use super::user_text::for_log;
use crate::binding::{Context, MainThread, client, log};

/// How many lines of one kind can be written at once. One more is earned each second.
const BURST: u32 = 50;

/// Each kind has its own, so that a flood of lapses cannot hide a break.
static BREAKS: MainThread<Allowance> = MainThread::new(Allowance::new("Broken grants"));
static LAPSES: MainThread<Allowance> = MainThread::new(Allowance::new("Lapsed leases"));
static DESTROYED: MainThread<Allowance> = MainThread::new(Allowance::new("Destroyed grants"));

static NEXT_LINE_DUE: MainThread<Cell<Monotonic>> = MainThread::new(Cell::new(Monotonic::AT_ONCE));

struct Allowance {
    kind: &'static str,
    lines: Cell<u32>,
    left_out: Cell<usize>,
}

impl Allowance {
    const fn new(kind: &'static str) -> Self {
        Self {
            kind,
            lines: Cell::new(BURST),
            left_out: Cell::new(0),
        }
    }

    fn write(&self, grants: usize, line: impl FnOnce() -> String) {
        match self.lines.get().checked_sub(1) {
            Some(lines) => {
                self.lines.set(lines);
                log::notice(&line());
            }
            None => self.left_out.set(self.left_out.get() + grants),
        }
    }

    fn earn_a_line(&self) {
        self.lines.set(BURST.min(self.lines.get() + 1));
        let left_out = self.left_out.take();
        if left_out > 0 {
            log::notice(&format!("{} left out of the log: {left_out}", self.kind));
        }
    }
}

pub fn earn_a_line_if_due(context: Context<'_>, now: Monotonic) {
    let due = NEXT_LINE_DUE.get(context);
    if now >= due.get() {
        due.set(now + Millis(1000));
        for allowance in [&BREAKS, &LAPSES, &DESTROYED] {
            allowance.get(context).earn_a_line();
        }
    }
}

/// `by` is `None` in a script.
pub fn log_breaks(
    context: Context<'_>,
    key: KeyRef<'_>,
    broken: &[(Vec<u8>, Token)],
    by: Option<ClientId>,
) {
    for (owner, token) in broken {
        BREAKS.get(context).write(1, || {
            let caller = caller(context, by, |peer, id| {
                let (user, host) = (for_log(&peer.user), peer.host.escape_ascii());
                format!("user={user} addr={host}:{} id={id}", peer.port)
            });
            format!("Lock broken: {} by {caller}", grant(key, owner, *token))
        });
    }
}

/// `first` stands for `count` grants that ran out together.
pub fn log_lapse(context: Context<'_>, key: KeyRef<'_>, first: Holder<'_>, count: usize) {
    LAPSES.get(context).write(count, || {
        let held = first.grant.deadline.since(first.grant.granted_at).0;
        let (grant, others) = (grant(key, first.owner, first.grant.token), count - 1);
        format!("Lease lapsed unreleased: {grant} held-ms={held} others={others}")
    });
}

/// The owner and the token stand for `count` grants.
pub fn log_destroyed(
    context: Context<'_>,
    key: KeyRef<'_>,
    owner: &[u8],
    token: Token,
    count: usize,
) {
    DESTROYED.get(context).write(count, || {
        let (grant, others) = (grant(key, owner, token), count - 1);
        format!("Lock destroyed by another command: {grant} others={others}")
    });
}

pub fn log_flushed(context: Context<'_>, count: usize) {
    let line = || format!("Locks destroyed by a flush: grants={count}");
    DESTROYED.get(context).write(count, line);
}

fn grant(key: KeyRef<'_>, owner: &[u8], token: Token) -> String {
    let (name, owner) = (for_log(key.bytes), for_log(owner));
    format!("key={name} db={} owner={owner} token={}", key.db, token.0)
}

/// `describe` is for a connection, and gets its id too.
pub(super) fn caller(
    context: Context<'_>,
    client: Option<ClientId>,
    describe: impl FnOnce(client::Peer, u64) -> String,
) -> String {
    let Some(ClientId(id)) = client else {
        return "a script".into();
    };
    client::peer(context, id).map_or("a module".into(), |peer| describe(peer, id))
}
