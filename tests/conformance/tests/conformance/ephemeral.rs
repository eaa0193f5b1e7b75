//! Grants that end with their connection.

use crate::support::*;

fn ephemeral(key: &str, linger_ms: i64) -> Acquire {
    but(lock(key), |it| it.linger_ms = Some(linger_ms))
}

#[test]
fn the_holder_counts_on_no_more_than_the_linger_and_its_death_frees_the_lock() {
    let (_server, mut c, client) = start();
    let grant = client.hold(ephemeral("k", SHORT_LEASE));
    assert!(grant.until_us <= grant.at_us + SHORT_LEASE * MS);
    client.await_renewal("k");
    let status = client.status("k");
    assert!(status.until_us <= status.at_us + SHORT_LEASE * MS);
    assert_eq!(held(&mut c, "k"), grant.tokens);
    drop(client);
    wait_until("the lock is free", || c.call("EXISTS k") == 0);
}

/// The server sees the old connection close only after the client has gone on with a new one.
#[test]
fn a_grant_is_bound_to_a_new_connection_when_its_own_goes_silent() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    let token = client.hold(ephemeral("k", 2 * SHORT_LEASE)).tokens[0];
    let old = c.lock_info("k").holders[0].client_id.unwrap();
    proxy.silence_connections();
    wait_until("it is bound anew", || {
        c.lock_info("k").holders[0].client_id != Some(old)
    });
    assert_eq!(c.call(format!("CLIENT KILL ID {old}")), 1);
    let holder = &c.lock_info("k").holders[0];
    assert!(holder.ephemeral && holder.ttl_ms > LONG / 2);
    assert_eq!(holder.token, token);
    client.release("k").ok();
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn other_work_and_its_faults_leave_the_grants_connection_alone() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    let token = client.hold(ephemeral("k", 0)).tokens[0];
    for _ in 0..3 {
        proxy.lose_reply_to("unrelated", Loss::Closed);
        client.hold(lock("unrelated"));
        client.release("unrelated").ok();
    }
    assert_eq!(held(&mut c, "k"), [token]);
}

/// Such a server refuses the re-entry that binds a grant, but not a plain renewal.
#[test]
fn a_grant_is_renewed_while_the_servers_memory_is_full() {
    let (_server, mut c, client) = start();
    let token = client.hold(ephemeral("k", SHORT_LEASE)).tokens[0];
    c.ok("CONFIG SET maxmemory 1");
    client.await_renewal("k");
    client.await_renewal("k");
    let holder = &c.lock_info("k").holders[0];
    assert!(holder.ephemeral && holder.token == token);
    client.release("k").ok();
}

/// With no linger, to close a connection that a key is bound to ends the grant at once.
#[test]
fn a_grant_with_no_linger_outlasts_a_time_without_a_majority() {
    let (primary, link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let keys = (0..10).map(|key| key.to_string());
    client.hold(but(lock_all("g", keys), |it| it.linger_ms = Some(0)));
    link.stall();
    let renewal = client.send(Order::Renew {
        grant: "g",
        lease_ms: LONG,
    });
    wait_until("several copies are refused", || {
        c.info_int("lock_noquorum_errors") > 5
    });
    link.heal();
    renewal.reply().ok();
    // By now the client may close the earlier connections.
    for _ in 0..2 {
        client.renew("g", LONG).ok();
    }
    assert_eq!(c.call("DBSIZE"), 10);
    client.release("g").ok();
}
