//! A driver's process.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use holdfast_testkit::{PATIENCE, project_root};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::protocol::{Event, Order, Reply};

/// Any number of threads may give it orders. Dropping it kills the process.
pub struct Driver {
    process: Child,
    /// With the last order's id.
    input: Mutex<(ChildStdin, u64)>,
    heard: Arc<Mutex<Heard>>,
}

#[derive(Default)]
struct Heard {
    awaited: HashMap<u64, Sender<Reply>>,
    events: Vec<Event>,
    log: String,
}

/// An order whose reply has not been read.
pub struct Pending {
    pub id: u64,
    reply: Receiver<Reply>,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared
        .lock()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

fn each_line(
    output: impl Read + Send + 'static,
    mut take: impl FnMut(Option<String>) + Send + 'static,
) {
    let lines = BufReader::new(output).lines().map_while(Result::ok);
    thread::spawn(move || lines.map(Some).chain([None]).for_each(&mut take));
}

impl Driver {
    /// `command` is split as a shell would, and run at the top of the project.
    #[track_caller]
    pub fn start(command: &str) -> Self {
        Self::start_with(command, &[])
    }

    /// The same, with more variables in its environment.
    #[track_caller]
    pub fn start_with(command: &str, environment: &[(&str, PathBuf)]) -> Self {
        let words = shlex::split(command).expect("the command's quotes match");
        let process = Command::new(&words[0])
            .args(&words[1..])
            .envs(environment.iter().cloned())
            .current_dir(project_root())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        let mut process = process.unwrap_or_else(|error| panic!("{command}: {error}"));
        let heard = Arc::<Mutex<Heard>>::default();
        let (replies, log) = (heard.clone(), heard.clone());
        each_line(
            process.stdout.take().expect("it is piped"),
            move |line| match line {
                Some(line) => locked(&replies).take_in(&line),
                // Whoever still waits for a reply then fails at once.
                None => locked(&replies).awaited.clear(),
            },
        );
        each_line(process.stderr.take().expect("it is piped"), move |line| {
            locked(&log).log += &(line.unwrap_or_default() + "\n");
        });
        let input = Mutex::new((process.stdin.take().expect("it is piped"), 0));
        Self {
            process,
            input,
            heard,
        }
    }

    #[track_caller]
    pub fn send<'a>(&self, order: impl Into<Order<'a>>) -> Pending {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(order.into()) else {
            unreachable!("an order is an object");
        };
        fields.retain(|_, value| !value.is_null());
        let (input, id) = &mut *locked(&self.input);
        *id += 1;
        fields.insert("id".into(), (*id).into());
        let (sender, reply) = mpsc::channel();
        locked(&self.heard).awaited.insert(*id, sender);
        let line = format!("{}\n", Value::Object(fields));
        input.write_all(line.as_bytes()).expect("the driver runs");
        Pending { id: *id, reply }
    }

    #[track_caller]
    pub fn call<'a>(&self, order: impl Into<Order<'a>>) -> Reply {
        self.send(order).reply()
    }

    /// Takes out the events so far that are `wanted`.
    pub fn take_events(&self, mut wanted: impl FnMut(&Event) -> bool) -> Vec<Event> {
        let events = &mut locked(&self.heard).events;
        events.extract_if(.., |event| wanted(event)).collect()
    }

    /// All that the driver has written to standard error.
    pub fn log(&self) -> String {
        locked(&self.heard).log.clone()
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Holds the process under SIGSTOP while `meanwhile` runs.
    pub fn stop_during(&self, meanwhile: impl FnOnce()) {
        let signal = |signal| kill_process(Pid::from_child(&self.process), signal);
        signal(Signal::STOP).expect("our own child takes signals");
        meanwhile();
        signal(Signal::CONT).expect("our own child takes signals");
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if thread::panicking() {
            let log = self.log();
            let lines = Vec::from_iter(log.lines());
            let last = lines[lines.len().saturating_sub(20)..].join("\n");
            eprintln!("--- log of the driver\n{last}");
        }
    }
}

impl Heard {
    fn take_in(&mut self, line: &str) {
        if let Ok(event) = serde_json::from_str(line) {
            return self.events.push(event);
        }
        let reply = serde_json::from_str::<Reply>(line);
        match reply.map(|reply| (self.awaited.remove(&reply.id), reply)) {
            Ok((Some(sender), reply)) => drop(sender.send(reply)),
            _ => self.log += &format!("not a reply or an event: {line}\n"),
        }
    }
}

impl Pending {
    #[track_caller]
    pub fn reply(self) -> Reply {
        self.reply
            .recv_timeout(PATIENCE)
            .expect("the driver replies")
    }

    /// Never waits.
    pub fn reply_so_far(&self) -> Option<Reply> {
        self.reply.try_recv().ok()
    }
}
