//! Held locks that other commands destroy are logged and counted, and those that move are not.

use crate::support::*;

const DESTROYED: &str = "Lock destroyed by another command: ";
const FLUSHED: &str = "Locks destroyed by a flush: ";

#[track_caller]
fn assert_counted(c: &mut Connection, grants: i64) {
    wait_until("they are counted", || {
        c.info_int("lock_destroyed") >= grants
    });
    assert_eq!(c.info_int("lock_destroyed"), grants);
}

#[test]
fn each_way_to_destroy_a_lock_is_logged_and_counted() {
    let (server, mut c) = start_logging_user_data();
    c.ok("SELECT 2");
    let mut expected = Vec::new();
    for commands in [
        &["DEL k"][..],
        &["UNLINK k"],
        &["SET k text"],
        &["PEXPIRE k 1"],
        &["PEXPIRE k -1"],
        &["SET other text", "RENAME other k"],
        &["SET k text", "RENAME k other"],
    ] {
        let token = c.call("LOCK.ACQUIRE k A 90000 SHARED").grant().token;
        c.call("LOCK.ACQUIRE k B 90000 SHARED").grant();
        c.transaction(commands.iter().copied());
        expected.push(format!(r#"key="k" db=2 owner="A" token={token} others=1"#));
        assert_counted(&mut c, 2 * expected.len() as i64);
        c.call("DEL k other");
    }
    assert_eq!(log_lines(&server, DESTROYED), expected);
    assert_eq!(c.info_int("lock_lapses"), 0);
}

#[test]
fn a_lock_that_an_io_thread_frees_is_counted() {
    let (_server, mut c) = start_with("io-threads 2");
    for n in 0..50 {
        c.call(format!("LOCK.ACQUIRE k{n} A 90000")).grant();
        c.ok(format!("SET k{n} text"));
    }
    assert_counted(&mut c, 50);
}

#[test]
fn a_flush_counts_the_grants_of_its_own_databases() {
    let (server, mut c) = start();
    let mut counted = 0;
    for (flush, grants) in [
        ("FLUSHDB SYNC", 200),
        ("FLUSHDB ASYNC", 200),
        ("FLUSHALL SYNC", 201),
        ("FLUSHALL ASYNC", 201),
    ] {
        c.pipeline(["SELECT 1", "LOCK.ACQUIRE elsewhere A 90000", "SELECT 0"]);
        c.pipeline((0..200).map(|n| format!("LOCK.ACQUIRE k{} {n} 90000 SHARED", n / 2)));
        c.ok("SET text 1");
        // The DEL is counted once, although the flush may still be freeing values.
        c.transaction([flush, "LOCK.ACQUIRE later A 90000", "DEL later"]);
        counted += grants + 1;
        assert_counted(&mut c, counted);
        let line = log_lines(&server, FLUSHED).pop();
        assert_eq!(line, Some(format!("grants={grants}")));
    }
}

#[test]
fn a_lock_that_moves_ends_or_is_reloaded_is_not_destroyed_and_a_replica_counts_none() {
    let (primary, mut c) = start();
    let replica = primary.start_replica();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.transaction(["RENAME k j", "RENAME j k", "MOVE k 1", "SWAPDB 0 1"]);
    c.ok("DEBUG RELOAD");
    lapsed_grant(&mut c, "lapsed", "A", "");
    c.pipeline([
        "DEL lapsed",
        "LOCK.ACQUIRE released A 90000",
        "LOCK.RELEASE released A",
    ]);
    let_pass(&mut c, A_FEW_TICKS_MS);
    assert_eq!(c.info_int("lock_destroyed"), 0);

    c.pipeline(["DEL k", "LOCK.ACQUIRE j A 90000", "FLUSHALL"]);
    assert_counted(&mut c, 2);
    replica.wait_for_sync_with(&primary);
    assert_eq!(replica.connect().info_int("lock_destroyed"), 0);
    assert!(!replica.log().contains("destroyed"));
}
