//! Corners that the seeded runs cannot reach, each set up by hand on the fake host.

use holdfast_core::{Answer, ClientId, Millis, Notice};

use crate::scripted::Server;

#[test]
fn a_held_key_that_expires_during_a_hand_off_is_not_granted_afresh() {
    let mut server = Server::new();
    server.acquire(1, b"h", "A 9000");
    server.acquire(2, b"b", "B 20");
    server.acquire(1, b"hb", "A 9000 WAIT 9000");
    server.host.expires_once_opened = Some(b'h');
    server.tick_after(20);
    let [(_, Ok(Answer::Granted(grants)))] = &server.host.woken[..] else {
        panic!("{:?}", server.host.woken)
    };
    assert_eq!(
        grants[0].holds, 2,
        "it re-entered the grant that was checked"
    );
}

#[test]
fn overdue_rechecks_of_many_keys_neither_delay_a_lapse_nor_run_without_rest() {
    let mut server = Server::new();
    let many: Vec<u8> = (1..=255).collect();
    server.acquire(1, &many, "A 9000");
    server.acquire(2, &many, "B 9000 WAIT 9000");
    server.acquire(3, &[0], "C 150");
    server.acquire(4, &[0], "D 9000 WAIT 9000");
    server.tick_after(150);
    assert!(matches!(server.host.woken[..], [(ClientId(4), Ok(_))]));
    assert!(server.engine.next_alarm() > Some(server.host.monotonic + Millis(2)));
}

#[test]
fn an_ephemeral_grant_ends_with_its_connection_while_its_slot_is_being_imported() {
    let mut server = Server::new();
    server.acquire(1, b"k", "A 9000 EPHEMERAL 0");
    server.host.moved.insert(b'k');
    server.notice(Notice::ConnectionClosed(ClientId(1)));
    server.tick_after(0);
    server.host.moved.clear();
    server.tick_after(101);
    assert!(server.host.keyspace.borrow().locks.is_empty());
}

#[test]
fn a_renamed_lock_that_no_command_names_is_journalled_at_its_new_key() {
    let mut server = Server::new();
    server.acquire(1, b"k", "A 9000");
    server.host.keyspace.borrow_mut().rename(b'k', b'n');
    let unlinked = server.host.keyspace.borrow_mut().notices.remove(0);
    server.notice(unlinked);
    server.tick_after(0);
    server.host.keyspace.take();
    server.host.lead(&mut server.engine);
    assert!(server.host.keyspace.borrow().locks.keys().eq(b"n"));
}
