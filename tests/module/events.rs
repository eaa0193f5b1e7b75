//! Keyspace events.

use crate::support::*;

fn subscribed() -> (Server, Connection, Connection) {
    let (server, c) = start_with("notify-keyspace-events Kdgx");
    let mut subscriber = server.connect();
    subscriber.call("SUBSCRIBE __keyspace@0__:k").items();
    (server, c, subscriber)
}

/// The events on k since the last call.
fn events(c: &mut Connection, subscriber: &mut Connection) -> Vec<String> {
    assert_eq!(c.call("PUBLISH __keyspace@0__:k end"), 1);
    let messages = std::iter::repeat_with(|| subscriber.receive().items()[2].text());
    messages.take_while(|event| event != "end").collect()
}

#[test]
fn a_subscriber_sees_each_change_of_holder_and_nothing_else() {
    let (_server, mut c, mut subscriber) = subscribed();
    for (command, expected) in [
        ("LOCK.ACQUIRE k A 90000", "lock.acquire"),
        ("LOCK.ACQUIRE k A 90000", ""),
        ("LOCK.ACQUIRE k B 90000", ""),
        ("LOCK.RENEW k A 200000", ""),
        ("LOCK.RELEASE k A", ""),
        ("LOCK.DOWNGRADE k A", "lock.downgrade"),
        ("LOCK.MACQUIRE 2 j k B 90000 SHARED", "lock.acquire"),
        ("LOCK.BREAK k ALL", "lock.break"),
        ("LOCK.ACQUIRE k A 90000", "lock.acquire"),
        ("LOCK.RELEASE k A", "lock.release"),
    ] {
        c.call(command);
        assert_eq!(
            events(&mut c, &mut subscriber).join(" "),
            expected,
            "{command}"
        );
    }
}

#[test]
fn a_hand_off_shows_the_old_holder_leaving_before_the_new_one_enters() {
    let (server, mut c, mut subscriber) = subscribed();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 30 WAIT 50000");
    let mut last = block(&server, "LOCK.ACQUIRE k C 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
    last.receive().grant();
    let seen = events(&mut c, &mut subscriber)
        .join(" ")
        .replace("expired", "lock.lapse");
    assert_eq!(
        seen,
        "lock.acquire lock.release lock.acquire lock.lapse lock.acquire"
    );
}

#[test]
fn a_readers_lapse_is_announced_although_nobody_touches_the_key() {
    let (_server, mut c, mut subscriber) = subscribed();
    c.call("LOCK.ACQUIRE k R1 900000 SHARED").grant();
    c.call("LOCK.ACQUIRE k R2 20 SHARED").grant();
    let seen = [(); 3].map(|()| subscriber.receive().items()[2].text());
    assert_eq!(seen, ["lock.acquire", "lock.acquire", "lock.lapse"]);
}

#[test]
fn a_lone_holders_end_is_announced_once() {
    let (server, mut c, mut subscriber) = subscribed();
    for acquire in ["LOCK.ACQUIRE k A 20", "LOCK.ACQUIRE k A 900000 EPHEMERAL 0"] {
        drop(hold(&server, acquire));
        wait_until("the key is gone", || c.call("DBSIZE") == 0);
        let seen = events(&mut c, &mut subscriber)
            .join(" ")
            .replace("expired", "lock.lapse");
        assert_eq!(seen, "lock.acquire lock.lapse", "{acquire}");
    }
}
