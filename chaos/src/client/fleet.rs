//! Starts the client processes and gathers what they print.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use super::briefing::Briefing;
use crate::history::Turn;

const PROCESSES: usize = 3;

/// Dropping it kills the clients.
pub struct Fleet {
    processes: Vec<Child>,
    turns: Receiver<Turn>,
}

impl Fleet {
    pub fn start(briefing: &Briefing) -> Self {
        let (sender, turns) = mpsc::channel();
        let start_one = |_| {
            let mut process = Command::new(env::current_exe().expect("this program has a path"))
                .arg("client")
                .arg(serde_json::to_string(briefing).expect("plain data"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .expect("a client starts");
            let output = BufReader::new(process.stdout.take().expect("it is piped"));
            let sender = sender.clone();
            thread::spawn(move || {
                output.lines().map_while(Result::ok).try_for_each(|line| {
                    let turn = serde_json::from_str(&line).expect("clients print turns");
                    sender.send(turn).ok()
                })
            });
            process
        };
        let processes = (0..PROCESSES).map(start_one).collect();
        Self { processes, turns }
    }

    /// The turns that have ended since the last call.
    pub fn new_turns(&self) -> impl Iterator<Item = Turn> {
        self.turns.try_iter()
    }

    /// Holds one client under SIGSTOP while `meanwhile` runs.
    pub fn with_one_stopped(&self, meanwhile: impl FnOnce()) {
        let pid = Pid::from_child(&self.processes[rand::random_range(0..PROCESSES)]);
        kill_process(pid, Signal::STOP).expect("our own child takes signals");
        meanwhile();
        kill_process(pid, Signal::CONT).expect("our own child takes signals");
    }

    /// Lets the clients finish their turns, and returns those.
    pub fn finish(&mut self) -> Vec<Turn> {
        for process in &mut self.processes {
            drop(process.stdin.take());
        }
        for process in &mut self.processes {
            let status = process.wait().expect("our own child can be awaited");
            assert!(status.success(), "a client failed: {status}");
        }
        self.turns.iter().collect()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
