//! Takes a command to the primary that serves its key, resending it as client libraries do.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::{Connection, Reply, SentinelGroup};
use rand::random_bool;
use rand::seq::IndexedRandom;

use super::briefing::Briefing;
use crate::history::{Micros, Setback, Span, now};

const ATTEMPTS: usize = 5;
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const CONFIRMATION_TIMEOUT_MS: i64 = 300;

/// Longer than any wait that a request asks for.
const REPLY_TIMEOUT: Duration = Duration::from_millis(1500);

/// What came of a command, over all its attempts.
pub struct Exchange {
    /// Nothing, if no primary gave a final answer.
    pub reply: Option<Reply>,
    pub span: Span,
    pub last_sent: Micros,
    /// An attempt may have run without being answered.
    pub doubtful: bool,
}

pub struct Router<'a> {
    briefing: &'a Briefing,
    /// The announced port of the node that is thought to serve each tag.
    homes: HashMap<&'static str, u16>,
    connections: HashMap<u16, Connection>,
    last_used: u16,
    /// Stays with a primary until it fails, where others keep looking for a newer one.
    loyal: bool,
    setbacks: Vec<Setback>,
}

impl<'a> Router<'a> {
    pub fn new(briefing: &'a Briefing, loyal: bool) -> Self {
        Self {
            briefing,
            homes: HashMap::new(),
            connections: HashMap::new(),
            last_used: 0,
            loyal,
            setbacks: Vec::new(),
        }
    }

    /// The node that gave the latest reply.
    pub fn last_used(&self) -> u16 {
        self.last_used
    }

    /// Now and then, asks again which node is the primary.
    pub fn look_around(&mut self) {
        if !self.loyal && random_bool(0.1) {
            self.homes.clear();
        }
    }

    /// Those since the last call.
    pub fn take_setbacks(&mut self) -> Vec<Setback> {
        std::mem::take(&mut self.setbacks)
    }

    pub fn call(&mut self, tag: &'static str, command: &str) -> Exchange {
        let start = now();
        let mut exchange = Exchange {
            reply: None,
            span: Span::new(start, start),
            last_sent: start,
            doubtful: false,
        };
        let mut detour = None;
        for _ in 0..ATTEMPTS {
            let asking = detour.is_some();
            let Some(node) = detour.take().or_else(|| self.home(tag)) else {
                sleep(RETRY_PAUSE);
                continue;
            };
            if asking {
                self.send(node, "ASKING");
            }
            exchange.last_sent = now();
            match self.send(node, command) {
                Some(Reply::Error { code, text }) if code != "NOTHELD" => {
                    // The server can put an error in the place of a reply that is held back.
                    exchange.doubtful |= self.briefing.majority && code != "NOQUORUM";
                    match code.as_str() {
                        "MOVED" => {
                            self.homes.insert(tag, redirected_port(&text));
                        }
                        "ASK" => detour = Some(redirected_port(&text)),
                        "NOQUORUM" | "UNCONFIRMED" if self.loyal => {
                            self.note_setback(node, Some(code))
                        }
                        "NOQUORUM" | "UNCONFIRMED" | "TRYAGAIN" | "CLUSTERDOWN" | "LOADING"
                        | "READONLY" | "UNBLOCKED" => self.back_off(node, Some(code)),
                        _ => panic!("{command} gave {code} {text}"),
                    }
                }
                None => {
                    exchange.doubtful = true;
                    self.back_off(node, None);
                }
                reply => {
                    exchange.reply = reply;
                    break;
                }
            }
        }
        exchange.span.end = now();
        exchange
    }

    /// Whether enough replicas have the last command, asked on the connection that carried it.
    pub fn confirm(&mut self) -> bool {
        let wanted = self.briefing.confirmations;
        let wait = format!("WAIT {wanted} {CONFIRMATION_TIMEOUT_MS}");
        wanted == 0
            || matches!(self.send(self.last_used, &wait), Some(Reply::Int(n)) if n >= wanted as i64)
    }

    fn back_off(&mut self, node: u16, error: Option<String>) {
        self.homes.clear();
        self.note_setback(node, error);
    }

    fn note_setback(&mut self, node: u16, error: Option<String>) {
        self.setbacks.push(Setback {
            at: now(),
            node,
            error,
        });
        sleep(RETRY_PAUSE);
    }

    fn home(&mut self, tag: &'static str) -> Option<u16> {
        if let Entry::Vacant(home) = self.homes.entry(tag) {
            home.insert(discover(self.briefing)?);
        }
        Some(self.homes[tag])
    }

    fn send(&mut self, node: u16, command: &str) -> Option<Reply> {
        let mut connection = match self.connections.remove(&node) {
            Some(connection) => connection,
            None => open(self.briefing.doors.iter().find(|door| door.0 == node)?.1)?,
        };
        let reply = connection.try_call(command).ok()?;
        self.connections.insert(node, connection);
        self.last_used = node;
        Some(reply)
    }
}

/// Asks a Sentinel for the primary. In a Cluster any node will do, since it redirects.
fn discover(briefing: &Briefing) -> Option<u16> {
    let Some(&sentinel) = briefing.sentinels.choose(&mut rand::rng()) else {
        return briefing.doors.choose(&mut rand::rng()).map(|door| door.0);
    };
    let question = [
        "SENTINEL",
        "GET-MASTER-ADDR-BY-NAME",
        SentinelGroup::SERVICE,
    ];
    match open(sentinel)?.try_call(question).ok()? {
        Reply::Array(address) => address[1].text().parse().ok(),
        _ => None,
    }
}

fn open(port: u16) -> Option<Connection> {
    let mut connection = Connection::try_open(port).ok()?;
    connection.set_timeout(REPLY_TIMEOUT);
    Some(connection)
}

fn redirected_port(redirection: &str) -> u16 {
    let port = redirection.rsplit(':').next().and_then(|p| p.parse().ok());
    port.expect("a redirection ends with a port")
}
