//! Hundreds of waiters that all do the same, each on a key and with an owner of its own.

use holdfast_testkit::{Connection, Reply, Server, wait_until};

use crate::recipe::{LEASE_MS, new_grant};

pub const SIZE: usize = 500;

/// Commands are lines in which `#` stands for a member's number and `$long` for a long time.
pub struct Crowd<'a> {
    pub server: &'a Server,
    pub admin: Connection,
    members: Vec<Connection>,
    first_number: usize,
}

impl<'a> Crowd<'a> {
    pub fn new(server: &'a Server) -> Self {
        let mut crowd = Self {
            server,
            admin: server.connect(),
            members: Vec::new(),
            first_number: 0,
        };
        crowd.reconnect();
        crowd
    }

    /// Gives every member a new number, so that whatever is kept for a key or an owner piles up.
    pub fn renumber(&mut self) {
        self.first_number = rand::random::<u32>() as usize * SIZE;
    }

    pub fn lines(&self, pattern: &str) -> Vec<String> {
        let pattern = pattern.replace("$long", &LEASE_MS.to_string());
        let numbers = self.first_number..self.first_number + SIZE;
        numbers
            .map(|number| pattern.replace('#', &number.to_string()))
            .collect()
    }

    /// The admin runs a command for each member, and none may fail or be refused.
    pub fn run(&mut self, pattern: &str) {
        for reply in self.admin.pipeline(self.lines(pattern)) {
            assert!(
                reply.error_code().is_none() && !reply.is_nil(),
                "{pattern}: {reply:?}"
            );
        }
    }

    pub fn send(&mut self, pattern: &str) {
        for (line, member) in self.lines(pattern).into_iter().zip(&mut self.members) {
            member.send(line);
        }
    }

    /// Every member sends a request, which must block.
    pub fn park(&mut self, pattern: &str) {
        self.send(pattern);
        self.wait_for_blocked(SIZE);
    }

    /// Like [`park`](Self::park), but members go in twos that send the same request.
    pub fn park_in_twos(&mut self, pattern: &str) {
        for (line, two) in self
            .lines(pattern)
            .into_iter()
            .zip(self.members.chunks_mut(2))
        {
            two.iter_mut().for_each(|member| member.send(&line));
        }
        self.wait_for_blocked(SIZE);
    }

    pub fn wait_for_blocked(&mut self, requests: usize) {
        wait_until(&format!("{requests} requests are blocked"), || {
            self.admin.info_int("lock_waiters") == requests as i64
        });
    }

    /// Checks every member's reply, and returns how many waits that ended.
    pub fn expect<T>(&mut self, mut check: impl FnMut(&Reply) -> T) -> usize {
        for member in &mut self.members {
            check(&member.receive());
        }
        SIZE
    }

    /// Expects that every member was granted `k#` as `W#`, and releases it.
    pub fn expect_grants(&mut self) -> usize {
        self.expect(new_grant);
        self.run("LOCK.RELEASE k# W#");
        SIZE
    }

    pub fn hang_up(&mut self) {
        self.members.clear();
    }

    pub fn reconnect(&mut self) {
        self.hang_up();
        self.wait_for_blocked(0);
        self.members = (0..SIZE).map(|_| self.server.connect()).collect();
    }
}
