//! What a long queue adds to the server's CPU for a hand-off.

use std::collections::VecDeque;

use anyhow::Result;
use holdfast_testkit::{Connection, Server};

use super::{Cost, SCALES, cost};
use crate::crowd::wait_for_blocked;
use crate::machine::{Core, CpuMicros};
use crate::product::Product;
use crate::recipe::{Recipe, new_grant, owner, prepare, wait_for_lock};
use crate::stats::paired_rounds;

const USUAL: usize = 100;
const HAND_OFFS: usize = 2000;
const KEY: &str = "queue";

pub fn measure(product: &Product, rounds: usize) -> Result<Cost> {
    Core::Measured.run(|| {
        let mut queues = SCALES.map(|scale| Queue::start(product, scale * USUAL));
        let micros = paired_rounds(rounds, &mut queues, |queue| {
            let before = CpuMicros::of(queue.server.pid()).all;
            (0..HAND_OFFS).for_each(|_| queue.hand_off());
            Ok((CpuMicros::of(queue.server.pid()).all - before) / HAND_OFFS as f64)
        })?;
        Ok(cost("Waiters: CPU for a hand-off", &micros, |it| *it))
    })
}

struct Queue {
    server: Server,
    /// Owners and their connections, in the server's order. The first has a grant to read.
    clients: VecDeque<(String, Connection)>,
}

impl Queue {
    fn start(product: &Product, waiters: usize) -> Self {
        let server = product.builder().start();
        prepare(&server);
        let join = |number| {
            let (owner, mut c) = (owner(number), server.connect());
            c.send(wait_for_lock(KEY, &owner));
            wait_for_blocked(&server, number);
            (owner, c)
        };
        let clients = (0..=waiters).map(join).collect();
        Self { server, clients }
    }

    /// The holder releases, and goes to the end of the queue.
    fn hand_off(&mut self) {
        let (ours, (owner, c)) = (Recipe::HoldfastClient, &mut self.clients[0]);
        let token = new_grant(&c.receive());
        ours.released(&c.call(ours.release(KEY, owner, token)));
        c.send(wait_for_lock(KEY, owner));
        self.clients.rotate_left(1);
    }
}
