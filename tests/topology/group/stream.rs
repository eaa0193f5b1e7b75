//! The journal decides, whatever the server's own replication stream has or lacks.

use holdfast_testkit::wait_until;

use super::rig::*;
use crate::support::*;

#[test]
fn a_confirmed_grant_and_release_outlive_a_failover_although_the_stream_had_neither() {
    let mut pair = Group::of(2);
    hold(&pair[0], "released");
    pair.stop_streams();
    let token = hold(&pair[0], "k");
    assert_eq!(pair[0].connect().call("LOCK.RELEASE released A"), 0);
    assert_eq!(pair[1].connect().call("KEYS *").texts(), ["released"]);

    assert_kept(pair.fail_over(), "k", token);
    let renewal = pair[1].connect().call("LOCK.RENEW released A 9000");
    renewal.expect_error("NOTHELD");
    assert_free(&pair[1], "released");
}

#[test]
fn a_value_that_only_the_stream_had_is_void_and_goes_even_if_nobody_touches_it() {
    let mut pair = Group::of(2);
    let token = hold(&pair[0], "k");
    pair.stop_journals();
    let _held = [
        &acquire("touched", "A"),
        &acquire("untouched", "A"),
        "LOCK.RELEASE k A",
    ]
    .map(|request| block(&pair[0], request));
    pair.sync(1);
    let mut c = pair[1].connect();
    let void = c.lock_info("touched").holders[0].token;
    assert_eq!(c.call("EXISTS k"), 0);

    assert_kept(pair.fail_over(), "k", token);
    assert_eq!(c.call(format!("LOCK.CHECK touched {void}")), 0);
    assert!(assert_free(&pair[1], "touched") > void);
    wait_until("the other is deleted", || c.call("DBSIZE") == 1);
    assert_eq!(c.info_int("lock_destroyed"), 0);
}

#[test]
fn what_a_new_primary_corrects_in_its_keyspace_reaches_its_replicas() {
    let mut trio = Group::of(3);
    hold(&trio[0], "released");
    trio.stop_streams();
    let token = hold(&trio[0], "k");
    assert_eq!(trio[0].connect().call("LOCK.RELEASE released A"), 0);
    assert_kept(trio.fail_over(), "k", token);
    trio[2].wait_for_sync_with(&trio[1]);
    let mut c = trio[2].connect();
    wait_until("the void value is gone", || c.call("EXISTS released") == 0);
    assert_eq!(c.lock_info("k").holders[0].token, token);
}

#[test]
fn what_other_commands_do_to_locks_outlives_a_failover() {
    let mut pair = Group::of(2);
    let keys = ["deleted", "overwritten", "renamed", "moved", "restored"];
    let tokens = keys.map(|key| hold(&pair[0], key));
    pair.stop_streams();
    let mut c = pair[0].connect();
    let payload = c.call("DUMP restored");
    c.pipeline(["DEL deleted restored", "SET overwritten text"]);
    c.pipeline(["RENAME renamed new-name", "MOVE moved 1", "SWAPDB 1 2"]);
    c.ok([b"RESTORE", &b"copy"[..], b"0", payload.bytes()]);
    c.pipeline(["SELECT 5", &acquire("flushed", "A"), "FLUSHDB"]);
    assert_free(&pair[0], "confirming");

    assert_kept(pair.fail_over(), "new-name", tokens[2]);
    assert_kept(&pair[1], "copy", tokens[4]);
    keys.iter().for_each(|key| _ = assert_free(&pair[1], key));
    let mut c = pair[1].connect();
    c.ok("SELECT 2");
    assert!(c.call(format!("LOCK.CHECK moved {}", tokens[3])).int() > 0);
    c.ok("SELECT 5");
    c.call(acquire("flushed", "B")).grant();
}

/// Makes the replica need a full resync, at which this setting keeps `node` for minutes.
fn resync_slowly(pair: &mut Group, node: usize, setting: &str) {
    let mut c = pair[0].connect();
    c.ok("DEBUG POPULATE 2000 filler 2000");
    c.ok("CONFIG SET rdbcompression no");
    c.ok("DEBUG CHANGE-REPL-ID");
    pair[node]
        .connect()
        .ok(format!("CONFIG SET {setting} 100000"));
    pair.follow(1, 0);
}

#[test]
fn a_replica_confirms_while_it_waits_for_a_snapshot_and_can_be_promoted_then() {
    let mut pair = Group::of(2);
    pair.sync(1);
    resync_slowly(&mut pair, 0, "rdb-key-save-delay");
    let mut c = pair[0].connect();
    wait_until("the snapshot has begun", || c.info_int("sync_full") == 2);
    let token = hold(&pair[0], "k");
    assert_eq!(pair[1].connect().call("DBSIZE"), 0);
    pair.promote(1);
    assert_kept(&pair[1], "k", token);
    // That ends its child, which would outlive a kill.
    c.ok("CONFIG SET shutdown-timeout 0");
    pair[0].shut_down();
}

#[test]
fn a_replica_confirms_while_it_loads_a_snapshot() {
    let mut pair = Group::start(
        &node().config("loading-process-events-interval-bytes 1024"),
        2,
    );
    pair.sync(1);
    resync_slowly(&mut pair, 1, "key-load-delay");
    let mut c = pair[1].connect();
    wait_until("it loads", || c.info_int("loading") == 1);
    let token = hold(&pair[0], "k");
    assert_eq!(c.info_int("loading"), 1);
    c.ok("CONFIG SET key-load-delay 0");
    pair.sync(1);
    assert_kept(pair.fail_over(), "k", token);
}

#[test]
fn replicas_confirm_over_a_second_channel_for_the_snapshot() {
    let mut trio = Group::start(&node().config("repl-diskless-sync yes"), 1);
    let token = hold(&trio[0], "k");
    // Redis 8 has one by default, and Redis 7 has none.
    let setting = "dual-channel-replication-enabled yes";
    let has_it = trio[0].connect().call(format!("CONFIG SET {setting}")) == "OK";
    let replica = node().config(if has_it { setting } else { "" });
    let replicas = [trio.add(replica.clone(), 0), trio.add(replica, 0)];
    assert_kept(&trio[0], "k", token);
    trio.wait_until_formed(0, &replicas);
    replicas.into_iter().for_each(|node| trio.sync(node));
    assert_kept(trio.fail_over(), "k", token);
}

#[test]
fn an_old_snapshot_on_the_primary_brings_no_lock_back_and_loses_none() {
    let mut pair = Group::of(2);
    hold(&pair[0], "released");
    pair.sync(1);
    let mut c = pair[0].connect();
    c.save();
    assert_eq!(c.call("LOCK.RELEASE released A"), 0);
    let token = hold(&pair[0], "k");
    c.ok("DEBUG RELOAD NOSAVE");
    assert_kept(&pair[0], "k", token);
    assert_free(&pair[0], "released");
    pair[0].restart();
    assert_kept(&pair[0], "k", token);
    assert_free(&pair[0], "released");
}

#[test]
fn a_flush_on_a_writable_replica_leaves_its_journal_alone() {
    let mut pair = Group::start(&node().config("replica-read-only no"), 2);
    let token = hold(&pair[0], "k");
    pair.sync(1);
    pair[1].connect().ok("FLUSHALL");
    assert_kept(pair.fail_over(), "k", token);
}
