//! The server's CPU for a hand-off, beside the least that wakes a client: LPUSH and BLPOP.

use std::collections::VecDeque;
use std::path::Path;

use holdfast_testkit::{Connection, Reply, Server, args, wait_until};

use crate::Options;
use crate::machine::{Core, cpu_micros};
use crate::product::Product;
use crate::recipe::{Recipe, new_grant, owner, wait_for_lock};
use crate::report::{Bound, Report, Table, count};
use crate::stats::{Samples, paired_rounds};

const KEY: &str = "queue";
const STEPS_A_SAMPLE: usize = 300;
const FEW_WAITERS: usize = 50;

pub fn run(options: &Options, products: &[Product]) -> Report {
    let many_waiters = options.size(5000);
    let mut report = Report::new();
    let mut table = Table::new("Server CPU for one hand-off and the next request:", "");
    for product in products {
        let mut plan = Vec::new();
        for waiters in [FEW_WAITERS, many_waiters] {
            plan.extend([(Baton::List, waiters), (Baton::Lock(None), waiters)]);
        }
        plan.extend((options.against.as_deref()).map(|it| (Baton::Lock(Some(it)), FEW_WAITERS)));
        let cpu = Core::Measured.run(|| {
            let form = |&(baton, waiters): &_| Queue::form(product, baton, waiters);
            let mut queues = Vec::from_iter(plan.iter().map(form));
            paired_rounds(options.rounds(), &mut queues, Queue::measure)
        });
        let mut row = |name: &str, text| table.set(name, &product.name, text);
        for (pair, (_, waiters)) in cpu.chunks_exact(2).zip(plan.iter().step_by(2)) {
            let (waiters, micros) = (count(*waiters), pair[0].median());
            row(
                &format!("`LPUSH` + `BLPOP`, {waiters} waiters"),
                format!("*{micros:.1} µs*"),
            );
            row(
                &format!("Holdfast, {waiters} waiters"),
                pair[1].over(&pair[0]).spread(),
            );
        }
        let ratio = |lock: &Samples, list: &Samples| lock.over(list).median();
        let (few, growth) = (ratio(&cpu[1], &cpu[0]), cpu[3].over(&cpu[1]));
        let name = format!(
            "Holdfast, {} waiters over {FEW_WAITERS}",
            count(many_waiters)
        );
        row(&name, growth.spread());
        report.target(&name, &product.name, growth.median(), Bound::AtMost(1.25));
        if let Some(other) = cpu.get(4) {
            let name = format!("The other build, {FEW_WAITERS} waiters");
            row(&name, other.over(&cpu[0]).spread());
            let share = (few - 1.0) / (ratio(other, &cpu[0]) - 1.0);
            let claim = "The excess over `LPUSH` + `BLPOP`, as a share of the other build's";
            report.target(claim, &product.name, share, Bound::AtMost(0.67));
        }
    }
    report.tables.push(table);
    report
}

/// What the clients pass on.
#[derive(Clone, Copy)]
enum Baton<'a> {
    /// A list's only element, on a server without the module.
    List,
    /// A lock, perhaps with another build of the module.
    Lock(Option<&'a Path>),
}

struct Member {
    owner: String,
    c: Connection,
}

/// A queue that keeps its length: whoever leaves comes back.
struct Queue<'a> {
    baton: Baton<'a>,
    /// The holder, then the waiters.
    members: VecDeque<Member>,
    admin: Connection,
    server: Server,
}

impl<'a> Queue<'a> {
    fn form(product: &Product, baton: Baton<'a>, waiters: usize) -> Self {
        let builder = match baton {
            Baton::List => product.builder().without_module(),
            Baton::Lock(None) => product.builder(),
            Baton::Lock(Some(module)) => product.builder().module(module),
        };
        let server = builder.start();
        let mut queue = Self {
            baton,
            members: VecDeque::new(),
            admin: server.connect(),
            server,
        };
        if let Baton::List = baton {
            assert_eq!(queue.admin.call(args!["LPUSH", KEY, owner(0)]), 1);
        }
        for number in 0..=waiters {
            let (owner, mut c) = (owner(number), queue.server.connect());
            // Once the server has accepted a connection, it reads requests in the order sent.
            assert_eq!(c.call("PING"), "PONG");
            queue.join(Member { owner, c });
        }
        queue.receive();
        queue
    }

    fn measure(&mut self) -> f64 {
        let micros = cpu_micros(self.server.pid(), || {
            (0..STEPS_A_SAMPLE).for_each(|_| self.hand_off());
        });
        wait_until("all but the holder wait", || {
            self.admin.info_int("blocked_clients") == self.members.len() as i64 - 1
        });
        micros / STEPS_A_SAMPLE as f64
    }

    fn hand_off(&mut self) {
        let mut holder = self.members.pop_front().expect("a holder");
        let (request, reply) = match self.baton {
            Baton::List => (args!["LPUSH", KEY, &holder.owner], 1),
            Baton::Lock(_) => (Recipe::Holdfast.release(KEY, &holder.owner, 0), 0),
        };
        assert_eq!(holder.c.call(request), reply);
        self.receive();
        self.join(holder);
    }

    fn join(&mut self, mut member: Member) {
        member.c.send(match self.baton {
            Baton::List => args!["BLPOP", KEY, 3600],
            Baton::Lock(_) => wait_for_lock(KEY, &member.owner),
        });
        self.members.push_back(member);
    }

    fn receive(&mut self) {
        let reply: Reply = self.members[0].c.receive();
        match self.baton {
            Baton::List => assert_eq!(reply.items()[0], KEY),
            Baton::Lock(_) => _ = new_grant(&reply),
        }
    }
}
