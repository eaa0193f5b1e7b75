//! Following the primary behind one address: a proxy, a DNS name or a Kubernetes service.

use crate::support::*;

/// Makes the replica the primary. Connections that are open stay with the old one.
fn hand_over(old: &Server, new: &Server, address: &Proxy) {
    address.forward_to(new.port());
    old.connect().ok("FAILOVER");
    wait_until("the replica is promoted", || {
        new.connect().call("ROLE").items()[0] == "master"
    });
}

/// The old primary still takes itself for one, and says `NOQUORUM` on the connections that it has.
#[test]
fn a_holder_and_a_waiter_leave_a_deposed_primary() {
    let (old, link, new) = start_pair();
    let address = Proxy::start(old.port());
    let client = Client::of(address.url());
    client.hold(lock("k"));
    let waiting = queue(&client, &mut old.connect(), wait_for_lock("busy"));
    link.cut();
    let mut c = new.connect();
    c.ok("REPLICAOF NO ONE");
    address.forward_to(new.port());
    client.renew("k", LONG).ok();
    client.release("k").ok();
    assert!(held(&mut c, "k").is_empty());
    vacate(&mut c, "busy");
    assert_eq!(waiting.reply().ok().tokens, held(&mut c, "busy"));
}

#[test]
fn renewals_a_wait_and_every_idle_connection_leave_a_demoted_node() {
    let (old, mut c, address, client) = start_with_proxy();
    let new = old.start_replica();
    let at_once = ["a", "b", "c", "d"].map(|key| (key, queue(&client, &mut c, wait_for_lock(key))));
    for (key, waiting) in at_once {
        vacate(&mut c, key);
        waiting.reply().ok();
    }
    let waiting = queue(&client, &mut c, wait_for_lock("k"));
    client.hold(lock_for("kept", 2 * SHORT_LEASE));

    hand_over(&old, &new, &address);
    let mut c = new.connect();
    client.await_renewal("kept");
    assert!(client.status("kept").until_us <= latest_end(&mut c, "kept"));
    c.wait_for_waiters("k", 1);
    vacate(&mut c, "k");
    waiting.reply().ok();
    for key in ["a", "b", "c", "d", "k", "kept"] {
        client.release(key).ok();
    }
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_server_that_refuses_for_the_moment_is_asked_again() {
    let (_server, mut c, client) = start_with("min-replicas-to-write 1");
    let asking = client.send(lock("k"));
    client.await_resend("k", "NOREPLICAS");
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
