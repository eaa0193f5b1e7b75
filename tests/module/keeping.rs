//! `KEEP`: a place that holds later arrivals back between two waits.

use crate::support::*;

/// Runs a scenario until it fits in the second that a place can be reserved for, which a busy machine
/// may not allow at the first try. It is given a server on which W has just timed out behind a reader.
fn within_the_second(scenario: impl Fn(&Server, &mut Connection, Connection) -> bool) {
    for _ in 0..20 {
        let (server, mut admin) = start();
        admin.call("LOCK.ACQUIRE k R 90000 SHARED").grant();
        let (began, mut writer) = (now_ms(&mut admin), server.connect());
        assert_busy(writer.call("LOCK.ACQUIRE k W 90000 WAIT 1 KEEP 1000"));
        let is_right = scenario(&server, &mut admin, writer);
        if now_ms(&mut admin) - began < 1000 {
            return assert!(is_right);
        }
    }
    panic!("no try took less than a second");
}

#[test]
fn the_place_holds_others_back_is_not_granted_and_is_resumed() {
    within_the_second(|_, c, mut writer| {
        let later = c.call("LOCK.ACQUIRE k later 90000 SHARED");
        assert_eq!(c.call("LOCK.RELEASE k R"), 0);
        let info = c.lock_info("k");
        let resumed = writer.call("LOCK.ACQUIRE k W 90000");
        later == Reply::Nil
            && info.holders.is_empty()
            && info.waiters.len() == 1
            && resumed != Reply::Nil
    });
}

#[test]
fn a_release_or_a_different_request_ends_it() {
    for ending in ["LOCK.RELEASE k W", "LOCK.ACQUIRE k W 90000 SHARED"] {
        within_the_second(|_, c, _writer| {
            c.call(ending);
            c.call("LOCK.ACQUIRE k later 90000 SHARED") != Reply::Nil
        });
    }
}

#[test]
fn a_disconnect_ends_it() {
    within_the_second(|server, c, writer| {
        close(server, writer);
        c.call("LOCK.ACQUIRE k later 90000 SHARED WAIT 50000") != Reply::Nil
    });
}

#[test]
fn it_ends_by_itself_on_every_key_and_tries_do_not_prolong_it() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE x A 90000").grant();
    let began = now_ms(&mut c);
    assert_busy(c.call("LOCK.MACQUIRE 2 x y W 90000 WAIT 1 KEEP 300"));
    let mut later = server.connect();
    later.send("LOCK.ACQUIRE y later 90000 WAIT 50000");
    wait_until("the later arrival is served", || {
        assert_busy(c.call("LOCK.MACQUIRE 2 x y W 90000 WAIT 0 KEEP 1000"));
        later.has_input()
    });
    granted_not_before(&mut later, began + 300);
}
