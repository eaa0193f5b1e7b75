//! Messages between servers, which take any time and may be lost.

use holdfast_core::ClientId;
use rand::prelude::*;

use crate::server::name_of;
use crate::world::{Event, World};

/// A follower's connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Link {
    pub id: u64,
    pub from: usize,
    pub to: usize,
    /// Tells the process that accepted it from a later one.
    pub started: u64,
}

pub enum Body {
    /// With whether an old member has sent its state.
    Report(Link, Vec<u8>, bool),
    Order(Link, Vec<u8>),
    HangUp(Link),
    Reset(Link),
    Bus(Vec<u8>),
}

pub struct Message {
    from: usize,
    to: usize,
    body: Body,
}

impl World {
    pub fn is_cut(&self, from: usize, to: usize) -> bool {
        (self.cuts.get(&(from, to))).is_some_and(|&until| self.now < until)
    }

    pub fn send(&mut self, from: usize, to: usize, body: Body) {
        let is_late = self.plan.faults > 0 && self.rng.random_bool(0.003);
        let delay = self.within(&[if is_late { 2_500 } else { self.plan.network_ms }]);
        // A cut that ends soon enough only delays what is sent meanwhile.
        let held_for = (self.cuts.get(&(from, to))).map_or(0, |it| it.saturating_sub(self.now));
        if held_for == 0 || self.plan.faults > 0 && self.rng.random() {
            self.schedule(held_for + delay, Event::Arrival(Message { from, to, body }));
        }
    }

    pub fn send_hang_up(&mut self, from: usize, link: Option<Link>) {
        if let Some(link) = link {
            self.send(from, link.to, Body::HangUp(link));
        }
    }

    pub fn close_links_to(&mut self, at: usize) {
        let processes = self.servers.iter().filter_map(|it| it.process.as_ref());
        let links = Vec::from_iter(processes.filter_map(|it| it.dialer.link));
        for link in links.into_iter().filter(|link| link.to == at) {
            self.send(at, link.from, Body::Reset(link));
        }
    }

    pub fn receive(&mut self, Message { from, to, body }: Message) {
        if !self.is_up(to) {
            return;
        } else if !self.is_awake(to) {
            let wait = self.servers[to].frozen_until - self.now + self.within(&[1]);
            return self.schedule(wait, Event::Arrival(Message { from, to, body }));
        }
        let (is_sheltered, process) = (self.is_sheltered(to), self.process(to));
        let (node, now) = (&mut process.host.node, process.host.monotonic);
        match body {
            Body::Report(link, _, is_old_member)
                if link.started != process.started || is_sheltered && !is_old_member =>
            {
                return self.send(to, from, Body::Reset(link));
            }
            Body::Report(link, bytes, is_old_member) => {
                node.hear(ClientId(link.id), &bytes, now).unwrap();
                process.calls.push(link);
                self.note_report(to, is_old_member);
            }
            Body::HangUp(link) => {
                process.calls.retain(|it| *it != link);
                node.hang_up(ClientId(link.id));
            }
            Body::Bus(bytes) => node.hear_bus(name_of(from), &bytes, now).unwrap(),
            Body::Order(link, _) | Body::Reset(link) if process.dialer.link != Some(link) => return,
            Body::Order(_, bytes) => {
                let next = node.obey(&bytes, now).unwrap();
                self.go_on_dialling(to, next);
                return self.finish_turn(to);
            }
            Body::Reset(_) => return self.end_connection(to),
        }
        self.poll(to);
    }
}
