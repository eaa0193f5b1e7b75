//! Whether the length of a queue changes what the server spends on it.

use std::collections::VecDeque;

use holdfast_testkit::{Connection, Reply, Server};

use crate::Options;
use crate::machine::{Core, cpu_micros};
use crate::product::Product;
use crate::recipe::{Recipe, new_grant, owner, wait_for_lock};
use crate::report::{Bound, Report, Table, count};
use crate::stats::paired_rounds;

const KEY: &str = "queue";
const STEPS_A_SAMPLE: usize = 300;

type Step = fn(&mut Queue);

const STEPS: [(&str, Step); 3] = [
    ("Hand-off", Queue::hand_off),
    ("Leaving the middle by `LOCK.RELEASE`", Queue::cancel),
    ("Leaving the middle by hanging up", Queue::hang_up),
];

pub fn run(options: &Options, products: &[Product]) -> Report {
    let lengths = [10, options.size(5000)];
    let [short, long] = lengths.map(count);
    let mut report = Report::new();
    let mut table = Table::new(
        format!("Server CPU in µs, with {short} → {long} waiters:"),
        "",
    );
    for product in products {
        Core::Measured.run(|| {
            let mut queues = lengths.map(|length| Queue::form(product, length));
            for (name, step) in STEPS {
                let cpu = paired_rounds(options.rounds(), &mut queues, |queue| queue.measure(step));
                let ratio = super::compare(&mut table, name, product, &cpu[0], &cpu[1]);
                let claim = format!("{name}, {long} over {short}");
                report.target(&claim, &product.name, ratio, Bound::AtMost(1.5));
            }
        });
    }
    report.tables.push(table);
    report
}

struct Member {
    owner: String,
    c: Connection,
}

/// One lock whose queue keeps its length: whoever leaves comes back.
struct Queue {
    /// The holder, then the waiters.
    members: VecDeque<Member>,
    admin: Connection,
    server: Server,
}

impl Queue {
    fn form(product: &Product, waiters: usize) -> Self {
        let server = product.builder().start();
        let mut queue = Self {
            members: VecDeque::new(),
            admin: server.connect(),
            server,
        };
        for number in 0..=waiters {
            let (owner, c) = (owner(number), queue.connect());
            queue.join(Member { owner, c });
        }
        new_grant(&queue.members[0].c.receive());
        queue
    }

    /// The server has accepted the connection, so it reads requests in the order of their sending.
    fn connect(&self) -> Connection {
        let mut c = self.server.connect();
        assert_eq!(c.call("PING"), "PONG");
        c
    }

    fn measure(&mut self, step: Step) -> f64 {
        let micros = cpu_micros(self.server.pid(), || {
            (0..STEPS_A_SAMPLE).for_each(|_| step(self))
        });
        self.admin
            .wait_for_waiters(KEY, self.members.len() as i64 - 1);
        micros / STEPS_A_SAMPLE as f64
    }

    fn join(&mut self, mut member: Member) {
        member.c.send(wait_for_lock(KEY, &member.owner));
        self.members.push_back(member);
    }

    fn hand_off(&mut self) {
        let mut holder = self.members.pop_front().expect("a holder");
        assert_eq!(
            holder
                .c
                .call(Recipe::Holdfast.release(KEY, &holder.owner, 0)),
            0
        );
        new_grant(&self.members[0].c.receive());
        self.join(holder);
    }

    fn cancel(&mut self) {
        let mut leaver = self
            .members
            .remove(self.members.len() / 2)
            .expect("a middle");
        assert_eq!(
            self.admin
                .call(Recipe::Holdfast.release(KEY, &leaver.owner, 0)),
            0
        );
        assert_eq!(leaver.c.receive(), Reply::Nil);
        self.join(leaver);
    }

    /// The waiter resumes its kept place from a new connection, so the order stays.
    fn hang_up(&mut self) {
        let (middle, fresh) = (self.members.len() / 2, self.connect());
        let leaver = &mut self.members[middle];
        leaver.c = fresh;
        // By this reply the server has seen the old connection close.
        assert_eq!(leaver.c.call("PING"), "PONG");
        leaver.c.send(wait_for_lock(KEY, &leaver.owner));
    }
}
