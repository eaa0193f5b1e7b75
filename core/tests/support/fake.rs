//! A host made of maps. It enforces what a real server would punish: a write while paused, a write
//! to a slot that left, a key opened twice.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use holdfast_core::format::{record, snapshot};
use holdfast_core::group::{Facts, News, Node, Receipt, Settings};
use holdfast_core::journal;
use holdfast_core::{
    Access, Answer, Change, ClientId, Clocks, Engine, Error, Holder, Host, Key, KeyEvent, KeyRef,
    Lock, Millis, Monotonic, Notice, Outcome, Policy, ReadKey, UnixMs, UnixUs, WrongType,
};

use super::disk::{Disk, MemoryFile, START, run_jobs, sync_now};

pub const MAX_LEASE: Millis = Millis(9_000);
pub const TIMEOUT: Millis = Millis(100);

/// Keys are one letter long.
pub type Name = u8;

pub fn key_ref(name: &Name) -> KeyRef<'_> {
    KeyRef {
        db: 0,
        bytes: std::slice::from_ref(name),
    }
}

/// Those of a server with stock settings.
pub fn stock_facts() -> Facts {
    let settings = Settings::new(0, TIMEOUT, MAX_LEASE, Millis(0)).unwrap();
    Facts::new(settings, journal::Name::new("node"))
}

/// One entry of the replication stream.
pub enum Entry {
    Record {
        key: Name,
        owner: Vec<u8>,
        record: Vec<u8>,
    },
    Command(String),
    Delete(Name),
    Rename(Name, Name),
}

#[derive(Default)]
pub struct Keyspace {
    pub locks: BTreeMap<Name, Lock>,
    pub expiry: BTreeMap<Name, UnixMs>,
    pub stream: Vec<Entry>,
    pub notices: Vec<Notice>,
    pub running_command: String,
    open: BTreeSet<Name>,
}

impl Keyspace {
    /// As the server does it, behind the engine's back.
    fn unlink(&mut self, name: Name) -> Option<Lock> {
        self.expiry.remove(&name);
        let lock = self.locks.remove(&name)?;
        let (holders, last_deadline) = (
            lock.active_count(),
            lock.last_deadline().expect("a key has a holder"),
        );
        self.notices.push(Notice::Unlinked {
            name: key_ref(&name).into(),
            holders,
            oldest: lock.oldest()?.grant.token,
            last_deadline,
        });
        Some(lock)
    }

    pub fn delete(&mut self, name: Name) {
        self.unlink(name);
        self.stream.push(Entry::Delete(name));
    }

    pub fn rename(&mut self, from: Name, to: Name) {
        let expiry = self.expiry.get(&from).copied();
        let lock = self.unlink(from).expect("the key exists");
        self.unlink(to);
        self.locks.insert(to, lock);
        self.expiry.extend(expiry.map(|expiry| (to, expiry)));
        self.stream.push(Entry::Rename(from, to));
    }

    pub fn snapshots(&self) -> Vec<(Name, Vec<u8>)> {
        self.locks
            .iter()
            .map(|(&name, lock)| (name, snapshot::encode(lock)))
            .collect()
    }
}

pub struct FakeHost {
    pub node: Node<MemoryFile>,
    /// If it is set, the engine is told that each entry is pending, and this counts them.
    pub pending: Option<u64>,
    pub keyspace: Rc<RefCell<Keyspace>>,
    pub wall: UnixUs,
    pub monotonic: Monotonic,
    pub policy: Policy,
    pub paused: bool,
    /// As in a timer of Redis 7.0, this key's TTL passes just after it is next opened.
    pub expires_once_opened: Option<Name>,
    pub may_block: bool,
    pub may_put_off: bool,
    pub other_type: BTreeSet<Name>,
    pub moved: BTreeSet<Name>,
    /// The waits that have ended, whether the reply is held or not.
    pub woken: Vec<(ClientId, Outcome)>,
    /// The clients whose reply is held, and what `pending` was then.
    pub held: BTreeMap<ClientId, Option<u64>>,
    /// Those that have since been confirmed, or refused.
    pub verdicts: Vec<(ClientId, Result<(), Error>)>,
}

impl FakeHost {
    /// A new server, which has not been told its role.
    pub fn blank() -> Self {
        Self::new(Disk::blank().open(stock_facts(), 0, Monotonic(0)).unwrap())
    }

    pub fn new(node: Node<MemoryFile>) -> Self {
        Self {
            node,
            pending: None,
            keyspace: Rc::default(),
            wall: START,
            monotonic: Monotonic(1_000_000),
            policy: Policy {
                max_lease: MAX_LEASE,
                caps_time_left: false,
                timeout: TIMEOUT,
                eviction_risk: false,
            },
            paused: false,
            expires_once_opened: None,
            may_block: true,
            may_put_off: true,
            other_type: BTreeSet::new(),
            moved: BTreeSet::new(),
            woken: Vec::new(),
            held: BTreeMap::new(),
            verdicts: Vec::new(),
        }
    }

    pub fn pass(&mut self, micros: u64) {
        self.wall.0 += micros;
        self.monotonic.0 += micros;
    }

    /// Gives the node's news to the engine, as `edit` leaves it.
    pub fn poll(&mut self, engine: &mut Engine, edit: impl FnOnce(&mut News)) {
        // This comes first, since it may find that the clock has stepped.
        engine.turn(self);
        self.node.facts().keyspace_floor = engine.floor();
        let (wall, monotonic) = (self.wall, self.monotonic);
        let mut news = self.node.poll(Clocks { wall, monotonic });
        edit(&mut news);
        engine.turn(self).heed(news);
    }

    /// Has a lone node recover, which takes no time.
    pub fn lead(&mut self, engine: &mut Engine) {
        self.node.recover(self.monotonic);
        for _ in 0..1_000 {
            self.poll(engine, |_| ());
            engine.turn(self).tick();
            run_jobs(&mut self.node, self.monotonic);
            if engine.is_restored() {
                return;
            }
        }
        panic!("it does not recover: {:?}", engine.readiness());
    }

    /// Returns whether the key is past its TTL but must stay, because the server is paused.
    pub fn expire_if_due(&mut self, name: Name) -> bool {
        let mut keyspace = self.keyspace.borrow_mut();
        let due = keyspace
            .expiry
            .get(&name)
            .is_some_and(|&expiry| expiry < self.wall.millis());
        if due && !self.paused {
            keyspace.delete(name);
        }
        due && self.paused
    }
}

impl Host for FakeHost {
    type Key = FakeKey;
    type ReadKey = FakeKey;

    fn open(&mut self, name: KeyRef<'_>) -> Result<FakeKey, WrongType> {
        assert_eq!(
            self.access(name),
            Access::Writable,
            "a write got past the guard"
        );
        self.peek(name)
    }

    fn peek(&mut self, name: KeyRef<'_>) -> Result<FakeKey, WrongType> {
        let name = name.bytes[0];
        if self.other_type.contains(&name) {
            return Err(WrongType);
        }
        let hidden = self.expire_if_due(name);
        let mut keyspace = self.keyspace.borrow_mut();
        assert!(keyspace.open.insert(name), "a key was opened twice");
        if self
            .expires_once_opened
            .take_if(|key| *key == name)
            .is_some()
        {
            keyspace.expiry.insert(name, UnixMs(1));
        }
        let lock = if hidden {
            None
        } else {
            keyspace.locks.remove(&name)
        };
        Ok(FakeKey {
            name,
            lock,
            keyspace: self.keyspace.clone(),
        })
    }

    fn access(&mut self, name: KeyRef<'_>) -> Access {
        match (self.paused, self.moved.contains(&name.bytes[0])) {
            (true, _) => Access::NotNow,
            (_, true) => Access::Moved,
            _ => Access::Writable,
        }
    }

    fn home(&mut self, name: KeyRef<'_>) -> Access {
        self.access(name)
    }

    fn scan(
        &mut self,
        _: bool,
        _: usize,
        mut visit: impl FnMut(KeyRef<'_>, &Lock, Option<UnixMs>),
    ) -> bool {
        let keyspace = self.keyspace.borrow();
        for (name, lock) in &keyspace.locks {
            visit(key_ref(name), lock, keyspace.expiry.get(name).copied());
        }
        true
    }

    fn may_block(&self) -> bool {
        self.may_block
    }

    fn may_put_off(&self) -> bool {
        self.may_block && self.may_put_off
    }

    fn journal(&mut self, entry: &journal::Entry, now: Monotonic) -> Receipt {
        let receipt = match self.node.append(entry, now) {
            Receipt::NeedsSync(_) if sync_now(&mut self.node, now) => Receipt::Confirmed,
            receipt => receipt,
        };
        match (receipt, &mut self.pending) {
            (Receipt::Confirmed, Some(seq)) => {
                *seq += 1;
                Receipt::Pending(*seq)
            }
            _ => receipt,
        }
    }

    fn recover(&mut self) {
        self.node.recover(self.monotonic);
    }

    fn give_keyspace(&mut self, number: u64, locks: journal::Entry) {
        self.node.take_keyspace(number, locks);
    }

    fn wake(&mut self, client: ClientId, outcome: Outcome) {
        if self.held.remove(&client).is_some() {
            self.verdicts.push((client, Err(outcome.unwrap_err())));
        } else {
            self.woken.push((client, outcome));
        }
    }

    fn hold(&mut self, client: ClientId, answer: Answer) {
        self.held.insert(client, self.pending);
        self.woken.push((client, Ok(answer)));
    }

    fn confirm(&mut self, client: ClientId) {
        self.held.remove(&client).expect("a reply is held for it");
        self.verdicts.push((client, Ok(())));
    }

    fn report_lapse(&mut self, _: KeyRef<'_>, first: Holder<'_>, count: usize) {
        assert!(count > 0 && !first.grant.is_remainder());
    }

    fn report_clock_step(&mut self, _: i64) {}

    fn describe(&self, client: Option<ClientId>) -> String {
        format!("{client:?}")
    }

    fn wall_clock(&self) -> UnixUs {
        self.wall
    }

    fn monotonic_clock(&self) -> Monotonic {
        self.monotonic
    }

    fn policy(&self) -> Policy {
        self.policy
    }
}

/// Holds its lock while it is open, and puts it back when dropped.
pub struct FakeKey {
    name: Name,
    lock: Option<Lock>,
    keyspace: Rc<RefCell<Keyspace>>,
}

impl Drop for FakeKey {
    fn drop(&mut self) {
        let mut keyspace = self.keyspace.borrow_mut();
        keyspace.open.remove(&self.name);
        match self.lock.take() {
            Some(lock) if lock.is_empty() => _ = keyspace.expiry.remove(&self.name),
            Some(lock) => _ = keyspace.locks.insert(self.name, lock),
            None => {}
        }
    }
}

impl ReadKey for FakeKey {
    fn lock(&self) -> Option<&Lock> {
        self.lock.as_ref()
    }
}

impl Key for FakeKey {
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Lock) -> T) -> Option<T> {
        self.lock.as_mut().map(edit)
    }

    fn create(&mut self, lock: Lock) {
        self.lock = Some(lock);
    }

    fn expire_at(&mut self, deadline: UnixMs) {
        self.keyspace
            .borrow_mut()
            .expiry
            .insert(self.name, deadline);
    }

    fn expiry(&self) -> Option<UnixMs> {
        self.keyspace.borrow().expiry.get(&self.name).copied()
    }

    fn replicate(&mut self, change: &Change<'_>) {
        let (owner, record) = (
            change.owner().to_vec(),
            record::encode(change).as_bytes().to_vec(),
        );
        self.keyspace.borrow_mut().stream.push(Entry::Record {
            key: self.name,
            owner,
            record,
        });
    }

    fn replicate_command(&mut self, _: &Change<'_>) {
        let mut keyspace = self.keyspace.borrow_mut();
        let command = Entry::Command(keyspace.running_command.clone());
        keyspace.stream.push(command);
    }

    fn announce(&mut self, _: Option<KeyEvent>) {}
}
