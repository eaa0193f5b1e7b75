//! Writes that no command caused, at times when the server may not write.

use crate::support::*;

/// A holds k for as long as its connection lives, and B waits.
fn holder_and_waiter(server: &Server, linger_ms: u32) -> (Connection, Connection) {
    let a = hold(
        server,
        format!("LOCK.ACQUIRE k A 900000 EPHEMERAL {linger_ms}"),
    );
    (a, block(server, "LOCK.ACQUIRE k B 90000 WAIT 50000"))
}

/// Asserts that the module writes nothing and answers nobody for a while.
#[track_caller]
fn assert_quiet(c: &mut Connection, waiter: &Connection) {
    let changes = c.info_int("rdb_changes_since_last_save");
    let_pass(c, A_FEW_TICKS_MS);
    c.lock_info("k");
    c.call("LOCK.CHECK k 1").int();
    c.call("LOCK.SCAN 0").items();
    assert_eq!(c.info_int("rdb_changes_since_last_save"), changes);
    assert!(!waiter.has_input());
}

#[track_caller]
fn assert_same_locks(primary: &Server, replica: &Server) {
    replica.wait_for_sync_with(primary);
    assert_eq!(
        digest(&mut replica.connect()),
        digest(&mut primary.connect())
    );
}

#[test]
fn a_close_during_a_pause_is_acted_on_when_the_pause_ends() {
    let (server, mut c) = start();
    let replica = server.start_replica();
    let (a, mut b) = holder_and_waiter(&server, 0);
    c.ok("CLIENT PAUSE 900000 WRITE");
    close(&server, a);
    assert_quiet(&mut c, &b);
    assert!(c.lock_info("k").holders.is_empty());
    c.ok("CLIENT UNPAUSE");
    b.receive().grant();
    assert_same_locks(&server, &replica);
}

#[test]
fn a_lapse_during_a_pause_is_acted_on_when_the_pause_ends() {
    let (server, mut c) = start_with(DURABLE);
    let (mut a, mut b) = holder_and_waiter(&server, 0);
    c.transaction(["PEXPIRE k 50", "CLIENT PAUSE 900000 WRITE"]);
    assert_quiet(&mut c, &b);
    assert_eq!(a.call("CLIENT UNPAUSE"), "OK");
    b.receive().grant();
}

#[test]
fn a_pause_of_all_clients_that_runs_out_by_itself_ends_in_a_hand_off() {
    let (server, mut c) = start_with(DURABLE);
    let (mut a, mut b) = holder_and_waiter(&server, 20);
    let paused = now_ms(&mut c);
    c.transaction([&kill(&mut a), "CLIENT PAUSE 300 ALL"]);
    assert!(b.receive().grant().token / 1000 >= paused + 299);
}

#[test]
fn a_wait_times_out_during_a_pause() {
    let (server, mut c) = start_with(DURABLE);
    c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
    let mut w = block(&server, "LOCK.ACQUIRE k W 90000 WAIT 1500");
    let mut r2 = block(&server, "LOCK.ACQUIRE k R2 90000 SHARED WAIT 50000");
    c.ok("CLIENT PAUSE 900000 WRITE");
    assert_busy(w.receive());
    c.ok("CLIENT UNPAUSE");
    r2.receive().grant();
}

#[test]
fn undoing_a_grant_waits_for_the_end_of_a_pause() {
    let (server, mut c) = start_with(DURABLE);
    let (_a, mut b) = holder_and_waiter(&server, 0);
    let mut next = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    c.transaction([
        "LOCK.RELEASE k A",
        &kill(&mut b),
        "CLIENT PAUSE 900000 WRITE",
    ]);
    assert_quiet(&mut c, &next);
    c.ok("CLIENT UNPAUSE");
    next.receive().grant();
}

#[test]
fn nothing_is_written_while_a_failover_waits_for_its_replica() {
    let (primary, mut c) = start_with(OPTED_OUT);
    let replica = primary.start_replica();
    replica.pause();
    let (a, mut b) = holder_and_waiter(&primary, 0);
    c.ok("FAILOVER");
    close(&primary, a);
    assert_quiet(&mut c, &b);
    c.ok("FAILOVER ABORT");
    b.receive().grant();
    replica.resume();
    assert_same_locks(&primary, &replica);
}

#[test]
fn a_failover_moves_the_holders_and_sends_the_waiters_away() {
    let (old, mut c) = start();
    let new = old.start_replica();
    let (a, mut b) = holder_and_waiter(&old, 0);
    c.ok("FAILOVER");
    // Redis sends blocked clients away itself. Valkey leaves that to the module.
    let sent_away = b.receive();
    assert!(
        matches!(sent_away.error_code(), Some("UNBLOCKED" | "TRYAGAIN")),
        "{sent_away:?}"
    );
    wait_until("the failover has ended", || {
        c.info_field("master_failover_state").unwrap() == "no-failover"
    });
    close(&old, a);
    assert_same_locks(&new, &old);
    assert_lock(&mut c, "k", &["A"], &[]);
    assert_eq!(new.connect().call("LOCK.RENEW k A 1000000"), 1_000_000);
}

#[test]
fn a_demoted_server_forgets_its_waiters_and_bindings() {
    let (server, mut c) = start();
    let (a, mut b) = holder_and_waiter(&server, 0);
    // A primary that never answers leaves this server's data as it is.
    let silent = Server::start();
    silent.pause();
    c.ok(format!("REPLICAOF 127.0.0.1 {}", silent.port()));
    b.receive().expect_error("UNBLOCKED");
    close(&server, a);
    let_pass(&mut c, A_FEW_TICKS_MS);
    assert_eq!(c.info_int("lock_waiters"), 0);
    c.ok("REPLICAOF NO ONE");
    assert_lock(&mut c, "k", &["A"], &[]);
    let mut next = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    next.receive().grant();
}

#[test]
fn no_hand_off_is_made_without_the_replicas_that_writes_need() {
    let (server, mut c) = start();
    let (a, mut b) = holder_and_waiter(&server, 0);
    c.ok("CONFIG SET min-replicas-to-write 1");
    close(&server, a);
    assert_quiet(&mut c, &b);
    for write in [
        "LOCK.ACQUIRE j A 90000",
        "LOCK.RENEW k A 90000",
        "LOCK.RELEASE k A",
    ] {
        c.call(write).expect_error("NOREPLICAS");
    }
    let replica = server.start_replica();
    b.receive().grant();
    assert_same_locks(&server, &replica);
}

#[test]
fn no_hand_off_is_made_while_the_server_refuses_writes_after_a_failed_save() {
    let (server, mut c) = start_with("save 900000 1");
    let (a, mut b) = holder_and_waiter(&server, 0);
    let obstacle = server.dir().join("dump.rdb");
    std::fs::create_dir(&obstacle).unwrap();
    c.call("BGSAVE").text();
    wait_until("writes are refused", || {
        c.call("SET x y").error_code() == Some("MISCONF")
    });
    close(&server, a);
    assert_quiet(&mut c, &b);
    c.ok("CONFIG SET stop-writes-on-bgsave-error no");
    b.receive().grant();
}

#[test]
fn a_disconnect_in_the_middle_of_a_transaction_keeps_the_replica_in_step() {
    let (server, mut c) = start_with(&format!("{DURABLE}\n{OPTED_OUT}"));
    let replica = server.start_replica();
    let (mut a, mut b) = holder_and_waiter(&server, 0);
    let mut killed = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    let replies = c.transaction([
        "SELECT 2",
        "SET before 1",
        &kill(&mut a),
        &kill(&mut killed),
        "LOCK.ACQUIRE k D 90000",
        "SET after 1",
    ]);
    replies.items()[4].grant();
    b.receive().grant();
    assert_same_locks(&server, &replica);
}

#[test]
fn a_disconnect_in_the_middle_of_a_script_changes_nothing_until_the_script_ends() {
    let (server, mut c) = start_with("appendonly yes\nbusy-reply-threshold 5");
    let (a, mut b) = holder_and_waiter(&server, 0);
    let mut scripter = server.connect();
    scripter.send(["EVAL", "while true do end", "0"]);
    wait_until("the script is running", || {
        c.call("PING").error_code() == Some("BUSY")
    });
    drop(a);
    for _ in 0..20 {
        c.call("PING").expect_error("BUSY");
    }
    assert!(!b.has_input());
    c.ok("SCRIPT KILL");
    scripter.receive().expect_error("ERR");
    b.receive().grant();
}

#[test]
fn a_reload_keeps_the_holder_and_its_waiters() {
    let (server, mut c) = start_with(DURABLE);
    let (_a, mut b) = holder_and_waiter(&server, 0);
    for reload in ["DEBUG RELOAD", "DEBUG LOADAOF"] {
        c.ok(reload);
        assert_lock(&mut c, "k", &["A"], &["B"]);
    }
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
}
