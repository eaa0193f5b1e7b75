//! A lone server's locks through crashes and reloads, with no persistence of the server's own.

use std::fs;

use crate::support::*;

fn crash(server: &mut Server) -> Connection {
    server.restart();
    server.connect()
}

#[test]
fn a_crash_loses_no_change_and_needs_no_grace() {
    let (mut server, mut c) = start();
    make_every_kind_of_change(&mut c);
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    let before = (stored_holders(&mut c), digest(&mut c));
    for _ in 0..2 {
        let mut c = crash(&mut server);
        assert_eq!((stored_holders(&mut c), digest(&mut c)), before);
        assert_eq!(c.info_int("lock_can_grant"), 1);
    }
    let token = server
        .connect()
        .call("LOCK.ACQUIRE new A 90000")
        .grant()
        .token;
    assert_eq!(token, FAR_FLOOR + 1);
}

#[test]
fn a_script_acquires_as_the_first_command_of_a_new_server_and_of_a_restarted_one() {
    let mut server = Server::start();
    let mut c = server.connect();
    let script = [
        "EVAL",
        "return redis.call('LOCK.ACQUIRE', KEYS[1], 'A', 90000)",
        "1",
        "k",
    ];
    assert_eq!(c.call(script).grant().holds, 1);
    assert_eq!(crash(&mut server).call(script).grant().holds, 2);
}

#[test]
fn requests_that_wait_for_a_new_server_keep_their_order_and_their_database() {
    let server = Server::start();
    let mut c = server.connect();
    let mut clients = ["A", "B", "C"].map(|owner| {
        let mut client = server.connect();
        client.ok("SELECT 2");
        client.send(format!("LOCK.ACQUIRE k {owner} 90000 WAIT 50000"));
        // The reply to this shows that the server has read the request.
        c.call("PING");
        client
    });
    clients[0].receive().grant();
    c.ok("SELECT 2");
    c.wait_for_waiters("k", 2);
    assert_lock(&mut c, "k", &["A"], &["B", "C"]);
}

#[test]
fn what_other_commands_do_to_a_lock_outlives_a_crash() {
    for (command, db, key) in [
        ("DEL k", 0, None),
        ("UNLINK k", 0, None),
        ("SET k text", 0, None),
        ("PEXPIRE k 0", 0, None),
        ("FLUSHALL", 0, None),
        ("FLUSHDB ASYNC", 0, None),
        ("RENAME k j", 0, Some("j")),
        ("MOVE k 3", 3, Some("k")),
        ("SWAPDB 0 5", 5, Some("k")),
    ] {
        let (mut server, mut c) = start();
        c.transaction(["A", "B"].map(|owner| format!("LOCK.ACQUIRE k {owner} 90000 SHARED")));
        assert_eq!(c.call(command).error_code(), None);
        let_pass(&mut c, 50);
        let mut c = crash(&mut server);
        c.ok(format!("SELECT {db}"));
        if let Some(key) = key {
            assert_lock(&mut c, key, &["A", "B"], &[]);
            c.call(["DEL", key]).int();
        }
        assert!(
            !c.call("INFO keyspace").text().contains("keys="),
            "{command}"
        );
    }
}

#[test]
fn a_flush_of_another_database_leaves_the_locks_and_the_grants_alone() {
    let (mut server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.pipeline(["SELECT 1", "FLUSHDB", "SELECT 0"]);
    assert_eq!(c.info_int("lock_recoveries"), 1);
    assert_lock(&mut crash(&mut server), "k", &["A"], &[]);
}

#[test]
fn a_restored_lock_is_journalled_and_one_that_failed_to_be_is_not() {
    let (mut server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let dump = c.call("DUMP k");
    c.ok(args!["RESTORE", "k", 0, dump.bytes(), "REPLACE"]);
    c.ok(args!["RESTORE", "copy", 0, dump.bytes()]);
    c.ok(args!["RESTORE", "expired", 1, dump.bytes(), "ABSTTL"]);
    let_pass(&mut c, 50);
    let mut c = crash(&mut server);
    assert_lock(&mut c, "k", &["A"], &[]);
    assert_lock(&mut c, "copy", &["A"], &[]);
    assert_free(&mut c, "expired");
}

#[test]
fn an_old_snapshot_neither_revives_a_lock_nor_loses_one() {
    for by_restart in [true, false] {
        let (mut server, mut c) = start();
        c.pipeline(
            ["touched", "untouched", "taken"].map(|it| format!("LOCK.ACQUIRE {it} A 900000")),
        );
        c.save();
        c.pipeline(["touched", "untouched", "taken"].map(|it| format!("LOCK.RELEASE {it} A")));
        c.pipeline(["taken", "new"].map(|key| format!("LOCK.ACQUIRE {key} B 900000")));
        if by_restart {
            c = crash(&mut server);
        } else {
            c.ok("DEBUG RELOAD NOSAVE");
        }
        c.call("LOCK.RENEW touched A 90000").expect_error("NOTHELD");
        assert_lock(&mut c, "untouched", &[], &[]);
        assert_lock(&mut c, "taken", &["B"], &[]);
        assert_lock(&mut c, "new", &["B"], &[]);
        wait_until("the void keys are gone", || c.call("DBSIZE") == 2);
    }
}

#[test]
fn a_recovery_replaces_no_value_of_another_type_and_keeps_the_lock_behind_it() {
    let (mut server, mut c) = start();
    c.ok("SET k text");
    c.save();
    c.call("DEL k").int();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(crash(&mut server).call("GET k"), "text");
    let mut c = crash(&mut server);
    assert_eq!(c.call("DEL k"), 1);
    assert_busy(c.call("LOCK.ACQUIRE k B 90000"));
    assert_lock(&mut c, "k", &["A"], &[]);
}

#[test]
fn a_newer_snapshot_from_another_server_adds_its_locks() {
    let (mut server, mut c) = start();
    c.call("LOCK.ACQUIRE own A 90000").grant();
    let (other, mut o) = start();
    o.call("LOCK.ACQUIRE brought B 90000").grant();
    o.save();
    fs::copy(other.dir().join("dump.rdb"), server.dir().join("dump.rdb")).unwrap();
    assert_eq!(crash(&mut server).call("DBSIZE"), 2);
    fs::remove_file(server.dir().join("dump.rdb")).unwrap();
    let mut c = crash(&mut server);
    assert_lock(&mut c, "own", &["A"], &[]);
    assert_lock(&mut c, "brought", &["B"], &[]);
}

#[test]
fn force_does_nothing_on_a_server_that_grants_and_bad_calls_name_their_cause() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let (group, node) = (c.info_field("lock_group_id"), c.info_field("lock_node_id"));
    assert_eq!(c.call("lock.recover force"), 0);
    for (call, cause) in [
        ("LOCK.RECOVER now", "FORCE"),
        ("LOCK.FORGET bob", "hex"),
        ("LOCK.FORGET 00000000000000ff", "no member"),
        (&format!("LOCK.FORGET {}", node.unwrap()), "still present"),
        ("LOCK.FOLLOW nonsense-that-is-long-enough", "checksum"),
    ] {
        assert_mentions(&c.call(call).expect_error("ERR"), cause);
    }
    assert_eq!(c.info_field("lock_group_id"), group);
}

#[test]
fn a_read_that_waited_for_a_new_server_is_answered_though_writes_are_refused() {
    let server = Server::builder().config("min-replicas-to-write 1").start();
    assert_eq!(server.connect().call("LOCK.CHECK k 1"), 0);
}
