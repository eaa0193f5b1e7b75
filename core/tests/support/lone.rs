//! A server whose files a test can get at.

use std::mem;

use holdfast_core::journal::Unusable;
use holdfast_core::syntax::{Acquire, Release};
use holdfast_core::{ClientId, Engine, Error, Monotonic, Response};

use super::disk::{Disk, run_jobs};
use super::fake::{FakeHost, Name, key_ref, stock_facts};

pub struct Lone {
    pub engine: Engine,
    pub host: FakeHost,
}

pub fn words(after_key: &str) -> std::vec::IntoIter<&[u8]> {
    let words = ["key"].into_iter().chain(after_key.split(' '));
    Vec::from_iter(words.map(str::as_bytes)).into_iter()
}

impl Lone {
    /// It has an empty keyspace, and has not been told its role.
    pub fn open(disk: &Disk, seed: u64) -> Result<Self, Unusable> {
        Ok(Self {
            engine: Engine::default(),
            host: FakeHost::new(disk.open(stock_facts(), seed, Monotonic(0))?),
        })
    }

    pub fn start(disk: &Disk) -> Result<Self, Unusable> {
        let mut server = Self::open(disk, 0)?;
        server.host.lead(&mut server.engine);
        Ok(server)
    }

    pub fn acquire(&mut self, key: Name, rest: &str) -> Result<Response, Error> {
        let (_, request) = Acquire::parse(words(rest)).unwrap();
        let client = self.new_client();
        let reply =
            (self.engine.turn(&mut self.host)).acquire(key_ref(&key), &request, Some(client));
        self.hold(client, reply)
    }

    pub fn release(&mut self, key: Name, rest: &str) -> Result<Response, Error> {
        let (_, request) = Release::parse(words(rest)).unwrap();
        let client = self.new_client();
        let reply =
            (self.engine.turn(&mut self.host)).release(key_ref(&key), &request, Some(client));
        self.hold(client, reply)
    }

    fn new_client(&mut self) -> ClientId {
        self.host.pass(1);
        ClientId(self.host.monotonic.0)
    }

    fn hold(
        &mut self,
        client: ClientId,
        reply: Result<Response, Error>,
    ) -> Result<Response, Error> {
        if let Ok(Response::Held(_)) = reply {
            self.host.held.insert(client, None);
        }
        reply
    }

    /// Lets time pass, and then does all that is due.
    pub fn run(&mut self, millis: u64) {
        self.host.pass(millis * 1000);
        self.expire_keys();
        run_jobs(&mut self.host.node, self.host.monotonic);
        self.host.poll(&mut self.engine, |_| ());
        self.engine.turn(&mut self.host).tick();
        self.host.keyspace.borrow_mut().stream.clear();
    }

    fn expire_keys(&mut self) {
        let keys = Vec::from_iter(self.host.keyspace.borrow().locks.keys().copied());
        for key in keys {
            self.host.expire_if_due(key);
        }
        let notices = mem::take(&mut self.host.keyspace.borrow_mut().notices);
        for notice in notices {
            self.engine.turn(&mut self.host).notice(notice);
        }
    }

    /// A few locks of each kind. Some are in the table, some in synced entries, and some in later ones.
    pub fn take_some_locks(&mut self) {
        self.acquire(b'a', "A 9000").unwrap();
        self.acquire(b'b', "A 9000 SHARED").unwrap();
        self.host.lead(&mut self.engine);
        self.acquire(b'b', "B 9000 SHARED").unwrap();
        self.acquire(b'c', "A 9000").unwrap();
        self.run(1_000);
        self.release(b'c', "A").unwrap();
        self.acquire(b'c', "B 9000").unwrap();
        self.acquire(b'd', "A 8000 SHARED LIMIT 2").unwrap();
    }
}
