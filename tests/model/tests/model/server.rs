//! One server: a real node and a real engine, driven as the module drives them.

use std::mem;

use holdfast_core::format::snapshot;
use holdfast_core::group::{Facts, Status};
use holdfast_core::journal::{Done, Job, Name};
use holdfast_core::{ClientId, Engine, Monotonic, Notice, Token, UnixMs, UnixUs};
use rand::prelude::*;

use crate::dialer::Dialer;
use crate::network::{Body, Link};
use crate::plan::{Setup, TIMEOUT};
use crate::support::disk::{Disk, MemoryFile, START, sync_now};
use crate::support::fake::{self, FakeHost};
use crate::support::folder::MemoryFolder;
use crate::world::{MS, NEVER, Time, World};

const CRON: Time = 100 * MS;

/// What Redis saves, or sends to a replica.
#[derive(Clone, Default)]
pub struct Data {
    locks: Vec<(fake::Name, Vec<u8>)>,
    floor: Token,
}

pub struct Server {
    pub disk: Disk,
    pub history: MemoryFolder,
    pub saved: Data,
    pub booted_at: Time,
    /// How many microseconds its wall clock is ahead.
    pub skew: i64,
    /// `None` on a primary.
    pub primary: Option<usize>,
    pub may_join: bool,
    pub is_removed: bool,
    pub frozen_until: Time,
    pub process: Option<Process>,
}

pub struct Process {
    pub engine: Engine,
    pub host: FakeHost,
    pub started: u64,
    pub dialer: Dialer,
    /// Redis's own link to the primary is up.
    pub is_linked: bool,
    /// The followers' calls that wait for an order.
    pub calls: Vec<Link>,
    /// The end of the grace period of the last table that it adopted.
    pub grace_until: UnixMs,
    was_swept: bool,
    cron_at: Time,
    poll_at: Time,
    /// Of the thread that syncs, and of the one that rewrites, with when each gets further.
    jobs: [Option<(Time, Work)>; 2],
}

enum Work {
    ToDo(Job<MemoryFile>),
    Done(Done<MemoryFile>),
}

pub fn name_of(at: usize) -> Name {
    Name::new(&format!("s{at}"))
}

impl Server {
    pub fn new(primary: Option<usize>) -> Self {
        Self {
            disk: Disk::blank(),
            history: MemoryFolder::default(),
            saved: Data::default(),
            booted_at: 0,
            skew: 0,
            primary,
            may_join: true,
            is_removed: false,
            frozen_until: 0,
            process: None,
        }
    }

    pub fn next_due(&self) -> Time {
        self.process.as_ref().map_or(NEVER, |it| {
            let alarm = (it.engine.next_alarm()).map_or(NEVER, |due| due.0 + self.booted_at);
            let jobs = it.jobs.iter().flatten().map(|job| job.0);
            let due = jobs.fold(alarm.min(it.dialer.due), Time::min);
            due.min(it.cron_at).min(it.poll_at).max(self.frozen_until)
        })
    }
}

impl Process {
    pub fn data(&self) -> Data {
        Data {
            locks: self.host.keyspace.borrow().snapshots(),
            floor: self.engine.floor(),
        }
    }

    pub fn load(&mut self, data: &Data) {
        let mut keyspace = self.host.keyspace.borrow_mut();
        *keyspace = fake::Keyspace::default();
        for (name, bytes) in &data.locks {
            let (lock, _) = snapshot::decode(bytes, Token::MAX).unwrap();
            keyspace.expiry.insert(*name, lock.last_deadline().unwrap());
            keyspace.locks.insert(*name, lock);
        }
        self.engine.raise_floor(data.floor);
    }

    pub fn notice(&mut self, notice: Notice) {
        self.engine.turn(&mut self.host).notice(notice);
    }

    pub fn sync(&mut self) {
        sync_now(&mut self.host.node, self.host.monotonic);
    }
}

impl World {
    pub fn is_up(&self, at: usize) -> bool {
        self.servers[at].process.is_some()
    }

    pub fn is_awake(&self, at: usize) -> bool {
        self.is_up(at) && self.servers[at].frozen_until <= self.now
    }

    /// It must be up. Its clocks are set.
    pub fn process(&mut self, at: usize) -> &mut Process {
        let server = &mut self.servers[at];
        let process = server.process.as_mut().expect("it is up");
        process.host.monotonic = Monotonic(self.now - server.booted_at);
        process.host.wall = UnixUs((START.0 + self.now).strict_add_signed(server.skew));
        process
    }

    pub fn status(&mut self, at: usize) -> Status {
        let host = &mut self.process(at).host;
        host.node.status(host.monotonic)
    }

    pub fn start(&mut self, at: usize) {
        let server = &self.servers[at];
        if server.is_removed || server.process.is_some() {
            return;
        }
        let mut facts = Facts::new(self.plan.settings(), name_of(at));
        (facts.piece_bytes, facts.may_join) = (self.plan.piece_bytes, server.may_join);
        facts.is_in_cluster = self.plan.setup == Setup::Cluster;
        facts.witnesses = Vec::from_iter((self.plan.servers..self.servers.len()).map(name_of));
        facts.has_loaded_aof = self.plan.syncs_aof;
        let now = Monotonic(self.now - server.booted_at);
        let node = match server.disk.open(facts, self.rng.random(), now) {
            Ok(node) => node,
            Err(_) if server.disk.inodes()[0].is_full => return,
            Err(why) => self.violate(format!("the journal of s{at} does not open: {why}")),
        };
        let mut host = FakeHost::new(node);
        (host.policy.max_lease, host.policy.timeout) = (self.plan.max_lease(), TIMEOUT);
        host.policy.caps_time_left = self.plan.setup == Setup::FixedSize;
        let mut process = Process {
            engine: Engine::default(),
            host,
            started: self.next_serial(),
            dialer: Dialer::default(),
            is_linked: false,
            calls: Vec::new(),
            grace_until: UnixMs(0),
            was_swept: false,
            cron_at: self.now,
            poll_at: NEVER,
            jobs: [None, None],
        };
        process.load(&self.servers[at].saved);
        (self.servers[at].process, self.servers[at].frozen_until) = (Some(process), 0);
        self.take_role(at);
    }

    /// Its threads may be in the middle of their jobs.
    pub fn kill(&mut self, at: usize) {
        let Some(mut process) = self.servers[at].process.take() else {
            return;
        };
        let server = &mut self.servers[at];
        if self.plan.syncs_aof {
            server.saved = process.data();
        }
        (server.disk).edit(|inode| inode.fails_syncs |= self.rng.random::<bool>());
        for (_, work) in process.jobs.iter_mut().filter_map(Option::take) {
            if let (Work::ToDo(job), true) = (work, self.rng.random()) {
                server.history.run(job);
            }
        }
        server.disk.edit(|inode| inode.fails_syncs = false);
        self.drop_requests_at(at);
        self.close_links_to(at);
        self.send_hang_up(at, process.dialer.link);
    }

    /// The second half of a clean stop.
    pub fn close(&mut self, at: usize) {
        self.poll(at);
        let process = self.process(at);
        process.host.node.close();
        process.sync();
        self.servers[at].saved = process.data();
        self.kill(at);
    }

    pub fn set_primary(&mut self, at: usize, primary: Option<usize>) {
        if mem::replace(&mut self.servers[at].primary, primary) == primary || !self.is_up(at) {
            return;
        }
        if primary.is_some() {
            self.assign_dialer(at, None);
            self.process(at).host.node.stand_by();
            self.poll(at);
            self.process(at).notice(Notice::Demoted);
        }
        self.process(at).host.node.facts().has_loaded_aof = false;
        self.take_role(at);
    }

    fn take_role(&mut self, at: usize) {
        let (primary, process) = (self.servers[at].primary, self.process(at));
        process.is_linked = false;
        match primary {
            Some(primary) => process.host.node.follow(String::new(), primary as u16),
            None => process.host.node.recover(process.host.monotonic),
        }
        self.note_role(at);
        self.assign_dialer(at, primary);
        self.poll(at);
    }

    /// A primary flushes its keys and loads what it last saved. An AOF that is always synced has it all.
    pub fn reload(&mut self, at: usize) {
        if self.plan.syncs_aof {
            self.servers[at].saved = self.process(at).data();
        }
        let saved = self.servers[at].saved.clone();
        let process = self.process(at);
        process.load(&Data::default());
        process.notice(Notice::Flushed(None));
        process.host.node.stand_by();
        self.poll(at);
        let process = self.process(at);
        process.load(&saved);
        process.host.node.facts().has_loaded_aof = false;
        process.host.node.recover(process.host.monotonic);
        self.poll(at);
    }

    pub fn do_what_is_due(&mut self, at: usize) {
        let (now, process) = (self.now, self.process(at));
        let is_due = |job: &Option<(Time, _)>| job.as_ref().is_some_and(|job| job.0 <= now);
        if let Some(thread) = process.jobs.iter().position(is_due) {
            self.work(at, thread);
        } else if process.dialer.due <= now {
            self.step_dialer(at);
        } else if process.cron_at <= now {
            self.cron(at);
        } else if process.poll_at <= now {
            self.poll(at);
        } else {
            process.engine.turn(&mut process.host).tick();
            // A tick can have the node recover, or give it the keyspace.
            self.poll(at);
        }
    }

    fn work(&mut self, at: usize, thread: usize) {
        let (later, history) = (
            self.now + self.within(&[1]),
            self.servers[at].history.clone(),
        );
        let process = self.process(at);
        match process.jobs[thread].take().unwrap().1 {
            Work::ToDo(job) => process.jobs[thread] = Some((later, Work::Done(history.run(job)))),
            Work::Done(done) => {
                process.host.node.finish(done);
                self.poll(at);
            }
        }
    }

    fn start_jobs(&mut self, at: usize) {
        for thread in 0..2 {
            let Process { jobs, host, .. } = self.process(at);
            let job = match (&jobs[thread], thread) {
                (Some(_), _) => None,
                (None, 0) => host.node.next_sync(host.monotonic),
                (None, _) => host.node.next_rewrite(host.monotonic),
            };
            if let Some(job) = job {
                let due = self.now + self.within(&[self.plan.disk_ms]);
                self.process(at).jobs[thread] = Some((due, Work::ToDo(job)));
            }
        }
    }

    fn cron(&mut self, at: usize) {
        let (now, syncs_aof, process) = (self.now, self.plan.syncs_aof, self.process(at));
        process.cron_at = now + CRON;
        let is_swept = process.engine.is_swept();
        let has_all = mem::replace(&mut process.was_swept, is_swept) && is_swept;
        process.host.node.facts().aof_has_all = has_all && syncs_aof;
        match self.servers[at].primary {
            Some(primary) => {
                self.replicate(at, primary);
                // A slow trade is often cut short by a failover.
                let calls = self.plan.trade_calls;
                self.trade_history(at, primary, calls);
            }
            None => {
                let key = self.pick(b"xyz");
                self.process(at).host.expire_if_due(key);
            }
        }
        if self.rng.random_bool(0.03) {
            self.servers[at].saved = self.process(at).data();
        }
        self.poll(at);
        self.start_jobs(at);
        self.note_status(at);
    }

    /// Redis's own replication, which may lag for any time.
    fn replicate(&mut self, at: usize, primary: usize) {
        if !self.is_awake(primary) || self.is_cut(primary, at) || self.is_cut(at, primary) {
            self.process(at).is_linked = false;
        } else if self.rng.random_bool(0.3) {
            self.sync_from(at, primary);
        }
    }

    pub fn sync_from(&mut self, at: usize, primary: usize) {
        let (data, process) = (self.process(primary).data(), self.process(at));
        process.load(&data);
        if !mem::replace(&mut process.is_linked, true) {
            process.host.node.note_link_up();
            process.sync();
            self.note_link(at);
        }
    }

    pub fn poll(&mut self, at: usize) {
        let (booted_at, process) = (self.servers[at].booted_at, self.process(at));
        let mut adopted = None;
        process.host.poll(&mut process.engine, |news| {
            adopted = news.adopted.as_ref().map(|it| it.0.clone());
        });
        let next_poll = process.host.node.next_poll(process.host.monotonic);
        process.poll_at = next_poll.map_or(NEVER, |due| due.0 + booted_at);
        if let Some(table) = adopted {
            process.grace_until = table.head.grace_until;
            self.log(|| format!("s{at} adopts {:?}", table.head));
            self.count("recoveries");
            if table.head.grace_until > UnixMs(0) {
                self.count("grace periods");
            }
        }
        for (to, bytes) in self.process(at).host.node.take_bus_messages() {
            let to = to.as_str()[1..].parse().unwrap();
            self.send(at, to, Body::Bus(bytes));
        }
        self.finish_turn(at);
    }

    /// Passes on whatever the node and the engine have to say.
    pub fn finish_turn(&mut self, at: usize) {
        let process = self.process(at);
        process.host.keyspace.borrow_mut().stream.clear();
        let notices = mem::take(&mut process.host.keyspace.borrow_mut().notices);
        notices.into_iter().for_each(|it| process.notice(it));

        let Process { host, calls, .. } = process;
        let has_order =
            |link: &mut Link| (host.node).has_order_for(ClientId(link.id), host.monotonic);
        for link in Vec::from_iter(calls.extract_if(.., has_order)) {
            let host = &mut self.process(at).host;
            let order = host.node.order_for(ClientId(link.id), host.monotonic);
            self.send(at, link.from, Body::Order(link, order));
        }
        if self.process(at).host.node.has_urgent_job() {
            self.start_jobs(at);
        }
        self.wake_dialer_if_ready(at);
        self.pass_on_replies(at);
    }
}
