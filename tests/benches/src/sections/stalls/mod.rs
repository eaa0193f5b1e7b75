//! How long bulk work holds up other clients: their PINGs, and their waits for another lock.

mod holders;
mod joined;
mod keys;
mod stage;
mod waiters;
mod watch;

use holdfast_testkit::{Builder, Server};

use crate::Options;
use crate::machine::Core;
use crate::product::Product;
use crate::recipe::MAX_HOLDERS;
use crate::report::{Bound, Report, Table, count};
use crate::stats::Samples;
use watch::{Delays, watch};

/// Stages bulk work of the given size, watches it, and checks how it ended.
type Event = fn(&Server, usize) -> Delays;

struct Kind {
    /// As `--kind` takes it.
    name: &'static str,
    /// `#` stands for the size.
    what: &'static str,
    size: usize,
    event: Event,
    /// The nearest thing without locks, where the server's own work is much of the delay.
    twin: Option<(&'static str, Event)>,
}

const fn kind(name: &'static str, what: &'static str, size: usize, event: Event) -> Kind {
    Kind {
        name,
        what,
        size,
        event,
        twin: None,
    }
}

impl Kind {
    const fn beside(mut self, what: &'static str, event: Event) -> Self {
        self.twin = Some((what, event));
        self
    }
}

#[rustfmt::skip]
const KINDS: &[Kind] = &[
    kind("idle", "Nothing happens", 0, |server, _| watch(server, || ())),
    kind("lapse", "# holders lapse, and nobody asks", MAX_HOLDERS, holders::lapse_unseen),
    kind("lapse-writer", "# holders lapse, and a writer waits", MAX_HOLDERS, holders::lapse_before_a_writer),
    kind("lapse-renew", "# holders lapse but one, which renews", MAX_HOLDERS, holders::lapse_but_one),
    kind("close-shared", "A connection closes with # ephemeral grants of one key", MAX_HOLDERS, holders::close),
    kind("break", "`LOCK.BREAK ALL` of # holders", MAX_HOLDERS, holders::break_all)
        .beside("`ZPOPMIN` of as many members", holders::pop_members),
    kind("info", "`LOCK.INFO` lists # holders", MAX_HOLDERS, holders::list)
        .beside("`XRANGE` of as many entries", holders::list_entries),
    kind("close-keys", "A connection closes with ephemeral grants of # keys", 100_000, keys::close),
    kind("lapse-keys", "Ephemeral grants of # keys lapse", 100_000, keys::lapse)
        .beside("as many strings expire", keys::expire_strings),
    kind("flush-keys", "`FLUSHALL` with ephemeral grants of # keys", 100_000, keys::flush)
        .beside("with as many strings", keys::flush_strings),
    kind("flush-async", "`FLUSHALL ASYNC` with ephemeral grants of # keys", 100_000, keys::flush_async),
    kind("swap-keys", "`SWAPDB` with ephemeral grants of # keys", 100_000, keys::swap),
    kind("demote-keys", "A demotion with ephemeral grants of # keys", 100_000, keys::demote),
    kind("readers", "# readers are admitted", 5000, waiters::admit_readers)
        .beside("one push serves as many `BLPOP`s", waiters::serve_pops),
    kind("observers", "# observers of one key are told", 5000, waiters::tell_observers),
    kind("detect", "# `DETECT` waiters arrive on one key", 3000, waiters::arrive_detecting)
        .beside("as many `BLPOP`s arrive", waiters::pops_arrive),
    kind("hand-offs", "# keys lapse, each with a waiter", 5000, waiters::inherit),
    kind("timeouts", "# waiters time out", 5000, waiters::time_out)
        .beside("as many `BLPOP`s time out", waiters::pops_time_out),
    kind("disconnects", "# waiters disconnect", 5000, waiters::disconnect)
        .beside("as many `BLPOP`s disconnect", waiters::pops_disconnect),
    kind("flush-waiters", "`FLUSHALL` with # waiters, each for its own key", 5000, waiters::flush),
    kind("demote-waiters", "A demotion with # waiters", 5000, waiters::demote)
        .beside("with as many `BLPOP`s", waiters::demote_pops),
    kind("joined-grant", "# requests for one place of # keys are granted", 1000, joined::grant),
    kind("joined-cancel", "# requests for one place of # keys are cancelled", 1000, joined::cancel),
    kind("joined-timeout", "# requests for one place of # keys time out", 1000, joined::time_out),
];

pub fn kind_names() -> Vec<&'static str> {
    KINDS.iter().map(|kind| kind.name).collect()
}

pub fn run(options: &Options, products: &[Product]) -> Report {
    let trials = options.size(options.trials.get());
    let caption = format!("The longest `PING` / `WAIT 50` in ms, as the worst of {trials} trials:");
    let mut table = Table::new(caption, "");
    let mut report = Report::new();
    let chosen = |kind: &&Kind| options.kind.iter().any(|name| name == kind.name);
    for product in products {
        for kind in KINDS.iter().filter(chosen) {
            let size = options.size(kind.size);
            let row = kind.what.replace('#', &count(size));
            let (ping, wait) = measure(&product.builder(), trials, size, kind.event);
            for (what, ms, most) in [("`PING`", ping, 20.0), ("`WAIT 50`", wait, 100.0)] {
                let claim = format!("{row}: longest {what}");
                report.judge(&claim, &product.name, ms, Bound::AtMost(most));
            }
            table.set(&row, &product.name, format!("{ping:.0} / {wait:.0}"));
            if let Some((what, event)) = kind.twin {
                let (ping, _) = measure(&product.builder(), trials, size, event);
                let row = format!("… without locks: {what}");
                table.set(&row, &product.name, format!("{ping:.0}"));
            }
        }
    }
    report.tables.push(table);
    report
}

/// The longest PING and the longest wait of any trial. Each trial has a server of its own.
fn measure(server: &Builder, trials: usize, size: usize, event: Event) -> (f64, f64) {
    let (mut pings, mut waits) = (Samples::default(), Samples::default());
    for _ in 0..trials {
        let server = Core::Measured.run(|| server.clone().start());
        let delays = Core::Other.run(|| event(&server, size));
        pings.push(delays.ping_ms);
        waits.push(delays.wait_ms);
    }
    (pings.max(), waits.max())
}
