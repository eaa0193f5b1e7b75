//! The queue: who blocks, who is next, and what ends a wait.

use std::time::Instant;

use crate::support::*;

#[test]
fn waiters_are_served_in_order_of_arrival_and_by_the_release_itself() {
    let (server, mut c) = start();
    let owners = ["A", "Z", "B", "Y", "C"];
    let mut last = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    let wait = |owner| block(&server, format!("LOCK.ACQUIRE k {owner} 90000 WAIT 50000"));
    let waiters: Vec<_> = owners[1..].iter().map(wait).collect();
    for (n, mut waiter) in waiters.into_iter().enumerate() {
        let release = format!("LOCK.RELEASE k {}", owners[n]);
        let replies = c.pipeline([&release, "LOCK.ACQUIRE k newcomer 90000", "LOCK.INFO k"]);
        assert_eq!(replies[..2], [Reply::Int(0), Reply::Nil]);
        assert_eq!(replies[2].lock_info().owners(), [owners[n + 1]]);
        assert_eq!(replies[2].lock_info().queue(), owners[n + 2..]);
        let token = waiter.receive().grant().token;
        assert!(token > last);
        last = token;
    }
}

#[test]
fn a_wait_for_a_free_lock_is_granted_at_once() {
    let (_server, mut c) = start();
    let grant = c
        .call(format!("LOCK.ACQUIRE k A 90000 WAIT {MAX_MS}"))
        .grant();
    assert_eq!(grant.waited_ms, 0);
}

#[test]
fn nothing_blocks_without_a_wait_or_in_a_transaction_or_a_script() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_busy(c.call("LOCK.ACQUIRE k B 90000 WAIT 0"));
    for busy in ["LOCK.ACQUIRE k B 90000", "LOCK.MACQUIRE 2 j k B 90000"] {
        let busy = format!("{busy} WAIT {MAX_MS}");
        assert_eq!(c.transaction([&busy]).items(), [Reply::Nil]);
        let script = format!("return redis.call('{}')", busy.replace(' ', "', '"));
        assert_busy(c.call(["EVAL", &script, "0"]));
    }
    assert_lock(&mut c, "k", &["A"], &[]);
    c.call("LOCK.RELEASE k B").expect_error("NOTHELD");
}

#[test]
fn a_wait_ends_with_nil_and_not_before_its_time() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    for wait in [1, 2, 7, 120] {
        let sent = Instant::now();
        assert_busy(c.call(format!("LOCK.ACQUIRE k B 90000 WAIT {wait}")));
        assert!(sent.elapsed().as_millis() >= wait, "{:?}", sent.elapsed());
    }
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_free(&mut c, "k");
}

#[test]
fn a_short_wait_behind_a_long_one_keeps_its_own_timeout() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let _b = block(&server, format!("LOCK.ACQUIRE k B 90000 WAIT {MAX_MS}"));
    assert_busy(c.call("LOCK.ACQUIRE k C 90000 WAIT 20"));
    assert_lock(&mut c, "k", &["A"], &["B"]);
}

#[test]
fn a_lapse_wakes_the_waiter_when_nothing_else_happens() {
    let (_server, mut c) = start();
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    c.send_all(["LOCK.ACQUIRE k A 200", "LOCK.ACQUIRE k B 90000 WAIT 50000"]);
    let a = c.receive().grant();
    let b = granted_not_before(&mut c, a.token / 1000 + 200);
    assert!(b.waited_ms < 30000);
}

#[test]
fn one_lapse_after_another_drains_the_queue() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut waiters = ["B", "C", "D"]
        .map(|owner| block(&server, format!("LOCK.ACQUIRE k {owner} 30 WAIT 50000")));
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let mut lease_end_ms = 0;
    for waiter in &mut waiters {
        lease_end_ms = granted_not_before(waiter, lease_end_ms).token / 1000 + 30;
    }
}

#[test]
fn a_renewal_postpones_the_hand_off() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 1500").grant();
    let _b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RENEW k A 90000"), 90000);
    let_pass(&mut c, 1500);
    assert_lock(&mut c, "k", &["A"], &["B"]);
}

#[test]
fn a_lease_starts_at_the_grant_and_waited_ms_never_overstates_it() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let sent = now_ms(&mut c);
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    let_pass(&mut c, 100);
    let released = now_ms(&mut c);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    let (grant, deadline) = (b.receive().grant(), deadline(&mut c, "k"));
    assert!(deadline >= released + 90000);
    assert!(grant.waited_ms >= 99, "{grant:?}");
    assert!(sent + grant.waited_ms + grant.ttl_ms - 1 <= deadline);
}

#[test]
fn a_holder_reenters_past_the_queue_and_only_its_last_release_hands_over() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.ACQUIRE k A 90000 WAIT 50000").grant().holds, 2);
    assert_eq!(c.call("LOCK.RELEASE k A"), 1);
    assert_lock(&mut c, "k", &["A"], &["B"]);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
}

#[test]
fn a_release_in_a_transaction_or_script_cannot_take_the_lock_back() {
    let (server, mut c) = start();
    c.call("LOCK.MACQUIRE 2 j k A 90000").grants();
    let waiters =
        ["j", "k"].map(|key| block(&server, format!("LOCK.ACQUIRE {key} B 90000 WAIT 50000")));
    let replies = c.transaction(["LOCK.RELEASE j A", "LOCK.ACQUIRE j A 90000"]);
    assert_eq!(replies.items(), [Reply::Int(0), Reply::Nil]);
    let script = "redis.call('LOCK.RELEASE', KEYS[1], 'A')
                  return redis.call('LOCK.ACQUIRE', KEYS[1], 'A', 90000)";
    assert_busy(c.call(["EVAL", script, "1", "k"]));
    for mut waiter in waiters {
        waiter.receive().grant();
    }
}

#[test]
fn commands_sent_behind_a_wait_run_after_it() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    b.send("LOCK.RELEASE k B");
    assert_lock(&mut c, "k", &["A"], &["B"]);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
    assert_eq!(b.receive(), 0);
    assert_free(&mut c, "k");
}

#[test]
fn client_kill_ends_a_wait_and_client_unblock_does_not() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    assert_eq!(c.call(format!("CLIENT UNBLOCK {}", b.id())), 0);
    assert_lock(&mut c, "k", &["A"], &["B"]);
    assert_eq!(c.call(kill(&mut b)), 1);
    c.wait_for_waiters("k", 0);
    assert_eq!(c.info_int("blocked_clients"), 0);
}

#[test]
fn the_servers_idle_timeout_spares_a_waiter_and_frees_an_ephemeral_holder() {
    let (server, mut c) = start();
    let _a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.ok("CONFIG SET timeout 1");
    b.receive().grant();
}

#[test]
fn a_server_with_waiters_shuts_down_cleanly() {
    let (mut server, _) = start();
    let _a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    server.shut_down();
    assert!(b.try_receive().is_err());
    assert_mentions(&server.log(), "ready to exit");
}
