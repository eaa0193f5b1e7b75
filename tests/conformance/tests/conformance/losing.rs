//! A holder never believes for longer than the server holds.

use holdfast_testkit::Direction;

use crate::support::*;

#[test]
fn time_that_a_reply_spends_on_its_way_is_not_counted_as_lease() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    let waiting = queue(&client, &mut c, unwatched(wait_for_lock("k")));
    let_pass(300);
    proxy.stall_only(vec![("127.0.0.1".parse().unwrap(), Direction::Reply)]);
    let freed_at = now();
    vacate(&mut c, "k");
    let_pass(300);
    proxy.heal();
    let grant = waiting.reply().ok();
    assert!(grant.until_us <= latest_end(&mut c, "k"));
    assert!(grant.until_us >= freed_at + LONG / 2 * MS);
}

#[test]
fn time_in_the_queue_does_not_use_up_the_lease() {
    let (_server, mut c, client) = start();
    let waiting = queue(&client, &mut c, short(wait_for_lock("k")));
    let_pass(SHORT_LEASE);
    vacate(&mut c, "k");
    let grant = waiting.reply().ok();
    client.await_renewal("k");
    assert_eq!(held(&mut c, "k"), grant.tokens);
}

#[test]
fn a_holder_that_is_cut_off_is_told_before_the_lease_ends_and_for_good() {
    const LEASE: i64 = 2 * SHORT_LEASE;
    let (_server, mut c, proxy, client) = start_with_proxy();
    let grant = client.hold(lock_for("k", LEASE));
    proxy.stall();
    let told_at = client.await_loss("k").at_us;
    let believed_until = client.status("k").until_us;
    assert!(told_at <= believed_until.max(grant.until_us));
    assert!(told_at >= grant.at_us + LEASE / 2 * MS);

    // The grant comes back to life behind the client's back.
    let owner = grant.owner.unwrap();
    c.call(format!("LOCK.ACQUIRE k {owner} {LONG} HOLDS 1"))
        .grant();
    proxy.heal();
    client.renew("k", LONG).fails(Lost);
    assert!(client.status("k").lost);
}

#[test]
fn a_holder_that_was_paused_past_its_lease_knows_it_at_once() {
    let (server, mut c, client) = start();
    client.hold(short(lock("k")));
    client.stop_during(|| {
        wait_until("the lease has run out", || c.call("EXISTS k") == 0);
        server.pause();
    });
    assert!(client.status("k").lost);
    server.resume();
}

const WAYS_TO_LOSE: [&str; 3] = ["LOCK.BREAK # ALL", "DEL #", "SET # text"];

#[test]
fn a_renewal_that_finds_the_grant_gone_is_a_loss_long_before_the_lease_would_end() {
    const LEASE: i64 = 3 * SHORT_LEASE;
    let (_server, mut c, client) = start();
    let grants = WAYS_TO_LOSE.map(|way| {
        let key = way.replace([' ', '#'], "");
        let grant = client.hold(lock_for(&key, LEASE));
        assert_eq!(c.call(way.replace('#', &key)).error_code(), None);
        (key, grant)
    });
    for (key, grant) in grants {
        assert!(
            client.await_loss(&key).at_us < grant.at_us + LEASE * 3 / 4 * MS,
            "{key}"
        );
        assert!(client.status(&key).lost);
        client.release(&key).fails(Lost);
    }
}

#[test]
fn so_is_a_call_of_the_holders_own() {
    let (_server, mut c, client) = start();
    let calls: [&dyn Fn() -> Reply; 2] = [&|| client.renew("k", LONG), &|| client.release("k")];
    for way in WAYS_TO_LOSE {
        for call in calls {
            client.hold(lock("k"));
            assert_eq!(c.call(way.replace('#', "k")).error_code(), None);
            call().fails(Lost);
            assert!(c.call("TYPE k") != "hold-fast", "it took the lock again");
            c.call("DEL k").int();
        }
    }
}

#[test]
fn losing_one_key_loses_the_grant_and_its_release_frees_the_others() {
    let (_server, mut c, client) = start();
    client.hold(lock_all("g", ["x", "y", "z"]));
    assert_eq!(c.call("DEL y"), 1);
    client.release("g").fails(Lost);
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_release_after_a_lost_disk_reports_the_loss() {
    let (mut server, _, client) = start();
    client.hold(lock("k"));
    server.lose_disk();
    server.restart();
    let mut c = server.connect();
    occupy(&mut c, "k");
    client.release("k").fails(Lost);
    assert_eq!(c.lock_info("k").owners(), ["other"]);
}

#[test]
fn a_loss_gives_the_servers_reason() {
    let (_server, mut c, client) = start();
    for (key, is_renewed) in [("renewed", true), ("released", false)] {
        client.hold(lock(key));
        assert_eq!(c.call(["DEL", key]), 1);
        occupy(&mut c, key);
        if is_renewed {
            assert_mentions(&client.renew(key, LONG).fails(Lost), "another owner");
        }
        assert_mentions(&client.release(key).fails(Lost), "another owner");
    }
}

#[test]
fn a_lease_that_runs_out_gives_the_last_error_of_its_renewals() {
    // The first error is one that is resent, and the second is not.
    for (fault, code) in [
        ("CONFIG SET min-replicas-to-write 1", "NOREPLICAS"),
        ("ACL SETUSER default -lock.renew", "NOPERM"),
    ] {
        let (_server, mut c, client) = start();
        client.hold(short(lock("k")));
        c.ok(fault);
        client.await_loss("k");
        assert_mentions(&client.renew("k", LONG).fails(Lost), code);
    }
}
