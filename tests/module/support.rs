//! Steps and assertions that many topics share.

use std::time::Duration;

use holdfast_testkit::true_ms;
pub use holdfast_testkit::{Connection, Grant, Reply, Request, Server, args, wait_for, wait_until};

/// The longest lease, wait and linger: 366 days.
pub const MAX_MS: i64 = 31_622_400_000;

/// A token floor in the year 2096, so that tokens owe nothing to the clock.
pub const FAR_FLOOR: i64 = 4_000_000_000_000_000;

/// Long enough for the module to have looked at its queues again, which it does every 100 ms.
pub const A_FEW_TICKS_MS: i64 = 350;

pub const DURABLE: &str = "appendonly yes\nappendfsync always";

/// For tests of the server's own replication, where no reply is to wait for a replica.
pub const OPTED_OUT: &str = "lock.quorum-nodes 1";

pub fn start() -> (Server, Connection) {
    start_with("")
}

pub fn start_with(config: &str) -> (Server, Connection) {
    let server = Server::builder().config(config).start();
    server.wait_until_no_longer_new();
    let connection = server.connect();
    (server, connection)
}

/// Some servers hide it by default, and others have no such setting.
pub fn start_logging_user_data() -> (Server, Connection) {
    let (server, mut c) = start();
    c.call("CONFIG SET hide-user-data-from-log no");
    (server, c)
}

/// What follows `start` in each line of the log that has it.
pub fn log_lines(server: &Server, start: &str) -> Vec<String> {
    let log = server.log();
    let rests = log.lines().filter_map(|line| line.split_once(start));
    rests.map(|(_, rest)| rest.to_owned()).collect()
}

/// Sends a request on a new connection, and returns that once the server has blocked it.
#[track_caller]
pub fn block(server: &Server, request: impl Request) -> Connection {
    block_on(server, server.connect(), request)
}

#[track_caller]
pub fn block_on(server: &Server, mut waiter: Connection, request: impl Request) -> Connection {
    let (id, mut observer) = (waiter.id(), server.connect());
    waiter.send(request);
    wait_until("the request blocks", || {
        assert!(!waiter.has_input(), "answered: {:?}", waiter.try_receive());
        let client = observer.call(format!("CLIENT LIST ID {id}")).text();
        let flags = client.split(' ').find_map(|f| f.strip_prefix("flags="));
        flags.is_some_and(|flags| flags.contains('b'))
    });
    waiter
}

/// Sends an acquire on a new connection, and returns that once it has been granted.
#[track_caller]
pub fn hold(server: &Server, request: impl Request) -> Connection {
    let mut holder = server.connect();
    holder.id();
    holder.call(request).items();
    holder
}

/// Closes a connection, and waits until the server has noticed.
#[track_caller]
pub fn close(server: &Server, mut connection: Connection) {
    let (id, mut observer) = (connection.id(), server.connect());
    drop(connection);
    wait_until("the server has seen the close", || {
        observer.call(format!("CLIENT LIST ID {id}")) == ""
    });
}

/// The command that closes `victim` from the server's side.
pub fn kill(victim: &mut Connection) -> String {
    format!("CLIENT KILL ID {}", victim.id())
}

/// The server's clock.
pub fn now_ms(c: &mut Connection) -> i64 {
    let time = c.call("TIME").texts();
    time[0].parse::<i64>().unwrap() * 1000 + time[1].parse::<i64>().unwrap() / 1000
}

/// Receives a waiter's grant, which must not come before this Unix time.
///
/// Its token cannot tell, since it is the time at which its turn began. On Redis 7.0 a slow turn can
/// begin before a deadline and then find the key expired.
#[track_caller]
pub fn granted_not_before(waiter: &mut Connection, earliest_ms: i64) -> Grant {
    let grant = waiter.receive().grant();
    let early_by = earliest_ms - true_ms();
    assert!(early_by <= 0, "{grant:?} came {early_by} ms early");
    grant
}

/// Lets time pass on the server's clock, without touching any key. For tests in which the passing
/// of time is itself the condition.
pub fn let_pass(c: &mut Connection, ms: i64) {
    let end = now_ms(c) + ms;
    std::thread::sleep(Duration::from_millis(ms.unsigned_abs()));
    wait_until("the time has passed", || now_ms(c) > end);
}

/// Gives `owner` a grant that has lapsed by the time this returns its token.
#[track_caller]
pub fn lapsed_grant(c: &mut Connection, key: &str, owner: &str, options: &str) -> i64 {
    let grant = c
        .call(format!("LOCK.ACQUIRE {key} {owner} 5 {options}"))
        .grant();
    let_pass(c, 5);
    grant.token
}

/// Asserts who holds the key, oldest first, and who waits for it, head first.
#[track_caller]
pub fn assert_lock(c: &mut Connection, key: &str, holders: &[&str], waiters: &[&str]) {
    let info = c.lock_info(key);
    assert_eq!((&info.owners()[..], &info.queue()[..]), (holders, waiters));
    assert_eq!(info.holder_count, holders.len() as i64);
    assert_eq!(info.waiter_count, waiters.len() as i64);
}

/// Asserts that nobody holds or awaits the lock, and that it has left no key.
#[track_caller]
pub fn assert_free(c: &mut Connection, key: &str) {
    assert_lock(c, key, &[], &[]);
    assert_eq!(c.call(["EXISTS", key]), 0);
}

#[track_caller]
pub fn assert_busy(reply: Reply) {
    assert_eq!(reply, Reply::Nil);
}

/// Asserts that `ttl_ms` is what is left of a lease that began during this test.
#[track_caller]
pub fn assert_fresh(ttl_ms: i64, lease_ms: i64) {
    assert!(
        ttl_ms <= lease_ms && ttl_ms > (lease_ms - 30_000).max(0),
        "{ttl_ms} ms left of {lease_ms}"
    );
}

#[track_caller]
pub fn assert_mentions(text: &str, word: &str) {
    assert!(
        text.to_lowercase().contains(&word.to_lowercase()),
        "{text:?} does not mention {word:?}"
    );
}

/// The deadline of the key's oldest holder.
#[track_caller]
pub fn deadline(c: &mut Connection, key: &str) -> i64 {
    c.lock_info(key).holders[0].expires_at_ms
}

pub fn digest(c: &mut Connection) -> String {
    c.call("DEBUG DIGEST").text()
}

pub fn floor(c: &mut Connection) -> i64 {
    c.info_int("lock_token_floor")
}

/// All that a restart or a replica must keep of the locks in the current database, a holder a line.
pub fn stored_holders(c: &mut Connection) -> Vec<String> {
    let mut lines = Vec::new();
    for key in c.call("KEYS *").items() {
        if c.call([b"TYPE", key.bytes()]) != "hold-fast" {
            continue;
        }
        let info = c.call([b"LOCK.INFO", key.bytes(), b"COUNT", b"100000"]);
        for holder in info.field("holders").items() {
            let fields = ["owner", "token", "holds", "limit", "expires-at-ms"];
            // Left out where it is the default, which 0.1.0 does not show.
            let weight = holder.get("weight").filter(|&weight| *weight != 1);
            let weight = weight.map_or(String::new(), |weight| format!(" x{weight:?}"));
            lines.push(format!(
                "{key:?} {:?}{weight}",
                fields.map(|f| holder.field(f))
            ));
        }
    }
    lines.sort();
    lines
}

/// Makes every kind of change to a lock, with leases of a year, and leaves the results behind.
pub fn make_every_kind_of_change(c: &mut Connection) {
    make_format_2_changes(c);
    make_format_1_changes(c);
}

pub fn make_format_2_changes(c: &mut Connection) {
    run_all(
        c,
        "LOCK.ACQUIRE weighted A 31000000000 SHARED LIMIT 8 WEIGHT 3
        LOCK.ACQUIRE weighted B 31000000000 SHARED LIMIT 8 WEIGHT 4
        LOCK.RENEW weighted B 31100000000
        LOCK.DOWNGRADE weighted A
        LOCK.ACQUIRE remainder A 90000
        LOCK.RELEASE remainder A AFTER 31000000000
        LOCK.ACQUIRE twice A 90000 SHARED
        LOCK.RELEASE twice A AFTER 31000000000
        LOCK.ACQUIRE twice A 90000 SHARED
        LOCK.RELEASE twice A AFTER 31100000000
        LOCK.ACQUIRE twice A 31200000000 SHARED",
    );
    let oldest = c.lock_info("twice").holders[0].token;
    run_all(c, &format!("LOCK.BREAK twice TOKEN {oldest}"));
}

fn run_all(c: &mut Connection, script: &str) {
    for line in script.trim().lines() {
        let reply = c.call(line);
        assert!(
            reply.error_code().is_none() && !reply.is_nil(),
            "{line}: {reply:?}"
        );
    }
}

pub fn make_format_1_changes(c: &mut Connection) {
    let script = "
        LOCK.ACQUIRE plain A 31000000000
        LOCK.ACQUIRE nested A 31000000000
        LOCK.ACQUIRE nested A 31000000000
        LOCK.ACQUIRE nested A 31000000000 HOLDS 5
        LOCK.RELEASE nested A
        LOCK.RELEASE nested A HOLDS 3
        LOCK.ACQUIRE renewed A 90000
        LOCK.RENEW renewed A 31000000000
        LOCK.ACQUIRE released A 31000000000
        LOCK.RELEASE released A
        LOCK.ACQUIRE retaken A 31000000000
        LOCK.RELEASE retaken A HOLDS 0
        LOCK.ACQUIRE retaken B 31000000000
        LOCK.ACQUIRE broken A 31000000000
        LOCK.BREAK broken ALL
        LOCK.ACQUIRE readers R1 31000000000 SHARED
        LOCK.ACQUIRE readers R2 31100000000 SHARED
        LOCK.ACQUIRE readers R3 31200000000 SHARED
        LOCK.ACQUIRE readers R4 31300000000 SHARED
        LOCK.RELEASE readers R2
        LOCK.BREAK readers OWNER R4
        LOCK.ACQUIRE permits P1 31000000000 SHARED LIMIT 2
        LOCK.ACQUIRE permits P2 31000000000 SHARED LIMIT 3
        LOCK.ACQUIRE downgraded A 31000000000
        LOCK.DOWNGRADE downgraded A
        LOCK.MACQUIRE 2 left right A 31000000000";
    run_all(c, script);
    c.call(args!["LOCK.ACQUIRE", b"\0\xff \r\n", b"\xfe\0\r\n", MAX_MS])
        .grant();
    c.ok("SELECT 3");
    c.call("LOCK.ACQUIRE elsewhere A 31000000000").grant();
    c.ok("SELECT 0");
}

/// Rewrites the AOF, and asserts that the rewrite succeeded.
#[track_caller]
pub fn rewrite_aof(c: &mut Connection) {
    c.call("BGREWRITEAOF").text();
    finish_aof_rewrite(c);
}

#[track_caller]
pub fn finish_aof_rewrite(c: &mut Connection) {
    wait_until("the rewrite has ended", || {
        c.info_int("aof_rewrite_scheduled") == 0 && c.info_int("aof_rewrite_in_progress") == 0
    });
    assert_eq!(c.info_field("aof_last_bgrewrite_status").unwrap(), "ok");
}

/// So that the next start has only the server's own files to go by. It stops the server.
pub fn delete_journal(server: &mut Server) {
    server.kill();
    for file in server.journal_files() {
        std::fs::remove_file(file).unwrap();
    }
}

/// For a test of the RDB file or the AOF, which the journal would otherwise stand in for.
pub fn restart_from_own_files(server: &mut Server) {
    delete_journal(server);
    server.restart();
}
