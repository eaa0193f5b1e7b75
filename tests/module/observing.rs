//! LOCK.OBSERVE.

use serial_test::serial;

use crate::support::*;

const WATCH: &str = "LOCK.OBSERVE k WAIT 50000";

/// The token and the owner; or 0 and nothing, which must come with no time left.
#[track_caller]
fn leader(reply: Reply) -> (i64, String) {
    match reply.items() {
        [Reply::Int(0), Reply::Nil, Reply::Int(0)] => NOBODY,
        [token, owner, ttl] if ttl.int() > 0 => (token.int(), owner.text()),
        _ => panic!("{reply:?}"),
    }
}

const NOBODY: (i64, String) = (0, String::new());

fn acquire(c: &mut Connection, owner: &str, options: &str) -> (i64, String) {
    let grant = c
        .call(format!("LOCK.ACQUIRE k {owner} 90000 {options}"))
        .grant();
    (grant.token, owner.into())
}

#[test]
fn it_names_the_oldest_live_holder() {
    let (_server, mut c) = start();
    assert_eq!(leader(c.call("LOCK.OBSERVE k")), NOBODY);
    let (a, b) = (
        acquire(&mut c, "A", "SHARED"),
        acquire(&mut c, "B", "SHARED"),
    );
    assert_eq!(leader(c.call("LOCK.OBSERVE k WAIT 0")), a);
    assert_fresh(c.call("LOCK.OBSERVE k").items()[2].int(), 90000);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(leader(c.call("LOCK.OBSERVE k")), b);
}

#[test]
fn it_blocks_only_while_the_token_is_the_one_seen_and_at_the_timeout_says_what_there_is() {
    let (_server, mut c) = start();
    assert_eq!(leader(c.call("LOCK.OBSERVE k WAIT 900000 SEEN 7")), NOBODY);
    let a = acquire(&mut c, "A", "");
    assert_eq!(leader(c.call("lock.observe k seen 0 wait 900000")), a);
    let asked_at = now_ms(&mut c);
    assert_eq!(
        leader(c.call(format!("LOCK.OBSERVE k WAIT 50 SEEN {}", a.0))),
        a
    );
    assert!(now_ms(&mut c) >= asked_at + 49);
    assert_eq!(c.info_int("lock_tracked_keys"), 0);
}

/// The wait is longer than a test's patience, so only a wake can end it.
fn observer(server: &Server) -> Connection {
    block(server, "LOCK.OBSERVE k WAIT 900000")
}

#[test]
fn it_wakes_for_every_way_in_which_a_holder_goes() {
    for cause in [
        "LOCK.RELEASE k A",
        "LOCK.RELEASE k A AFTER 900000",
        "LOCK.BREAK k ALL",
        "DEL k",
        "FLUSHALL",
        "PEXPIRE k 10",
        "RENAME k j",
        "SWAPDB 0 1",
        "CLIENT KILL ID #",
    ] {
        let (server, mut c) = start();
        let mut a = hold(&server, "LOCK.ACQUIRE k A 900000 EPHEMERAL 10");
        let mut observer = observer(&server);
        assert_eq!(
            c.call(cause.replace('#', &a.id().to_string())).error_code(),
            None
        );
        assert_eq!(leader(observer.receive()), NOBODY, "{cause}");
    }
}

#[test]
fn it_wakes_for_a_lapse_even_while_the_server_may_not_write() {
    for obstacle in [
        "PING",
        "CONFIG SET min-replicas-to-write 1",
        "CLIENT PAUSE 900000 WRITE",
    ] {
        let (_server, mut c) = start();
        let replies = c.transaction(["LOCK.ACQUIRE k A 100", obstacle]);
        let token = replies.items()[0].grant().token;
        assert_eq!(
            leader(c.call(format!("LOCK.OBSERVE k WAIT 900000 SEEN {token}"))),
            NOBODY
        );
    }
}

#[test]
fn it_wakes_for_every_way_in_which_a_holder_comes() {
    for cause in [
        "LOCK.ACQUIRE k A 90000",
        "LOCK.MACQUIRE 2 i k A 90000",
        "RENAME j k",
    ] {
        let (server, mut c) = start();
        c.call("LOCK.ACQUIRE j A 90000").grant();
        let mut observer = observer(&server);
        assert_eq!(c.call(cause).error_code(), None);
        assert_eq!(leader(observer.receive()).1, "A", "{cause}");
    }
}

#[test]
fn it_sleeps_through_what_leaves_the_oldest_holder_in_place_and_holds_nobody_up() {
    let (server, mut c) = start();
    acquire(&mut c, "A", "");
    let mut observer = observer(&server);
    assert_lock(&mut c, "k", &["A"], &[]);
    assert_eq!(
        ["lock_observers", "lock_waiters"].map(|f| c.info_int(f)),
        [1, 0]
    );
    c.pipeline([
        "LOCK.RENEW k A 200000",
        "LOCK.ACQUIRE k A 90000",
        "LOCK.DOWNGRADE k A",
    ]);
    let b = acquire(&mut c, "B", "SHARED");
    let_pass(&mut c, A_FEW_TICKS_MS);
    assert!(!observer.has_input());
    assert_eq!(c.call("LOCK.RELEASE k A HOLDS 0"), 0);
    assert_eq!(leader(observer.receive()), b);
}

#[test]
fn a_hand_off_is_one_change() {
    for cause in ["LOCK.RELEASE k A", "DEL k", "PEXPIRE k 10"] {
        let (server, mut c) = start();
        acquire(&mut c, "A", "");
        let mut observer = observer(&server);
        let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
        c.call(cause).int();
        assert_eq!(
            leader(observer.receive()),
            (b.receive().grant().token, "B".into())
        );
    }
}

#[test]
fn it_does_not_block_in_a_transaction_or_a_script() {
    let (_server, mut c) = start();
    let a = acquire(&mut c, "A", "");
    let replies = c.transaction(["LOCK.OBSERVE k WAIT 900000"]);
    assert_eq!(leader(replies.items()[0].clone()), a);
    let script = "return redis.call('LOCK.OBSERVE', KEYS[1], 'WAIT', 900000)";
    assert_eq!(leader(c.call(["EVAL_RO", script, "1", "k"])), a);
}

#[test]
fn it_ends_like_a_wait_when_the_key_changes_type_or_the_server_its_role() {
    let (primary, mut c) = start();
    let replica = primary.start_replica();
    replica.connect().call(WATCH).expect_error("READONLY");
    let mut observer = block(&primary, WATCH);
    c.ok("SET k v");
    observer.receive().expect_error("WRONGTYPE");
    assert_eq!(c.call("DEL k"), 1);

    let mut observer = block(&primary, WATCH);
    c.ok("FAILOVER");
    let sent_away = observer.receive();
    assert!(
        matches!(sent_away.error_code(), Some("UNBLOCKED" | "TRYAGAIN")),
        "{sent_away:?}"
    );
}

#[test]
fn an_observer_that_disconnects_leaves_nothing() {
    let (server, mut c) = start();
    close(&server, observer(&server));
    assert_eq!(
        ["lock_observers", "lock_tracked_keys"].map(|f| c.info_int(f)),
        [0, 0]
    );
}

#[test]
#[serial(busy)]
fn more_observers_than_one_turn_can_wake_are_all_told() {
    let (server, mut c) = start();
    let mut observers = Vec::from_iter((0..300).map(|_| server.connect()));
    observers
        .iter_mut()
        .for_each(|it| it.send("LOCK.OBSERVE k WAIT 900000"));
    wait_until("they all observe", || c.info_int("lock_observers") == 300);
    let a = acquire(&mut c, "A", "");
    observers
        .iter_mut()
        .for_each(|it| assert_eq!(leader(it.receive()), a));
}
