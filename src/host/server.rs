//! The server as the engine sees it.

use std::ptr;

use holdfast_core::group::Receipt;
use holdfast_core::journal::Entry;
use holdfast_core::{
    Access, Answer, ClientId, Holder, Host, KeyRef, Lock, Millis, Monotonic, Outcome, Policy,
    UnixMs, UnixUs, WrongType,
};

use super::announcements::Announcements;
use super::cluster::Cluster;
use super::key::{LOCK_TYPE, OpenKey, PeekedKey};
use super::{incidents, parked, walk};
use crate::binding::{
    Arg, Args, Context, Flags, Keys, NoOp, OwnedStr, ReadKey, Refusal, Spec, WriteKey, log, server,
};
use crate::clock::{monotonic_clock, wall_clock};
use crate::node::{self, followers};
use crate::settings;

/// Of the name that the history keeps.
const LONGEST_USER: usize = 240;

/// The module calls it to have the server make the checks that come before a write.
pub static PROBE: NoOp = NoOp::new(Spec {
    name: c"lock.probe",
    summary:
        c"Internal: succeeds if the server would accept a write to the keys, and changes nothing.",
    since: c"0.1.0",
    complexity: c"O(N) in the number of keys",
    arity: -2,
    flags: c"write admin fast no-slowlog",
    acl: "write admin dangerous fast",
    keys: Keys::WritesAll,
    args: &[Arg::KEY.repeated()],
});

/// Of a request that was put off, and whose client is blocked already.
#[derive(Clone, Copy)]
pub struct Rerun {
    pub client: ClientId,
    pub waited: Millis,
    pub is_overdue: bool,
}

pub struct Server<'a> {
    context: Context<'a>,
    /// The server's state when the callback began.
    flags: Flags,
    /// The running command, if there is one.
    command: Option<Args<'a>>,
    /// The bytes of the command's first argument, if that is a key. When the engine opens those very
    /// bytes, the command's own strings can be used.
    first_key: Option<&'a [u8]>,
    announcements: &'a Announcements,
    rerun: Option<Rerun>,
    /// Read on first use.
    cluster: Option<Box<Cluster>>,
}

/// Lends the server to the work of one callback, and then publishes the keyspace events that it caused.
#[inline]
pub fn with_server<T>(
    context: Context<'_>,
    command: Option<Args<'_>>,
    work: impl FnOnce(&mut Server<'_>) -> T,
) -> T {
    let announcements = Announcements::default();
    let result = work(&mut Server {
        context,
        flags: server::flags(context),
        command,
        first_key: None,
        announcements: &announcements,
        rerun: None,
        cluster: None,
    });
    announcements.publish(context, || command.expect("it has a first key").get(1));
    result
}

impl<'a> Server<'a> {
    pub fn context(&self) -> Context<'a> {
        self.context
    }

    /// Panics outside a command.
    pub fn args(&self) -> Args<'a> {
        self.command.expect("a command is running")
    }

    pub fn has_any(&self, flags: Flags) -> bool {
        self.flags.intersects(flags)
    }

    pub fn rerun(&self) -> Option<Rerun> {
        self.rerun
    }

    pub fn set_rerun(&mut self, rerun: Rerun) {
        self.rerun = Some(rerun);
    }

    /// Says that `bytes`, the first argument of the running command, are a key.
    pub fn set_first_key(&mut self, bytes: &'a [u8]) {
        self.first_key = Some(bytes);
    }

    /// A value of another type reads as a free lock, and is replaced by a grant.
    #[inline(always)]
    pub fn open_any_type(&mut self, name: KeyRef<'_>) -> OpenKey<'a> {
        let command = self.command_that_starts_with(name);
        let key = match command {
            Some(command) => WriteKey::open(self.context, command.get(1), &LOCK_TYPE),
            None => WriteKey::open(self.context, self.select(name).as_str(), &LOCK_TYPE),
        };
        OpenKey {
            key,
            db: name.db,
            command,
            announcements: self.announcements,
        }
    }

    fn command_that_starts_with(&self, name: KeyRef<'_>) -> Option<Args<'a>> {
        self.command.filter(|_| {
            self.first_key
                .is_some_and(|bytes| ptr::eq(bytes, name.bytes))
        })
    }

    /// Selects the key's database, and returns the key as a string. A command opens keys only in its own
    /// database, so this never moves a client.
    fn select(&self, name: KeyRef<'_>) -> OwnedStr {
        self.context.select(name.db);
        OwnedStr::new(name.bytes)
    }
}

impl<'a> Host for Server<'a> {
    type Key = OpenKey<'a>;
    type ReadKey = PeekedKey<'a>;

    #[inline]
    fn open(&mut self, name: KeyRef<'_>) -> Result<OpenKey<'a>, WrongType> {
        let open = self.open_any_type(name);
        if open.key.read().holds_another_type() {
            return Err(WrongType);
        }
        Ok(open)
    }

    fn peek(&mut self, name: KeyRef<'_>) -> Result<PeekedKey<'a>, WrongType> {
        let key = match self.command_that_starts_with(name) {
            Some(command) => ReadKey::open(self.context, command.get(1), &LOCK_TYPE),
            None => ReadKey::open(self.context, self.select(name).as_str(), &LOCK_TYPE),
        };
        if key.holds_another_type() {
            return Err(WrongType);
        }
        Ok(PeekedKey(key))
    }

    fn access(&mut self, name: KeyRef<'_>) -> Access {
        if self.has_any(Flags::SLAVE) || !server::may_replicate(self.context) {
            return Access::NotNow;
        }
        match PROBE.call(self.context, &[self.select(name).as_str()]) {
            Ok(()) => Access::Writable,
            Err(Refusal::OtherNode) => Access::Moved,
            Err(Refusal::Other) => Access::NotNow,
        }
    }

    fn home(&mut self, name: KeyRef<'_>) -> Access {
        if self.has_any(Flags::SLAVE) || !server::may_replicate(self.context) {
            return Access::NotNow;
        }
        if self.has_any(Flags::CLUSTER) && self.cluster.is_none() {
            self.cluster = Cluster::read(self.context).map(Box::new);
        }
        match &self.cluster {
            Some(cluster) if !cluster.has_slot(name.slot()) => Access::Moved,
            _ => Access::Writable,
        }
    }

    fn scan(
        &mut self,
        restarts: bool,
        count: usize,
        visit: impl FnMut(KeyRef<'_>, &Lock, Option<UnixMs>),
    ) -> bool {
        walk::go_on(self.context, restarts, count, visit)
    }

    fn may_block(&self) -> bool {
        self.rerun.is_some()
            || !(self.context.flags()).intersects(Flags::DENY_BLOCKING | Flags::MULTI)
    }

    fn may_put_off(&self) -> bool {
        self.may_block() && self.rerun.is_none_or(|rerun| !rerun.is_overdue)
    }

    #[inline]
    fn journal(&mut self, entry: &Entry, now: Monotonic) -> Receipt {
        let context = self.context;
        node::append(entry, now, |node| {
            followers::wake_those_with_orders(context, node, now);
            // Or else the write could time out first, and the replicas be blamed.
            if node.cannot_store() {
                node::poll_soon(context);
            }
        })
    }

    fn recover(&mut self) {
        node::with(|node| node.recover(monotonic_clock()));
        node::poll_soon(self.context);
    }

    fn give_keyspace(&mut self, number: u64, locks: Entry) {
        node::with(|node| node.take_keyspace(number, locks));
        node::poll_soon(self.context);
    }

    fn wake(&mut self, client: ClientId, outcome: Outcome) {
        parked::wake(self.context, client, outcome);
    }

    fn hold(&mut self, client: ClientId, answer: Answer) {
        parked::hold(self.context, client, answer);
    }

    fn confirm(&mut self, client: ClientId) {
        parked::confirm(self.context, client);
    }

    fn report_lapse(&mut self, name: KeyRef<'_>, first: Holder<'_>, count: usize) {
        incidents::log_lapse(self.context, name, first, count);
    }

    fn report_clock_step(&mut self, millis: i64) {
        let direction = if millis > 0 { "forward" } else { "back" };
        log::warning(&format!(
            "The clock stepped {direction} by {} ms. Leases keep their length",
            millis.abs()
        ));
    }

    fn describe(&self, client: Option<ClientId>) -> String {
        incidents::caller(self.context, client, |peer, _| {
            let user = &peer.user[..peer.user.len().min(LONGEST_USER)];
            let (user, host) = (String::from_utf8_lossy(user), peer.host.escape_ascii());
            format!("{user} at {host}:{}", peer.port)
        })
    }

    fn wall_clock(&self) -> UnixUs {
        wall_clock(self.context)
    }

    fn monotonic_clock(&self) -> Monotonic {
        monotonic_clock()
    }

    fn policy(&self) -> Policy {
        settings::policy(self.has_any(Flags::EVICTED))
    }
}
