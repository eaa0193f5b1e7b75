//! A running set-up with its clients, and the record of each step.

use std::panic::{AssertUnwindSafe, catch_unwind};

use holdfast_testkit::{Deployed, Server, wait_until};

use crate::check::probe_grants;
use crate::client::{Briefing, Fleet, Keeper, Workload};
use crate::history::{History, Micros, Span, Step, now};
use crate::run::Run;
use crate::stage::Programs;

pub struct Rig {
    keepers: Vec<Keeper>,
    clients: Fleet,
    pub deployed: Deployed,
    workload: Workload,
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
    pub tags: &'static [&'static str],
}

impl Rig {
    pub fn run(
        programs: &Programs,
        workload: Workload,
        deploy: impl FnOnce() -> Deployed,
        play: impl FnOnce(&mut Self),
    ) -> Drilled {
        let drilled = catch_unwind(AssertUnwindSafe(|| {
            let mut rig = Self::new(programs, workload, deploy());
            let played = catch_unwind(AssertUnwindSafe(|| play(&mut rig)));
            rig.finish(played.is_ok())
        }));
        drilled.unwrap_or_default()
    }

    fn new(programs: &Programs, workload: Workload, deployed: Deployed) -> Self {
        let register = Server::builder().binary(&programs.server).without_module();
        let register = register.start();
        let clients = Fleet::start(&Briefing {
            workload,
            drivers: programs.drivers.clone(),
            urls: deployed.urls(),
            setup: deployed.setup,
            confirmations: 0,
            register: register.port(),
        });
        Self {
            keepers: Vec::new(),
            clients,
            deployed,
            workload,
            history: History::default(),
            transcript: String::new(),
            _register: register,
        }
    }

    /// Does something to the group that serves `tags`. `act` returns the grace period that it set off.
    pub fn step(
        &mut self,
        name: &'static str,
        tags: &[&'static str],
        act: impl FnOnce(&mut Self, Vec<usize>) -> Micros,
    ) {
        if self.keepers.is_empty() {
            self.keepers = self.clients.keepers(self.workload.tags());
            self.await_grants();
        }
        let group = self.deployed.group_of(tags[0]);
        let start = now();
        let grace = act(self, group);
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
            tags: tags.to_vec(),
            grace,
            lost_locks,
        });
    }

    /// Waits until each lasting client has had a new grant under each tag.
    pub fn await_grants(&mut self) {
        let (since, turns) = (now(), &mut self.history.turns);
        for client in self.clients.names() {
            for tag in self.workload.tags() {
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
            },
            clients: self.clients.names(),
            tags: self.workload.tags(),
        }
    }
}
