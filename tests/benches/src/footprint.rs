//! How much memory a server uses, and for how many locks.

use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_testkit::{Builder, Connection, Server, wait_until};

use crate::product::Product;
use crate::recipe::{self, DEPTH, LEASE_MS, Recipe, keys};

/// A server whose memory can be read exactly: it keeps no latency histogram for each command that
/// it has seen, and its housekeeping runs often.
pub fn start(builder: Builder) -> Server {
    // Not `local`, with which Redis 8 asks the kernel for the client's address in module commands.
    let builder = builder.config("enable-debug-command yes");
    builder.config("latency-tracking no\nhz 100").start()
}

/// `used_memory`, once the server has stopped shrinking its tables and caches.
pub fn settled_bytes(server: &Server) -> f64 {
    let (mut least, mut since) = (i64::MAX, Instant::now());
    while since.elapsed() < Duration::from_millis(600) {
        sleep(Duration::from_millis(50));
        let used = used_bytes(server);
        if used < least {
            (least, since) = (used, Instant::now());
        }
    }
    least as f64
}

/// Each reading has a new connection, so that the reader's buffers are always the same size.
fn used_bytes(server: &Server) -> i64 {
    server.connect().info_int("used_memory")
}

/// A server that holds many locks of one recipe.
pub struct Stock {
    pub server: Server,
    pub recipe: Recipe,
    pub bytes_a_lock: f64,
    locks: usize,
    owner: String,
    empty_bytes: f64,
}

impl Stock {
    pub fn fill(product: &Product, recipe: Recipe, locks: usize) -> Self {
        let server = start(recipe.server(product));
        // What a server allocates once, at its first lock, is no lock's cost.
        recipe::load_scripts(&mut server.connect());
        recipe.cycle(&mut server.connect(), &keys(0..DEPTH), DEPTH);
        let empty_bytes = settled_bytes(&server);
        let mut c = server.connect();
        for batch in batches(locks) {
            recipe.acquire_all(&mut c, &batch);
        }
        assert_eq!(c.call("DBSIZE"), locks as i64);
        finish_rehashing(&mut c, locks);
        drop(c);
        let bytes_a_lock = (settled_bytes(&server) - empty_bytes) / locks as f64;
        Self {
            server,
            recipe,
            bytes_a_lock,
            locks,
            owner: recipe::owner(0),
            empty_bytes,
        }
    }

    /// Gives every lock to an owner of this length, and returns the bytes of each. The locks change
    /// hands one by one, so the server's tables stay as they are.
    pub fn change_owner(&mut self, length: usize) -> f64 {
        let (recipe, new) = (self.recipe, "o".repeat(length));
        let old = std::mem::replace(&mut self.owner, new.clone());
        let mut c = self.server.connect();
        for batch in batches(self.locks) {
            let swap = |key| {
                [
                    recipe.release(key, &old, 0),
                    recipe.acquire(key, &new, LEASE_MS),
                ]
            };
            for replies in c
                .pipeline(batch.iter().map(String::as_str).flat_map(swap))
                .chunks(2)
            {
                recipe.released(&replies[0]);
                recipe.granted(&replies[1]);
            }
        }
        drop(c);
        let mut reader = self.server.connect();
        wait_until("the writer has gone", || {
            reader.info_int("connected_clients") == 1
        });
        drop(reader);
        (used_bytes(&self.server) as f64 - self.empty_bytes) / self.locks as f64
    }

    /// Releases every lock, and returns the bytes that the server uses beyond those at the start.
    pub fn release(self) -> f64 {
        let mut c = self.server.connect();
        for batch in batches(self.locks) {
            let releases = batch
                .iter()
                .map(|key| self.recipe.release(key, &self.owner, 0));
            c.pipeline(releases)
                .iter()
                .for_each(|it| self.recipe.released(it));
        }
        assert_eq!(c.call("DBSIZE"), 0);
        drop(c);
        settled_bytes(&self.server) - self.empty_bytes
    }
}

fn batches(locks: usize) -> impl Iterator<Item = Vec<String>> {
    let firsts = (0..locks).step_by(1000);
    firsts.map(move |first| keys(first..locks.min(first + 1000)))
}

/// A table that is still moving into a larger one costs more bytes and more CPU. Each write moves
/// a little of it.
fn finish_rehashing(c: &mut Connection, locks: usize) {
    let spare = keys(locks..locks + DEPTH);
    while c
        .call("DEBUG HTSTATS 0")
        .text()
        .contains("rehashing target")
    {
        for _ in 0..locks.div_ceil(20 * DEPTH) {
            Recipe::SetDel.cycle(c, &spare, DEPTH);
        }
    }
}
