//! A primary and its replica.

use crate::support::*;

fn pair() -> (Server, Server, Connection) {
    pair_with("")
}

fn pair_with(config: &str) -> (Server, Server, Connection) {
    let (primary, c) = start_with(&format!("repl-ping-replica-period 3600\n{config}"));
    let replica = primary.start_replica();
    (primary, replica, c)
}

#[track_caller]
fn assert_mirrors(replica: &Server, primary: &Server) {
    replica.wait_for_sync_with(primary);
    let state = |c: &mut Connection| (stored_holders(c), digest(c), floor(c));
    assert_eq!(state(&mut replica.connect()), state(&mut primary.connect()));
    assert_eq!(replica.connect().info_int("unexpected_error_replies"), 0);
}

#[test]
fn the_stream_and_a_full_sync_both_carry_every_lock_and_the_floor() {
    let (primary, streamed, mut c) = pair();
    make_every_kind_of_change(&mut c);
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    assert_mirrors(&streamed, &primary);
    assert_eq!(
        streamed.connect().lock_info("plain").holders[0].client_id,
        None
    );
    for load in ["disabled", "swapdb"] {
        let synced = Server::builder()
            .replica_of(&primary)
            .config(format!("repl-diskless-load {load}"));
        assert_mirrors(&synced.start(), &primary);
    }
}

#[test]
fn a_partial_resync_carries_what_was_missed() {
    let (primary, replica, mut c) = pair_with(OPTED_OUT);
    replica.pause();
    assert_eq!(c.call("CLIENT KILL TYPE replica"), 1);
    make_every_kind_of_change(&mut c);
    replica.resume();
    assert_mirrors(&replica, &primary);
    assert_eq!(
        (c.info_int("sync_full"), c.info_int("sync_partial_ok")),
        (1, 1)
    );
}

#[test]
fn a_replica_that_lags_past_a_deadline_still_ends_up_the_same() {
    let (primary, replica, mut c) = pair_with(OPTED_OUT);
    replica.pause();
    c.transaction([
        "LOCK.ACQUIRE k A 500",
        "LOCK.ACQUIRE k A 500",
        "LOCK.RELEASE k A",
        "LOCK.RENEW k A 900000",
        "LOCK.ACQUIRE r R1 500 SHARED",
        "LOCK.ACQUIRE r R2 500 SHARED",
        "LOCK.RELEASE r R2",
        "LOCK.RENEW r R1 900000",
    ]);
    let_pass(&mut c, 500);
    replica.resume();
    assert_mirrors(&replica, &primary);
}

#[test]
fn hand_offs_of_every_cause_reach_the_replica_in_order() {
    let (primary, replica, mut c) = pair();
    for cause in [
        "LOCK.RELEASE k A",
        "LOCK.BREAK k ALL",
        "DEL k",
        "PEXPIRE k 5",
        "RENAME k old",
        "FLUSHALL",
    ] {
        c.call("LOCK.ACQUIRE k A 90000").grant();
        let mut b = block(&primary, "LOCK.MACQUIRE 2 j k B 90000 WAIT 50000");
        c.call(cause);
        b.receive().grants();
        assert_mirrors(&replica, &primary);
        c.ok("FLUSHALL");
    }
}

#[test]
fn a_release_replays_as_it_ran() {
    let (primary, replica, mut c) = pair_with(OPTED_OUT);
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&primary, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k B"), 0);
    assert_busy(b.receive());
    c.call("LOCK.ACQUIRE k A 90000 HOLDS 4").grant();
    let script = "redis.call('lock.release', KEYS[1], 'A')
                  return redis.call('lock.release', KEYS[1], 'A', 'holds', 2)";
    assert_eq!(c.call(["EVAL", script, "1", "k"]), 2);
    let mut b = block(&primary, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_mirrors(&replica, &primary);
    c.transaction([
        "LOCK.RELEASE k A",
        "LOCK.RELEASE k A",
        "LOCK.RENEW k B 200000",
    ]);
    b.receive().grant();
    assert_mirrors(&replica, &primary);
}

#[test]
fn a_replica_applies_what_its_own_settings_would_refuse() {
    let (primary, mut c) = start();
    let strict =
        "lock.max-lease-ms 10\nlock.grace-ms 900000\nmaxmemory 1\nmaxmemory-policy allkeys-lru";
    let replica = Server::builder()
        .replica_of(&primary)
        .config(strict)
        .start();
    replica.wait_for_sync_with(&primary);
    make_every_kind_of_change(&mut c);
    assert_mirrors(&replica, &primary);
}

#[test]
fn a_replica_decides_nothing_even_when_it_is_writable() {
    let (primary, replica, mut c) = pair();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    replica.wait_for_sync_with(&primary);
    let mut r = replica.connect();
    for read_only in ["yes", "no"] {
        r.ok(format!("CONFIG SET replica-read-only {read_only}"));
        for call in [
            "ACQUIRE j A 90000",
            "ACQUIRE k B 90000 WAIT 50000",
            "MACQUIRE 1 j A 90000",
            "RENEW k A 900000",
            "RELEASE k A",
            "DOWNGRADE k A",
            "BREAK k ALL",
            "TOKENFLOOR 4000000000000000",
            &format!("CHECK k {token}"),
        ] {
            assert_eq!(
                r.call(format!("LOCK.{call}")).error_code(),
                Some("READONLY"),
                "{call}"
            );
        }
    }
    assert_mirrors(&replica, &primary);
}

#[test]
fn a_promoted_replica_honours_the_holders_and_issues_higher_tokens() {
    let (primary, replica, mut c) = pair();
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    c.pipeline([
        "LOCK.ACQUIRE k A 90000",
        "LOCK.ACQUIRE gone A 90000",
        "LOCK.RELEASE gone A",
    ]);
    replica.wait_for_sync_with(&primary);
    drop(primary);
    let mut r = replica.connect();
    r.ok("REPLICAOF NO ONE");
    let mut b = block(&replica, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(
        r.call(format!("LOCK.RELEASE k A TOKEN {}", FAR_FLOOR + 1)),
        0
    );
    assert_eq!(b.receive().grant().token, FAR_FLOOR + 3);
}

#[test]
fn a_replicas_own_aof_keeps_the_floor_through_a_rewrite() {
    let (primary, mut c) = start();
    let config = format!("{DURABLE}\naof-use-rdb-preamble no");
    let mut replica = Server::builder()
        .replica_of(&primary)
        .config(config)
        .start();
    replica.wait_for_sync_with(&primary);
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    replica.wait_for_sync_with(&primary);
    finish_aof_rewrite(&mut replica.connect());
    rewrite_aof(&mut replica.connect());
    primary.pause();
    restart_from_own_files(&mut replica);
    assert_eq!(floor(&mut replica.connect()), FAR_FLOOR + 1);
}

/// Asserts that the server's WAIT on `c` is held up by what `c` was last told, and by no more.
#[track_caller]
fn assert_wait_needs_the_paused(replica: &Server, c: &mut Connection) {
    assert_eq!(c.call("WAIT 1 50"), 0);
    replica.resume();
    assert_eq!(c.call("WAIT 1 50000"), 1);
}

#[test]
fn wait_covers_a_grant_that_was_handed_over() {
    for by_release in [true, false] {
        let (primary, replica, mut c) = pair_with(OPTED_OUT);
        let a = hold(&primary, "LOCK.ACQUIRE k A 90000 EPHEMERAL 5");
        assert_eq!(c.call("WAIT 1 50000"), 1);
        let mut b = block(&primary, "LOCK.ACQUIRE k B 90000 WAIT 50000");
        wait_until("the replica has acknowledged all", || {
            let offset = format!("offset={},", c.info_int("master_repl_offset"));
            c.info_field("slave0").unwrap().contains(&offset)
        });
        replica.pause();
        if by_release {
            c.send("LOCK.RELEASE k A")
        } else {
            drop(a)
        }
        b.receive().grant();
        assert_wait_needs_the_paused(&replica, &mut b);
        assert_lock(&mut replica.connect(), "k", &["B"], &[]);
    }
}

#[test]
fn wait_covers_a_retry_that_changed_nothing() {
    let (primary, replica, mut c) = pair_with(OPTED_OUT);
    for retry in [
        "ACQUIRE k A 1 HOLDS 1",
        "MACQUIRE 1 k A 1 HOLDS 1",
        "RENEW k A 1",
    ] {
        replica.pause();
        c.call("LOCK.ACQUIRE k A 90000 HOLDS 1").grant();
        let mut reconnected = primary.connect();
        assert_eq!(reconnected.call(format!("LOCK.{retry}")).error_code(), None);
        assert_wait_needs_the_paused(&replica, &mut reconnected);
    }
}

#[test]
fn a_replica_without_the_module_drops_locks_and_still_satisfies_wait() {
    let primary = Server::builder().module_args("save-token-floor no").start();
    let replica = Server::builder()
        .without_module()
        .replica_of(&primary)
        .start();
    replica.wait_for_sync_with(&primary);
    let mut c = primary.connect();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("WAIT 1 50000"), 1);
    assert_eq!(replica.connect().call("EXISTS k"), 0);
}

#[test]
fn a_change_replicates_the_same_bytes_however_many_holders_there_are() {
    let (_primary, _replica, mut c) = pair_with(OPTED_OUT);
    let sizes = [("small", 2), ("large", 2000)].map(|(key, holders)| {
        c.pipeline((0..holders).map(|n| format!("LOCK.ACQUIRE {key} {n} 90000 SHARED")));
        let before = c.info_int("master_repl_offset");
        c.call(format!("LOCK.ACQUIRE {key} R 90000 SHARED")).grant();
        c.pipeline([
            format!("LOCK.RENEW {key} R 200000"),
            format!("LOCK.RELEASE {key} R"),
        ]);
        c.info_int("master_repl_offset") - before
    });
    assert!(sizes[0] > 0 && sizes[0] == sizes[1], "{sizes:?}");
}

#[test]
fn calls_from_transactions_and_scripts_reach_a_replicas_replica_and_the_aof() {
    let (mut primary, mut c) = start_with(&format!("{DURABLE}\n{OPTED_OUT}"));
    let replica = primary.start_replica();
    let chained = Server::builder().replica_of(&replica).start();
    chained.wait_for_sync_with(&primary);
    c.transaction([
        "LOCK.ACQUIRE k A 90000 WAIT 5 DETECT HOLDS 1 SHARED LIMIT 3 ORFAIL",
        "LOCK.ACQUIRE k 12345 90000 SHARED",
        "LOCK.RENEW k 12345 200000",
    ]);
    // The server reuses a script's argument strings from one call to the next.
    let script = "for n = 1, 50 do
        local grant = redis.call('LOCK.ACQUIRE', KEYS[1], n, 90000 + n, 'SHARED')
        redis.call('LOCK.RENEW', KEYS[1], n, 200000 + n, 'TOKEN', grant[1])
        if n % 2 == 0 then redis.call('LOCK.RELEASE', KEYS[1], n) end
    end";
    assert!(c.call(["EVAL", script, "1", "many"]).is_nil());
    let holders = stored_holders(&mut c);
    assert_eq!(holders.len(), 27);
    assert_mirrors(&replica, &primary);
    assert_mirrors(&chained, &primary);
    delete_journal(&mut primary);
    primary.restart();
    assert_eq!(stored_holders(&mut primary.connect()), holders);
}
