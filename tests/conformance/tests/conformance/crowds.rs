//! Many grants and many waiters in one process.

use holdfast_testkit::Holder;

use crate::support::*;

const CROWD: usize = 1000;

/// Long enough for a process that has just started a thread for each of a crowd.
const LEASE: i64 = 2 * SHORT_LEASE;

/// The first renewal may come before the crowd has gathered, so this waits for two.
fn assert_is_renewed(client: &Client) {
    client.await_renewal("kept");
    client.await_renewal("kept");
}

#[test]
fn waiters_for_one_key_starve_no_renewal_and_all_get_in() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    client.hold(lock_for("kept", LEASE));
    let wait = |grant| (grant, client.send(named(grant, wait_for_lock("k"))));
    let mut waits = Vec::from_iter((0..CROWD).map(wait));
    assert_is_renewed(&client);
    assert!(c.info_int("connected_clients") < 300);

    // A short wait ends on time, however many are ahead of it.
    client.call(wait_at_most("k", 200)).fails(Busy);
    vacate(&mut c, "k");
    while !waits.is_empty() {
        let is_granted = |(_, it): &(_, Pending)| it.reply_so_far().map(Reply::ok).is_some();
        let at = wait_for("one is granted", || waits.iter().position(is_granted));
        client.release(&waits.remove(at).0.to_string()).ok();
    }
}

#[test]
fn waiters_for_many_keys_starve_neither_a_renewal_nor_each_other() {
    let (_server, mut c, client) = start();
    let keys = Vec::from_iter((0..CROWD).map(|key| key.to_string()));
    keys.iter().for_each(|key| occupy(&mut c, key));
    client.hold(lock_for("kept", LEASE));
    let mut waits = Vec::from_iter(
        keys.iter()
            .map(|key| (key, client.send(wait_for_lock(key)))),
    );
    assert_is_renewed(&client);

    let (last_key, last) = waits.pop().unwrap();
    let freed_at = now();
    vacate(&mut c, last_key);
    assert!(last.reply().ok().at_us < freed_at + 10_000 * MS);
    waits.iter().for_each(|(key, _)| vacate(&mut c, key));
    waits.into_iter().for_each(|(_, it)| drop(it.reply().ok()));
}

#[test]
fn a_waiter_that_is_cancelled_holds_up_none_of_the_readers_around_it() {
    let (_server, mut c, client) = start();
    let reader = |grant: usize| {
        but(named(grant, wait_for_lock("k")), |it| {
            it.shared = Some(true)
        })
    };
    let mut readers = vec![queue(&client, &mut c, reader(0))];
    readers.extend((1..10).map(|grant| client.send(reader(grant))));
    let writer = client.send(cancellable("k"));
    readers.extend((10..20).map(|grant| client.send(reader(grant))));
    let_pass(200);
    client.cancel(writer).fails(Cancelled);
    vacate(&mut c, "k");
    readers.into_iter().for_each(|it| drop(it.reply().ok()));
    assert_eq!(c.lock_info("k").holder_count, 20);
}

#[test]
fn many_grants_are_renewed_without_a_connection_for_each() {
    let (_server, mut c, client) = start();
    let keys = Vec::from_iter((0..200).map(|key| key.to_string()));
    for key in &keys {
        client.hold(lock_for(key, LEASE));
    }
    let is_renewed = |it: &Holder| it.age_ms + it.ttl_ms > LEASE + 100;
    for key in &keys {
        wait_until("it is renewed", || is_renewed(&c.lock_info(key).holders[0]));
    }
    assert!(c.info_int("connected_clients") < 100);
}
