//! Rule 6: a cancellation leaks nothing and blocks nothing.

use crate::support::*;

fn cancellable(key: &str) -> Acquire {
    Acquire {
        cancellable: Some(true),
        ..wait_for_lock(key)
    }
}

fn cancel(client: &Client, waiting: Pending) -> Reply {
    client.call(Order::Cancel { order: waiting.id }).ok();
    waiting.reply()
}

#[test]
fn a_cancelled_wait_leaves_the_queue_and_the_client_works_on() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    let waiting = client.send(cancellable("k"));
    c.wait_for_waiters("k", 1);
    cancel(&client, waiting).fails(Cancelled);
    c.wait_for_waiters("k", 0);
    vacate(&mut c, "k");
    assert_eq!(held(&mut c, "k"), []);
    let token = client.hold(wait_for_lock("k")).tokens[0];
    assert_eq!(held(&mut c, "k"), [(token, 1)]);
}

#[test]
fn a_grant_that_crossed_with_the_cancellation_is_given_back() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    occupy(&mut c, "k");
    proxy.lose_reply_to("LOCK.ACQUIRE", Loss::Silent);
    let waiting = client.send(cancellable("k"));
    c.wait_for_waiters("k", 1);
    vacate(&mut c, "k");
    // On a slow machine, the client may have found the grant by itself first.
    if cancel(&client, waiting).error.is_none() {
        client.release("k").ok();
    }
    wait_until("the grant is given back", || c.call("EXISTS k") == 0);
}

#[test]
fn cancellations_at_any_moment_leave_no_grant_and_no_waiter() {
    let (_server, mut c, client) = start();
    for round in 0..60 {
        let waiting = client.send(cancellable("k"));
        std::thread::sleep(std::time::Duration::from_micros(round * 25));
        let reply = cancel(&client, waiting);
        match reply.error {
            None => drop(client.release("k").ok()),
            Some(_) => drop(reply.fails(Cancelled)),
        }
    }
    wait_until("nothing is left", || {
        c.call("DBSIZE") == 0 && c.info_int("lock_waiters") == 0
    });
}

#[test]
fn a_wait_that_is_cancelled_in_the_clients_own_queue_holds_nobody_up() {
    let (_server, mut c, client) = start();
    occupy(&mut c, "k");
    let reader = |grant: usize| Acquire {
        grant: grant.to_string(),
        shared: Some(true),
        ..wait_for_lock("k")
    };
    let mut readers = Vec::from_iter((0..8).map(|grant| client.send(reader(grant))));
    c.wait_for_waiters("k", 8);
    let waiting = client.send(cancellable("k"));
    readers.extend((8..20).map(|grant| client.send(reader(grant))));
    cancel(&client, waiting).fails(Cancelled);
    vacate(&mut c, "k");
    readers
        .into_iter()
        .for_each(|reader| drop(reader.reply().ok()));
    assert_eq!(c.lock_info("k").holder_count, 20);
}
