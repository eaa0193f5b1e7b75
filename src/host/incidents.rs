//! The log's lines about broken locks and lapsed leases.

use std::cell::Cell;

use holdfast_core::{ClientId, Holder, KeyRef, Millis, Monotonic, Token};

use crate::binding::{MainThread, client, log};

/// How many lines of one kind can be written at once. One more is earned each second.
const BURST: u32 = 50;

/// Three texts of this length and the rest of a line stay within the server's 1,024 bytes.
const LONGEST_TEXT: usize = 240;

/// Each kind has its own, so that a flood of lapses cannot hide a break.
static BREAKS: MainThread<Allowance> = MainThread(Allowance::new("Broken grants"));
static LAPSES: MainThread<Allowance> = MainThread(Allowance::new("Lapsed leases"));

static NEXT_LINE_DUE: MainThread<Cell<Monotonic>> = MainThread(Cell::new(Monotonic::AT_ONCE));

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

pub fn earn_a_line_if_due(now: Monotonic) {
    if now >= NEXT_LINE_DUE.get() {
        NEXT_LINE_DUE.set(now + Millis(1000));
        BREAKS.earn_a_line();
        LAPSES.earn_a_line();
    }
}

/// `by` is `None` in a script.
pub fn log_breaks(key: KeyRef<'_>, broken: &[(Vec<u8>, Token)], by: Option<ClientId>) {
    for (owner, token) in broken {
        BREAKS.write(1, || {
            format!(
                "Lock broken: {} by {}",
                grant(key, owner, *token),
                caller(by)
            )
        });
    }
}

/// `first` stands for `count` grants that ran out together.
pub fn log_lapse(key: KeyRef<'_>, first: Holder<'_>, count: usize) {
    LAPSES.write(count, || {
        let held = first.grant.deadline.since(first.grant.granted_at).0;
        let (grant, others) = (grant(key, first.owner, first.grant.token), count - 1);
        format!("Lease lapsed unreleased: {grant} held-ms={held} others={others}")
    });
}

fn grant(key: KeyRef<'_>, owner: &[u8], token: Token) -> String {
    let (name, owner) = (quoted(key.bytes), quoted(owner));
    format!("key={name} db={} owner={owner} token={}", key.db, token.0)
}

fn caller(client: Option<ClientId>) -> String {
    let Some(ClientId(id)) = client else {
        return "a script".into();
    };
    client::peer(id).map_or("a module".into(), |peer| {
        let (user, host) = (quoted(&peer.user), peer.host.escape_ascii());
        format!("user={user} addr={host}:{} id={id}", peer.port)
    })
}

/// Printable ASCII, which redis-cli reads back as the same bytes. Dots follow a text that was cut.
fn quoted(bytes: &[u8]) -> String {
    let mut text = String::new();
    for byte in bytes {
        if text.len() >= LONGEST_TEXT {
            return format!("\"{text}\"...");
        }
        text.extend(byte.escape_ascii().map(char::from));
    }
    format!("\"{text}\"")
}
