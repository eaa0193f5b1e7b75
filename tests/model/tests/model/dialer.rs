//! The thread by which a replica follows its primary, as in `src/node/dialer.rs`.

use holdfast_core::group::Next;

use crate::network::{Body, Link};
use crate::world::{MS, NEVER, Time, World};

const REDIAL_AFTER: Time = 25 * MS;
const REPORT_EVERY: Time = 250 * MS;
const REPLY_WITHIN: Time = 2_000 * MS;
const LEAVE_WITHIN: Time = 2_000 * MS;

pub struct Dialer {
    pub link: Option<Link>,
    /// When it dials, reports or gives up on a reply.
    pub due: Time,
    awaits_reply: bool,
    last_primary: Option<usize>,
    leaves_until: Option<Time>,
    /// The server stops once the node has left.
    stops: bool,
}

impl Default for Dialer {
    fn default() -> Self {
        Self {
            link: None,
            due: NEVER,
            awaits_reply: false,
            last_primary: None,
            leaves_until: None,
            stops: false,
        }
    }
}

impl World {
    fn hang_up(&mut self, at: usize, due: Time) {
        let dialer = &mut self.process(at).dialer;
        (dialer.due, dialer.awaits_reply) = (due, false);
        let link = dialer.link.take();
        self.send_hang_up(at, link);
    }

    pub fn is_any_stopping(&self) -> bool {
        let mut processes = self.servers.iter().filter_map(|it| it.process.as_ref());
        processes.any(|it| it.dialer.stops)
    }

    pub fn assign_dialer(&mut self, at: usize, primary: Option<usize>) {
        self.hang_up(at, primary.map_or(NEVER, |_| self.now));
        let dialer = &mut self.process(at).dialer;
        (dialer.leaves_until, dialer.stops) = (None, false);
    }

    /// Tells the last primary that the node leaves.
    pub fn leave(&mut self, at: usize, stops: bool) {
        let (until, process) = (self.now + LEAVE_WITHIN, self.process(at));
        process.host.node.set_leaving(true);
        (process.dialer.leaves_until, process.dialer.stops) = (Some(until), stops);
        match process.dialer.last_primary.take() {
            Some(primary) => self.dial(at, primary),
            None => self.end_connection(at),
        }
    }

    fn dial(&mut self, at: usize, to: usize) {
        self.hang_up(at, self.now + REPORT_EVERY);
        self.process(at).host.node.redial();
        if !self.is_up(to) || self.is_cut(at, to) || self.is_cut(to, at) {
            return self.end_connection(at);
        }
        let (id, from, started) = (self.next_serial(), at, self.process(to).started);
        self.process(at).dialer.link = Some(Link {
            id,
            from,
            to,
            started,
        });
    }

    pub fn end_connection(&mut self, at: usize) {
        self.hang_up(at, self.now + REDIAL_AFTER);
        let process = self.process(at);
        if process.dialer.leaves_until.take().is_some() {
            process.host.node.set_leaving(false);
        }
        if process.dialer.stops {
            process.dialer.due = 0;
        }
    }

    pub fn wake_dialer_if_ready(&mut self, at: usize) {
        let process = self.process(at);
        let is_waiting = process.dialer.link.is_some() && !process.dialer.awaits_reply;
        if is_waiting && process.host.node.is_ready_to_report() {
            self.report(at);
        }
    }

    pub fn step_dialer(&mut self, at: usize) {
        let (primary, dialer) = (self.servers[at].primary, &self.process(at).dialer);
        match dialer.link {
            None if dialer.stops => return self.close(at),
            None => self.dial(at, primary.expect("only a replica dials")),
            Some(_) if dialer.awaits_reply => self.end_connection(at),
            Some(_) => self.report(at),
        }
        self.finish_turn(at);
    }

    fn report(&mut self, at: usize) {
        let (now, process) = (self.now, self.process(at));
        (process.dialer.due, process.dialer.awaits_reply) = (now + REPLY_WITHIN, true);
        let (link, node) = (process.dialer.link.unwrap(), &mut process.host.node);
        let has_state = node.is_ready_to_report();
        let report = node.report(process.host.monotonic).unwrap();
        let is_old = has_state && self.is_sheltered(link.to) && self.is_old_member(at, link.to);
        self.send(at, link.to, Body::Report(link, report, is_old));
    }

    pub fn go_on_dialling(&mut self, at: usize, next: Next) {
        let (now, dialer) = (self.now, &self.process(at).dialer);
        let (to, leaves_until) = (dialer.link.map(|link| link.to), dialer.leaves_until);
        if leaves_until.is_none() && dialer.last_primary != to && self.status(at).is_following {
            self.process(at).dialer.last_primary = to;
        }
        let dialer = &mut self.process(at).dialer;
        match next {
            _ if leaves_until.is_some_and(|until| until <= now) => self.end_connection(at),
            Next::Report => (dialer.due, dialer.awaits_reply) = (now + REPORT_EVERY, false),
            Next::Dial(_, port) if self.servers[usize::from(port)].primary.is_none() => {
                self.dial(at, port.into())
            }
            Next::LeaveOldGroup => self.leave(at, false),
            // Replicas that replicate each other would keep it dialling.
            Next::Dial(..) | Next::HangUp => self.end_connection(at),
        }
    }
}
