//! Read-write locks and semaphores.

use serial_test::serial;

use crate::support::*;

#[test]
fn readers_share_and_exclude_a_writer_until_the_last_has_left() {
    let (server, mut c) = start();
    let first = c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
    assert!(c.call("LOCK.ACQUIRE k R2 90000 SHARED").grant().token > first.token);
    let mut w = block(&server, "LOCK.ACQUIRE k W 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k R2"), 0);
    assert_lock(&mut c, "k", &["R1"], &["W"]);
    assert_eq!(c.call("LOCK.RELEASE k R1"), 0);
    w.receive().grant();
    assert_busy(c.call("LOCK.ACQUIRE k R1 90000 SHARED"));
}

#[test]
fn a_short_reader_does_not_end_a_long_one() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
    lapsed_grant(&mut c, "k", "R2", "SHARED");
    assert_busy(c.call("LOCK.ACQUIRE k W 90000"));
    c.call("LOCK.RENEW k R2 90000").expect_error("NOTHELD");
    assert_lock(&mut c, "k", &["R1"], &[]);
}

#[test]
fn a_long_reader_that_left_does_not_prolong_a_short_one() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k R1 900000 SHARED").grant();
    c.call("LOCK.ACQUIRE k R2 90000 SHARED").grant();
    assert_fresh(c.call("PTTL k").int() - 1, 900_000);
    assert_eq!(c.call("LOCK.RELEASE k R1"), 0);
    assert_fresh(c.call("PTTL k").int() - 1, 90000);
}

#[test]
fn each_reader_has_its_own_count_and_deadline() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
    c.call("LOCK.ACQUIRE k R2 90000 SHARED").grant();
    let untouched = deadline(&mut c, "k");
    assert_eq!(c.call("LOCK.ACQUIRE k R2 200000 SHARED").grant().holds, 2);
    assert_eq!(c.call("LOCK.RENEW k R2 500000"), 500_000);
    let r1 = &c.lock_info("k").holders[0];
    assert_eq!((r1.holds, r1.expires_at_ms), (1, untouched));
}

#[test]
fn a_waiting_writer_keeps_later_readers_out() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
    let mut w = block(&server, "LOCK.ACQUIRE k W 90000 WAIT 50000");
    assert_busy(c.call("LOCK.ACQUIRE k R2 90000 SHARED"));
    let mut r2 = block(&server, "LOCK.ACQUIRE k R2 90000 SHARED WAIT 50000");
    assert_eq!(c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant().holds, 2);
    assert_eq!(c.call("LOCK.RELEASE k R1 HOLDS 0"), 0);
    w.receive().grant();
    assert_lock(&mut c, "k", &["W"], &["R2"]);
    assert_eq!(w.call("LOCK.RELEASE k W"), 0);
    r2.receive().grant();
}

#[test]
fn a_release_admits_the_readers_at_the_head_and_stops_at_a_writer() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let _waiters = [
        ("R1", "SHARED"),
        ("R2", "SHARED"),
        ("W", ""),
        ("R3", "SHARED"),
    ]
    .map(|(owner, mode)| {
        block(
            &server,
            format!("LOCK.ACQUIRE k {owner} 90000 WAIT 50000 {mode}"),
        )
    });
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_lock(&mut c, "k", &["R1", "R2"], &["W", "R3"]);
}

#[test]
fn a_writer_that_leaves_the_queue_lets_the_readers_behind_it_in() {
    let departures: [fn(&mut Connection, Connection); 2] = [
        |c, _writer| assert_eq!(c.call("LOCK.RELEASE k W"), 0),
        |_, writer| drop(writer),
    ];
    for depart in departures {
        let (server, mut c) = start();
        c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
        let w = block(&server, "LOCK.ACQUIRE k W 90000 WAIT 50000");
        let mut r2 = block(&server, "LOCK.ACQUIRE k R2 90000 SHARED WAIT 50000");
        depart(&mut c, w);
        r2.receive().grant();
    }
}

#[test]
fn a_writer_that_times_out_lets_the_readers_behind_it_in() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k R1 90000 SHARED").grant();
    let mut w = server.connect();
    w.send("LOCK.ACQUIRE k W 90000 WAIT 300");
    wait_until("W has arrived", || {
        w.has_input() || c.lock_info("k").waiter_count == 1
    });
    c.call("LOCK.ACQUIRE k R2 90000 SHARED WAIT 50000").grant();
    assert_busy(w.receive());
}

#[test]
fn an_upgrade_is_refused_at_once() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE reader A 90000 SHARED").grant();
    c.call("LOCK.ACQUIRE permit A 90000 SHARED LIMIT 3").grant();
    let before = digest(&mut c);
    for upgrade in [
        "LOCK.ACQUIRE reader A 900000",
        "LOCK.ACQUIRE reader A 900000 SHARED LIMIT 100000",
        "LOCK.ACQUIRE permit A 900000 SHARED LIMIT 2",
        "LOCK.MACQUIRE 2 other reader A 900000",
    ] {
        c.call(format!("{upgrade} WAIT {MAX_MS}"))
            .expect_error("WRONGMODE");
    }
    assert_eq!(digest(&mut c), before);
}

#[test]
fn a_looser_reentry_adds_a_hold_and_keeps_the_mode() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("LOCK.ACQUIRE k A 90000 SHARED").grant().holds, 2);
    assert_eq!(
        c.call("LOCK.ACQUIRE k A 90000 SHARED LIMIT 5")
            .grant()
            .holds,
        3
    );
    assert_eq!(c.lock_info("k").mode, "exclusive");
    assert_busy(c.call("LOCK.ACQUIRE k B 90000 SHARED"));
}

#[test]
fn a_downgrade_admits_readers_and_keeps_the_rest_of_the_grant() {
    let (server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let promised = deadline(&mut c, "k");
    let mut r1 = block(&server, "LOCK.ACQUIRE k R1 90000 SHARED WAIT 50000");
    c.ok("LOCK.DOWNGRADE k A");
    r1.receive().grant();
    c.ok("LOCK.DOWNGRADE k A");
    let a = &c.lock_info("k").holders[0];
    assert_eq!(
        (a.token, a.holds, a.limit, a.expires_at_ms),
        (token, 2, 0, promised)
    );
    assert_eq!(
        c.call(format!("LOCK.RENEW k A 200000 TOKEN {token}")),
        200_000
    );
    c.call("LOCK.ACQUIRE k A 90000").expect_error("WRONGMODE");
}

#[test]
fn a_lapsed_permit_cannot_be_returned() {
    let (_server, mut c) = start();
    lapsed_grant(&mut c, "k", "A", "SHARED LIMIT 2");
    c.call("LOCK.ACQUIRE k B 90000 SHARED LIMIT 2").grant();
    c.call("LOCK.ACQUIRE k C 90000 SHARED LIMIT 2").grant();
    c.call("LOCK.RELEASE k A").expect_error("NOTHELD");
    assert_busy(c.call("LOCK.ACQUIRE k D 90000 SHARED LIMIT 2"));
}

#[test]
fn one_permits_lapse_wakes_a_waiter_while_the_key_lives_on() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 900000 SHARED LIMIT 2").grant();
    c.call("LOCK.ACQUIRE k B 100 SHARED LIMIT 2").grant();
    c.call("LOCK.ACQUIRE k C 90000 SHARED LIMIT 2 WAIT 50000")
        .grant();
    assert_lock(&mut c, "k", &["A", "C"], &[]);
}

#[test]
fn admission_respects_the_requests_limit_and_every_holders() {
    let (_server, mut c) = start();
    let mut admits = |line: &str| !c.call(line).is_nil();
    assert!(admits("LOCK.ACQUIRE k A 90000 SHARED"));
    assert!(!admits("LOCK.ACQUIRE k B 90000 SHARED LIMIT 1"));
    assert!(admits("LOCK.ACQUIRE k B 90000 SHARED LIMIT 3"));
    assert!(!admits("LOCK.ACQUIRE k C 90000 SHARED LIMIT 2"));
    assert!(admits("LOCK.ACQUIRE k C 90000 SHARED LIMIT 9"));
    assert!(!admits("LOCK.ACQUIRE k D 90000 SHARED"));
    c.ok("LOCK.DOWNGRADE k B");
    c.call("LOCK.ACQUIRE k D 90000 SHARED").grant();
    assert_lock(&mut c, "k", &["A", "B", "C", "D"], &[]);
}

#[test]
fn a_limit_of_one_is_exclusive() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000 SHARED LIMIT 1").grant();
    assert_eq!(c.lock_info("k").mode, "exclusive");
    assert_eq!(c.call("LOCK.ACQUIRE k A 90000").grant().holds, 2);
}

#[test]
#[serial(busy)]
fn hundreds_of_waiting_readers_all_get_in_and_nobody_passes_them() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k W 90000").grant();
    let mut readers: Vec<_> = (0..600).map(|_| server.connect()).collect();
    for (n, reader) in readers.iter_mut().enumerate() {
        reader.send(format!("LOCK.ACQUIRE k R{n} 90000 SHARED WAIT 50000"));
    }
    c.wait_for_waiters("k", 600);
    let replies = c.pipeline([
        "LOCK.RELEASE k W",
        "LOCK.ACQUIRE k late 90000 SHARED WAIT 50000",
    ]);
    for reader in &mut readers {
        assert!(reader.receive().grant().token < replies[1].grant().token);
    }
}

#[test]
#[serial(busy)]
fn a_key_takes_a_hundred_thousand_holders_and_refuses_the_next_at_once() {
    let (_server, mut c) = start();
    let fill = "for n = 1, 100000 do redis.call('LOCK.ACQUIRE', KEYS[1], n, 900000, 'SHARED') end";
    assert!(c.call(["EVAL", fill, "1", "k"]).is_nil());
    let one_more = format!("LOCK.ACQUIRE k late 90000 SHARED WAIT {MAX_MS}");
    assert_mentions(&c.call(&one_more).expect_error("ERR"), "holders");
    assert_eq!(c.call("LOCK.ACQUIRE k 7 90000 SHARED").grant().holds, 2);
    c.ok("DEBUG RELOAD");
    assert_eq!(c.lock_info("k").holder_count, 100_000);
    assert_eq!(c.call("LOCK.RELEASE k 50000"), 0);
    c.call(one_more).grant();
    assert_eq!(c.call("UNLINK k"), 1);
    wait_until("it is freed", || {
        c.info_int("lazyfree_pending_objects") == 0
    });
}
