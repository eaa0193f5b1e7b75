//! Rule 9, behind one address: a proxy, a DNS name or a Kubernetes service.

use crate::support::*;

/// Makes the replica the primary. Connections that are open stay with the old one.
fn hand_over(old: &Server, new: &Server, address: &Proxy) {
    address.forward_to(new.port());
    old.connect().ok("FAILOVER");
    wait_until("the replica is promoted", || {
        new.connect().call("ROLE").items()[0] == "master"
    });
}

#[test]
fn renewals_leave_a_demoted_node() {
    let (old, _, address, client) = start_with_proxy();
    let new = old.start_replica();
    let token = client
        .hold(Acquire {
            lease_ms: Some(2 * SHORT_LEASE),
            ..lock("k")
        })
        .tokens[0];
    hand_over(&old, &new, &address);
    let_pass(SHORT_LEASE);
    assert_stays_held(&client, &mut new.connect(), "k", token);
}

#[test]
fn a_wait_and_every_idle_connection_leave_a_demoted_node() {
    let (old, mut c, address, client) = start_with_proxy();
    let new = old.start_replica();
    let at_once = ["a", "b", "c", "d"].map(|key| {
        occupy(&mut c, key);
        let waiting = client.send(wait_for_lock(key));
        c.wait_for_waiters(key, 1);
        (key, waiting)
    });
    for (key, waiting) in at_once {
        vacate(&mut c, key);
        waiting.reply().ok();
    }
    occupy(&mut c, "k");
    let waiting = client.send(wait_for_lock("k"));
    c.wait_for_waiters("k", 1);

    hand_over(&old, &new, &address);
    let mut c = new.connect();
    c.wait_for_waiters("k", 1);
    vacate(&mut c, "k");
    waiting.reply().ok();
    for key in ["a", "b", "c", "d", "k"] {
        client.release(key).ok();
    }
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_server_that_refuses_for_the_moment_is_asked_again() {
    let (_server, mut c, client) = start_with("min-replicas-to-write 1");
    let asking = client.send(lock("k"));
    wait_until("it has resent", || {
        client.resends().contains(&"NOREPLICAS".into())
    });
    c.ok("CONFIG SET min-replicas-to-write 0");
    asking.reply().ok();
}

#[test]
fn a_server_that_is_loading_is_asked_again() {
    let (server, mut c, client) = start_with(
        "loading-process-events-interval-bytes 1024\nkey-load-delay 1000\nrdbcompression no",
    );
    client.hold(lock("k"));
    c.ok("DEBUG POPULATE 2000 filler 1000");
    let mut observer = server.connect();
    c.send("DEBUG RELOAD");
    wait_until("it is loading", || {
        c.has_input() || observer.info_int("loading") == 1
    });
    client.release("k").ok();
    assert_eq!(c.receive(), "OK");
    assert_eq!(c.call("EXISTS k"), 0);
}
