//! Restarts, from an RDB file and from the AOF.

use std::fs;
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;
use std::time::Duration;

use crate::support::*;

const PREAMBLES: [&str; 2] = ["aof-use-rdb-preamble yes", "aof-use-rdb-preamble no"];

/// Kills and restarts the server, and asserts that every lock and the floor are as they were.
#[track_caller]
fn assert_survives_a_crash(server: &mut Server) {
    let state = |c: &mut Connection| (stored_holders(c), digest(c), floor(c));
    let before = state(&mut server.connect());
    restart_from_own_files(server);
    assert_eq!(state(&mut server.connect()), before);
}

#[test]
fn an_rdb_file_keeps_every_lock_and_the_floor() {
    let (mut server, mut c) = start();
    make_every_kind_of_change(&mut c);
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    c.save();
    assert_survives_a_crash(&mut server);
    let mut c = server.connect();
    assert_eq!(c.lock_info("plain").holders[0].client_id, None);
    assert_fresh(c.call("PTTL plain").int() - 1, 31_000_000_000);
}

#[test]
fn the_aof_keeps_every_lock_and_the_floor_before_and_after_a_rewrite() {
    for preamble in PREAMBLES {
        let (mut server, mut c) = start_with(&format!("{DURABLE}\n{preamble}"));
        c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
        make_every_kind_of_change(&mut c);
        assert_survives_a_crash(&mut server);
        rewrite_aof(&mut server.connect());
        assert_survives_a_crash(&mut server);
        assert_fresh(
            server.connect().call("PTTL readers").int() - 1,
            31_200_000_000,
        );
    }
}

#[test]
fn a_rewrite_keeps_the_floor_when_no_lock_is_left_to_carry_it() {
    for preamble in PREAMBLES {
        let (mut server, mut c) = start_with(&format!("{DURABLE}\n{preamble}"));
        c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
        c.pipeline(["LOCK.ACQUIRE k A 90000", "LOCK.RELEASE k A"]);
        rewrite_aof(&mut c);
        restart_from_own_files(&mut server);
        assert_eq!(floor(&mut server.connect()), FAR_FLOOR + 1, "{preamble}");
    }
}

#[test]
fn turning_the_aof_on_later_keeps_the_floor() {
    for preamble in PREAMBLES {
        let (mut server, mut c) = start_with(&format!("appendfsync always\n{preamble}"));
        c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
        c.ok("CONFIG SET appendonly yes");
        finish_aof_rewrite(&mut c);
        c.ok("CONFIG REWRITE");
        restart_from_own_files(&mut server);
        assert_eq!(floor(&mut server.connect()), FAR_FLOOR, "{preamble}");
    }
}

#[test]
fn a_restart_neither_revives_a_lapsed_lease_nor_loses_a_renewed_one() {
    let (mut server, mut c) = start_with(DURABLE);
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    let first_leases = "
        for _, key in ipairs(KEYS) do redis.call('LOCK.ACQUIRE', key, 'A', 700) end
        redis.call('LOCK.RENEW', 'renewed', 'A', 900000)
        redis.call('LOCK.ACQUIRE', 'nested', 'A', 700)
        redis.call('LOCK.RELEASE', 'nested', 'A')
        redis.call('LOCK.ACQUIRE', 'nested', 'A', 900000)";
    assert!(
        c.call(["EVAL", first_leases, "3", "lapsed", "renewed", "nested"])
            .is_nil()
    );
    server.kill();
    thread::sleep(Duration::from_millis(700));
    restart_from_own_files(&mut server);
    let mut c = server.connect();
    assert_free(&mut c, "lapsed");
    assert_fresh(c.lock_info("renewed").holders[0].ttl_ms, 900_000);
    assert_eq!(c.lock_info("nested").holders[0].holds, 2);
}

#[test]
fn replaying_a_takeover_does_not_bring_the_old_holder_back() {
    let (mut server, mut c) = start_with(DURABLE);
    c.call("LOCK.ACQUIRE pool P0 900000 SHARED LIMIT 2").grant();
    for (key, mode) in [("k", ""), ("pool", "SHARED LIMIT 2")] {
        for owner in ["A", "B", "B"] {
            lapsed_grant(&mut c, key, owner, mode);
        }
        c.call(format!("LOCK.ACQUIRE {key} C 90000 {mode}")).grant();
    }
    assert_survives_a_crash(&mut server);
    rewrite_aof(&mut server.connect());
    assert_survives_a_crash(&mut server);
}

#[test]
fn a_hand_off_is_on_disk_before_the_waiter_hears_of_it() {
    for by_release in [true, false] {
        let (mut server, mut c) = start_with(DURABLE);
        let a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 5");
        let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
        if by_release {
            c.send("LOCK.RELEASE k A")
        } else {
            drop(a)
        }
        let token = b.receive().grant().token;
        restart_from_own_files(&mut server);
        assert_fresh(
            server.connect().call(format!("LOCK.CHECK k {token}")).int(),
            90000,
        );
    }
}

#[test]
fn kill_9_under_load_loses_no_acknowledged_grant_or_release() {
    let (mut server, mut c) = start_with(DURABLE);
    c.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    let rounds = &AtomicI64::new(0);
    // Each client keeps its odd keys and releases its even ones, until the server dies.
    let work = |client, mut c: Connection| {
        let mut acknowledged = Vec::new();
        for n in 0.. {
            let key = format!("{client}:{n}");
            let Ok(grant) = c.try_call(format!("LOCK.ACQUIRE {key} A 900000")) else {
                break;
            };
            if n % 2 == 0 && c.try_call(format!("LOCK.RELEASE {key} A")).is_err() {
                break;
            }
            acknowledged.push((key, grant.grant().token, n % 2 == 1));
            rounds.fetch_add(1, Ordering::Relaxed);
        }
        acknowledged
    };
    let acknowledged: Vec<_> = thread::scope(|scope| {
        let clients = [0, 1, 2, 3].map(|client| (client, server.connect()));
        let clients = clients.map(|(client, c)| scope.spawn(move || work(client, c)));
        wait_until("the load has run", || rounds.load(Ordering::Relaxed) >= 200);
        server.kill();
        clients
            .into_iter()
            .flat_map(|client| client.join().unwrap())
            .collect()
    });
    restart_from_own_files(&mut server);
    let mut c = server.connect();
    let next = c.call("LOCK.ACQUIRE next A 90000").grant().token;
    for (key, token, held) in acknowledged {
        assert_eq!(
            c.call(format!("LOCK.CHECK {key} {token}")).int() > 0,
            held,
            "{key}"
        );
        assert!(next > token);
    }
}

#[test]
fn an_aof_cut_short_has_all_of_an_macquire_or_none() {
    for waits in [false, true] {
        let (mut server, mut c) = start_with(DURABLE);
        let request = "LOCK.MACQUIRE 3 x y z B 90000 WAIT 50000";
        if waits {
            let a = hold(&server, "LOCK.ACQUIRE x A 90000 EPHEMERAL 5");
            let mut b = block(&server, request);
            drop(a);
            b.receive().grants();
        } else {
            c.call(request).grants();
        }
        delete_journal(&mut server);
        let path = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
        let aof = fs::read(&path).unwrap();
        fs::write(&path, &aof[..aof.len() - 30]).unwrap();
        restart_from_own_files(&mut server);
        // On a slow server, A's end is in the same transaction, and is lost with it.
        let mut c = server.connect();
        assert_eq!(c.call("EXISTS y z"), 0);
        assert!(c.lock_info("x").owners().iter().all(|owner| *owner == "A"));
    }
}

#[test]
fn changes_count_towards_save_points_and_refusals_do_not() {
    let (_server, mut c) = start();
    for (command, counts) in [
        ("LOCK.ACQUIRE k A 90000", true),
        ("LOCK.ACQUIRE k B 90000", false),
        ("LOCK.RENEW k A 200000", true),
        ("LOCK.RELEASE k B", false),
        ("LOCK.RELEASE k A", true),
        ("LOCK.TOKENFLOOR", false),
        ("LOCK.TOKENFLOOR 4000000000000000", true),
    ] {
        let before = c.info_int("rdb_changes_since_last_save");
        c.call(command);
        assert_eq!(
            c.info_int("rdb_changes_since_last_save") > before,
            counts,
            "{command}"
        );
    }
}

#[test]
fn a_damaged_record_in_the_aof_is_logged_and_not_applied() {
    let records = [&b"?"[..], b"G", b"Gshort", &[b'G'; 200], &[b'U'; 33], b""];
    let aof = records.map(|record| args!["LOCK.APPLY", "k", "A", record].get_packed_command());
    let builder = Server::builder().config(DURABLE);
    let server = builder.file("appendonly.aof", aof.concat()).start();
    assert_eq!(server.log().matches("bad lock record").count(), aof.len());
    assert_free(&mut server.connect(), "k");
    assert_eq!(floor(&mut server.connect()), 0);
}

#[test]
fn a_record_wins_over_holders_that_the_server_dropped_without_a_record() {
    for (old, new) in [
        ("", ""),
        ("SHARED", ""),
        ("", "SHARED"),
        ("SHARED", "SHARED LIMIT 1"),
    ] {
        // As a primary of an earlier version writes it, after a reload has dropped an expired key.
        let aof = [("alice", old), ("bob", new)].map(|(owner, options)| {
            let (source, mut c) = start_with(DURABLE);
            c.transaction([format!("LOCK.ACQUIRE k {owner} 900000 {options}")])
                .items()[0]
                .grant();
            c.call("PING");
            fs::read(source.dir().join("appendonlydir/appendonly.aof.1.incr.aof")).unwrap()
        });
        let builder = Server::builder().config(DURABLE);
        let server = builder.file("appendonly.aof", aof.concat()).start();
        assert_lock(&mut server.connect(), "k", &["bob"], &[]);
    }
}
