//! LOCK.MACQUIRE.

use crate::support::*;

#[test]
fn grants_come_in_the_order_of_the_keys_and_are_ordinary_locks() {
    let (_server, mut c) = start();
    let keys = ["z", "a", "m"];
    let grants = c.call("LOCK.MACQUIRE 3 z a m A 90000").grants();
    assert_eq!(grants.len(), 3);
    for (key, grant) in keys.iter().zip(grants) {
        assert_eq!((grant.holds, grant.ttl_ms), (1, 90000));
        assert_eq!(c.call(format!("LOCK.RENEW {key} A 200000")), 200_000);
        assert_eq!(
            c.call(format!("LOCK.RELEASE {key} A TOKEN {}", grant.token)),
            0
        );
    }
}

#[test]
fn a_request_that_cannot_have_every_key_changes_none() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE mine A 90000").grant();
    c.call("LOCK.ACQUIRE theirs B 90000").grant();
    c.ok("SET text v");
    let before = digest(&mut c);
    assert_busy(c.call("LOCK.MACQUIRE 3 free mine theirs A 900000"));
    assert_busy(c.call("LOCK.MACQUIRE 3 free mine theirs A 900000 WAIT 5"));
    c.call("LOCK.MACQUIRE 3 free mine text A 900000")
        .expect_error("WRONGTYPE");
    c.call("LOCK.MACQUIRE 2 theirs text A 900000 WAIT 50000")
        .expect_error("WRONGTYPE");
    assert_eq!(digest(&mut c), before);
}

#[test]
fn held_keys_are_reentered_and_a_resend_counts_once() {
    let (_server, mut c) = start();
    let token = c.call("LOCK.ACQUIRE x A 90000").grant().token;
    let first = c.call("LOCK.MACQUIRE 2 x y A 90000").grants();
    assert_eq!(
        (first[0].token, first[0].holds, first[1].holds),
        (token, 2, 1)
    );
    let again = c.call("LOCK.MACQUIRE 2 x y A 90000 HOLDS 1").grants();
    assert_eq!(
        (again[1].token, again[0].holds, again[1].holds),
        (first[1].token, 2, 1)
    );
}

#[test]
fn shared_takes_every_key_shared() {
    let (_server, mut c) = start();
    c.call("LOCK.MACQUIRE 2 x y R1 90000 SHARED").grants();
    c.call("LOCK.MACQUIRE 2 y z R2 90000 SHARED").grants();
    assert_lock(&mut c, "y", &["R1", "R2"], &[]);
    assert_busy(c.call("LOCK.MACQUIRE 1 z W 90000"));
}

#[test]
fn a_waiter_takes_nothing_until_it_can_have_all_and_nobody_passes_it() {
    let (server, mut c) = start();
    c.call("LOCK.MACQUIRE 2 x y A 90000").grants();
    let mut b = block(&server, "LOCK.MACQUIRE 3 x y z B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE x A"), 0);
    for key in ["x", "z"] {
        assert_lock(&mut c, key, &[], &["B"]);
        assert_eq!(c.call(["EXISTS", key]), 0);
        assert_busy(c.call(format!("LOCK.ACQUIRE {key} C 90000")));
        c.call(format!("LOCK.ACQUIRE {key} C 90000 SHARED ORFAIL"))
            .expect_error("LOCKED");
    }
    assert_eq!(c.call("LOCK.RELEASE y A"), 0);
    assert_eq!(b.receive().grants().len(), 3);
}

#[test]
fn opposite_orders_do_not_deadlock() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x X 90000").grant();
    c.call("LOCK.ACQUIRE y Y 90000").grant();
    let mut a = block(&server, "LOCK.MACQUIRE 2 x y A 90000 WAIT 50000");
    let mut b = block(&server, "LOCK.MACQUIRE 2 y x B 90000 WAIT 50000");
    assert_eq!(c.pipeline(["LOCK.RELEASE y Y", "LOCK.RELEASE x X"]), [0, 0]);
    a.receive().grants();
    assert_eq!(
        a.transaction(["LOCK.RELEASE x A", "LOCK.RELEASE y A"])
            .items(),
        [0, 0]
    );
    b.receive().grants();
}

#[test]
fn the_same_keys_in_another_order_join_the_place_and_get_their_own_order_back() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000").grant();
    let mut first = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000 HOLDS 1");
    let mut second = block(&server, "LOCK.MACQUIRE 2 y x B 90000 WAIT 50000 HOLDS 1");
    assert_eq!(c.call("LOCK.RELEASE x A"), 0);
    let (first, second) = (first.receive().grants(), second.receive().grants());
    assert_eq!(
        (first[0].token, first[1].token),
        (second[1].token, second[0].token)
    );
    assert_eq!(c.lock_info("x").holders[0].token, first[0].token);
}

#[test]
fn one_key_is_one_place_whichever_command_asks() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut single = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let mut multi = block(&server, "LOCK.MACQUIRE 1 k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(
        single.receive().grant().token,
        multi.receive().grants()[0].token
    );
}

#[test]
fn a_held_key_is_not_queued_for_and_is_reentered_at_the_grant() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x B 90000").grant();
    c.call("LOCK.ACQUIRE y A 90000").grant();
    let _c = block(&server, "LOCK.ACQUIRE x C 90000 WAIT 50000");
    let mut b = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000");
    assert_lock(&mut c, "x", &["B"], &["C"]);
    assert_eq!(c.lock_info("x").holders[0].holds, 1);
    assert_eq!(c.call("LOCK.RELEASE y A"), 0);
    assert_eq!(b.receive().grants()[0].holds, 2);
}

#[test]
fn the_wait_fails_when_a_held_key_is_lost_or_downgraded() {
    let (server, mut c) = start();
    for loss in [
        "LOCK.RELEASE x B",
        "LOCK.DOWNGRADE x B",
        "LOCK.BREAK x ALL",
        "DEL x",
        "PEXPIRE x 1",
    ] {
        c.ok("FLUSHALL");
        c.call("LOCK.ACQUIRE x B 900000").grant();
        c.call("LOCK.ACQUIRE y A 900000").grant();
        let mut b = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000");
        assert_eq!(c.call(loss).error_code(), None);
        assert_eq!(b.receive().error_code(), Some("NOTHELD"), "{loss}");
        assert_lock(&mut c, "y", &["A"], &[]);
    }
}

#[test]
fn the_wait_fails_when_a_held_key_lapses() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE y A 900000").grant();
    let holder = hold(&server, "LOCK.ACQUIRE x B 900000 EPHEMERAL 50");
    let mut b = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000");
    drop(holder);
    b.receive().expect_error("NOTHELD");
}

#[test]
fn cancelling_on_one_key_cancels_on_all_and_serves_those_behind() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000").grant();
    let mut b = block(&server, "LOCK.MACQUIRE 3 x y z B 90000 WAIT 50000");
    let mut behind = block(&server, "LOCK.ACQUIRE z C 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE y B"), 0);
    assert_busy(b.receive());
    behind.receive().grant();
    assert_lock(&mut c, "x", &["A"], &[]);
    assert_free(&mut c, "y");
}

#[test]
fn one_release_can_ripple_through_a_chain_of_queues() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k0 W 90000").grant();
    let link = |n| {
        format!(
            "LOCK.MACQUIRE 2 k{n} k{} R{n} 90000 SHARED WAIT 50000",
            n + 1
        )
    };
    let readers: Vec<_> = (0..20).map(|n| block(&server, link(n))).collect();
    assert_eq!(c.call("LOCK.RELEASE k0 W"), 0);
    for mut reader in readers {
        reader.receive().grants();
    }
}

#[test]
fn a_thousand_keys_is_the_most() {
    let (server, mut c) = start();
    let request = |count: usize| {
        let keys: String = (0..count).map(|n| format!("k{n} ")).collect();
        format!("LOCK.MACQUIRE {count} {keys} B 90000 WAIT 50000")
    };
    assert_mentions(&c.call(request(1001)).expect_error("ERR"), "numkeys");
    c.call("LOCK.ACQUIRE k999 A 90000").grant();
    let mut b = block(&server, request(1000));
    assert_eq!(c.call("LOCK.RELEASE k999 A"), 0);
    assert_eq!(b.receive().grants().len(), 1000);
    assert_eq!(c.call("DBSIZE"), 1000);
}

#[test]
fn a_release_in_a_script_serves_a_waiter_whose_other_keys_the_script_did_not_name() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000").grant();
    let mut b = block(&server, "LOCK.MACQUIRE 2 x y B 90000 WAIT 50000");
    let script = "#!lua flags=allow-oom\nreturn redis.call('LOCK.RELEASE', KEYS[1], 'A')";
    assert_eq!(c.call(["EVAL", script, "1", "x"]), 0);
    assert_eq!(b.receive().grants().len(), 2);
}
