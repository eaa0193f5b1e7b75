//! Steps and assertions that many topics share.

use holdfast_testkit::{Builder, Cluster, Connection, Server, Status, wait_until};

/// Milliseconds that no test outlasts.
pub const LONG: i64 = 600_000;
/// A `lock.quorum-timeout-ms` so long that a busy machine does not pass for a lost majority.
pub const TIMEOUT: i64 = 40_000;
/// One for a test that waits for it to run out.
pub const SHORT_TIMEOUT: i64 = 50;

/// After a diskless sync, the stream can start a second late.
pub const QUICK_SYNC: &str = "repl-diskless-sync no";

pub fn node() -> Builder {
    Server::builder()
        .config(format!("lock.quorum-timeout-ms {TIMEOUT}"))
        .config(QUICK_SYNC)
}

/// Two primaries. Node 0 serves the tags `{b}` and `{c}`, and node 1 serves `{a}`.
pub fn two_shards(replicas: usize) -> Cluster {
    shards(2, replicas)
}

/// No node is taken for dead while a test runs, so the test alone decides who is promoted.
pub fn shards(primaries: usize, replicas: usize) -> Cluster {
    let node = node().config("cluster-node-timeout 60000");
    Cluster::start_with(&node, primaries, replicas)
}

pub fn acquire(key: &str, owner: &str) -> String {
    format!("LOCK.ACQUIRE {key} {owner} {LONG}")
}

pub fn wait_to_acquire(key: &str, owner: &str) -> String {
    format!("{} WAIT {LONG}", acquire(key, owner))
}

/// Takes the lock for A, and returns its token.
#[track_caller]
pub fn hold(server: &Server, key: &str) -> i64 {
    server.connect().call(acquire(key, "A")).grant().token
}

/// A new connection on which `request` stands in the queue of `key`, behind any others.
#[track_caller]
pub fn queue_up(server: &Server, key: &str, request: String) -> Connection {
    let mut observer = server.connect();
    let ahead = observer.lock_info(key).waiter_count;
    let mut waiter = server.connect();
    waiter.send(request);
    observer.wait_for_waiters(key, ahead + 1);
    waiter
}

/// A field of INFO lock, without its prefix.
#[track_caller]
pub fn info(server: &Server, field: &str) -> String {
    let status = Status::of(server).expect("the server runs");
    let value = status.field(&format!("lock_{field}"));
    value.expect("INFO has the field").to_owned()
}

#[track_caller]
pub fn wait_for_info(server: &Server, field: &str, value: &str) {
    let field = format!("lock_{field}");
    wait_until(&format!("{field} is {value}"), || {
        Status::of(server).is_some_and(|status| status.is(&field, value))
    });
}

#[track_caller]
pub fn wait_for_reason(server: &Server, reason: &str) {
    wait_for_info(server, "cannot_grant_reason", reason);
}

#[track_caller]
pub fn wait_for_log(server: &Server, words: &str) {
    wait_until(&format!("the log says {words:?}"), || {
        server.log().contains(words)
    });
}

#[track_caller]
pub fn set_timeout(server: &Server, ms: i64) {
    let mut c = server.connect();
    c.ok(format!("CONFIG SET lock.quorum-timeout-ms {ms}"));
}

/// Once the server grants, A still holds the key under this token, and later tokens are higher.
#[track_caller]
pub fn assert_kept(primary: &Server, key: &str, token: i64) {
    wait_for_reason(primary, "none");
    let mut c = primary.connect();
    assert!(c.call(format!("LOCK.RENEW {key} A 1 TOKEN {token}")).int() > 0);
    assert!(c.call(acquire(key, "B")).is_nil());
    assert!(assert_free(primary, &format!("{key}:other")) > token);
}

/// Takes the lock and releases it. Returns the token.
#[track_caller]
pub fn assert_free(primary: &Server, key: &str) -> i64 {
    let mut c = primary.connect();
    let grant = c.call(acquire(key, "C")).grant();
    assert_eq!(c.call(format!("LOCK.RELEASE {key} C")), 0);
    grant.token
}

/// The server comes to refuse a free key for this reason. Returns the error's text.
#[track_caller]
pub fn assert_refuses(primary: &Server, reason: &str) -> String {
    set_timeout(primary, SHORT_TIMEOUT);
    wait_for_reason(primary, reason);
    let reply = primary.connect().call(acquire("{b}refused", "B"));
    set_timeout(primary, TIMEOUT);
    reply.expect_error("NOQUORUM")
}

/// Founds a new group, once the server refuses for this reason.
#[track_caller]
pub fn force(primary: &Server, reason: &str) {
    set_timeout(primary, SHORT_TIMEOUT);
    wait_for_reason(primary, reason);
    assert_eq!(primary.connect().call("LOCK.RECOVER FORCE"), 1);
    set_timeout(primary, TIMEOUT);
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &str) {
    assert!(text.contains(words), "{text:?} lacks {words:?}");
}
