//! A pod's server. Each start gives it a new address and a fresh config file.

use std::fs;
use std::net::Ipv4Addr;
use std::time::Duration;

use holdfast_testkit::{Builder, Server, Status, project_root, wait_until};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::QUICK_SYNC;

/// The pause in a loop that asks the servers much.
pub const PACE: Duration = Duration::from_millis(80);

/// The module's settings in a values file.
pub fn settings_of(values: &str) -> String {
    let path = project_root().join("deploy/kubernetes").join(values);
    let text = fs::read_to_string(path).expect("the values file is there");
    let lines = text.lines().map(str::trim);
    Vec::from_iter(lines.filter(|line| line.starts_with("lock."))).join("\n")
}

/// How the other pods call a pod.
#[derive(Clone, Copy)]
pub enum Known {
    /// A second loopback address stands for the name. It answers only after [`Pod::publish_name`].
    ByName,
    ByAddress,
}

#[derive(Clone, Copy)]
struct Place {
    index: u8,
    restarts: u8,
    known: Known,
}

impl Place {
    fn address(self) -> Ipv4Addr {
        Ipv4Addr::new(127, 9, 1 + self.restarts, 1 + self.index)
    }

    fn host(self) -> Ipv4Addr {
        match self.known {
            Known::ByName => Ipv4Addr::new(127, 9, 0, 1 + self.index),
            Known::ByAddress => self.address(),
        }
    }

    /// The test and its clients reach every pod at 127.0.0.1.
    fn server(self, config: &str, primary: Option<&str>) -> Builder {
        let (address, host) = (self.address(), self.host());
        Server::builder()
            .config(format!("bind 127.0.0.1 {address}\nprotected-mode no"))
            .config(format!("bind-source-addr {address}"))
            .config(format!("replica-announce-ip {host}"))
            .config(format!("replicaof {}", primary.unwrap_or("no one")))
            .config(QUICK_SYNC)
            .config(config)
    }
}

pub struct Pod {
    pub server: Server,
    place: Place,
}

impl Pod {
    /// Three pods that grant. The first is the primary.
    pub fn start_group(known: Known, config: &str) -> Vec<Self> {
        let mut pods: Vec<Self> = Vec::new();
        for index in 0..3 {
            let place = Place {
                index,
                restarts: 0,
                known,
            };
            let primary = pods.first().map(Self::endpoint);
            let server = place.server(config, primary.as_deref()).start();
            let pod = Self { server, place };
            pod.publish_name();
            pods.push(pod);
        }
        wait_until("the group is whole", || pods[0].leads_all_three());
        pods
    }

    /// It replicates `primary`, unless that is its own [`endpoint`](Self::endpoint).
    pub fn restart(&mut self, config: &str, primary: Option<&str>) {
        self.place.restarts += 1;
        let primary = primary.filter(|it| *it != self.endpoint());
        let fresh = self.place.server(config, primary);
        self.server.restart_with(|_| fresh);
    }

    /// "HOST PORT"
    pub fn endpoint(&self) -> String {
        format!("{} {}", self.place.host(), self.server.port())
    }

    /// The cluster's DNS catches up with the new address.
    pub fn publish_name(&self) {
        if let Known::ByName = self.place.known {
            let all = format!("127.0.0.1 {} {}", self.place.address(), self.place.host());
            let mut c = self.server.connect();
            // A child that has just been forked still has the old sockets.
            wait_until("it listens", || {
                c.call(["CONFIG", "SET", "bind", &all]) == "OK"
            });
        }
    }

    pub fn leads_all_three(&self) -> bool {
        Status::of(&self.server).is_some_and(|status| {
            status.is("lock_group_settled", "1")
                && status.is("lock_members", "3")
                && status.is("lock_members_present", "3")
        })
    }

    pub fn shows(&self, field: &str, value: &str) -> bool {
        Status::of(&self.server).is_some_and(|status| status.is(field, value))
    }

    /// SIGTERM. A server that is writing its first AOF refuses to stop, and is killed.
    pub fn terminate(&mut self) {
        let earlier = self.server.log().len();
        let pid = Pid::from_raw(self.server.pid().cast_signed()).expect("it is a process");
        kill_process(pid, Signal::TERM).expect("our own child takes signals");
        wait_until("the server has stopped, or refused to", || {
            !self.server.is_running()
                || self.server.log()[earlier..].contains("Errors trying to shut down")
        });
        self.server.kill();
    }
}
