//! A running set-up with its clients, and the record of each step.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use holdfast_testkit::{Deployed, NEWEST_RELEASE, Server, released_driver, wait_until};

use crate::check::probe_grants;
use crate::client::{Fleet, Keeper, Setting, TAGS, Workload};
use crate::history::{History, Span, Step, now};
use crate::probe::{Ports, Probe};
use crate::programs::Programs;
use crate::run::Run;

pub struct Rig {
    keepers: Vec<Keeper>,
    clients: Fleet,
    pub deployed: Deployed,
    history: History,
    /// What the manual's commands printed.
    pub transcript: String,
    _register: Server,
}

/// A drill that is over.
#[derive(Default)]
pub struct Drilled {
    pub run: Run,
    /// The names of those that probed.
    pub clients: Vec<String>,
}

impl Rig {
    pub fn run(
        programs: &Programs,
        deploy: impl FnOnce() -> Deployed,
        play: impl FnOnce(&mut Self),
    ) -> Drilled {
        let drilled = catch_unwind(AssertUnwindSafe(|| {
            let mut rig = Self::new(programs, deploy());
            let played = catch_unwind(AssertUnwindSafe(|| play(&mut rig)));
            rig.finish(played.is_ok())
        }));
        drilled.unwrap_or_default()
    }

    fn new(programs: &Programs, deployed: Deployed) -> Self {
        let register = programs.server().without_module().start();
        // Today's clients need today's module, so users upgrade them last and roll them back first.
        let driver = released_driver(NEWEST_RELEASE);
        let command = |kind| format!("'{}' {kind}", driver.display());
        let clients = Fleet::start(&Setting {
            workload: Workload::Probed,
            drivers: ["blocking", "tokio"].map(command).into(),
            urls: deployed.seeds().iter().map(Server::url).collect(),
            setup: deployed.setup,
            register: register.port(),
        });
        Self {
            keepers: Vec::new(),
            clients,
            deployed,
            history: History::default(),
            transcript: String::new(),
            _register: register,
        }
    }

    /// Does something to the group that serves `tag`.
    pub fn step(
        &mut self,
        name: &'static str,
        tag: &'static str,
        act: impl FnOnce(&mut Self, Vec<usize>),
    ) {
        if self.keepers.is_empty() {
            self.keepers = self.clients.keepers(&TAGS);
            self.await_grants();
        }
        let group = self.deployed.group_of(tag);
        let ports = Ports {
            sentinel: self.deployed.sentinels.first().map(Server::port),
            nodes: self.deployed.nodes.iter().map(Server::port).collect(),
            behind: HashMap::new(),
        };
        let probe = Probe::start(ports, tag, Vec::new());
        let start = now();
        act(self, group);
        self.deployed.wait_until_whole();
        let span = Span::new(start, now());
        self.await_grants();
        let lost_locks = self.keepers.iter().filter(|it| !it.still_holds()).count();
        if lost_locks > 0 {
            self.keepers.clear();
        }
        self.history.steps.push(Step {
            name,
            span,
            failover: probe.finish().failover,
            lost_locks,
        });
    }

    /// Waits until each lasting client has had a new grant under each tag.
    pub fn await_grants(&mut self) {
        let (since, turns) = (now(), &mut self.history.turns);
        for client in self.clients.names() {
            for tag in TAGS {
                wait_until(&format!("{client} gets a grant under {tag}"), || {
                    turns.extend(self.clients.new_turns());
                    probe_grants(turns, &client, tag).any(|grant| grant.made.start > since)
                });
            }
        }
    }

    fn finish(mut self, played: bool) -> Drilled {
        let lasted = self.clients.finish();
        self.history.turns.extend(self.clients.new_turns());
        let named = |kind, server: &Server| (format!("{kind}-{}", server.port()), server.log());
        let mut logs = vec![("manual".to_owned(), self.transcript)];
        logs.extend(self.deployed.nodes.iter().map(|it| named("node", it)));
        logs.extend((self.deployed.sentinels.iter()).map(|it| named("sentinel", it)));
        logs.extend(self.clients.logs());
        Drilled {
            run: Run {
                history: self.history,
                logs,
                completed: played && lasted,
                server_hung: false,
            },
            clients: self.clients.names(),
        }
    }
}
