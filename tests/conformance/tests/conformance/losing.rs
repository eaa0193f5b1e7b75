//! Rule 4: a holder never believes for longer than the server holds.

use holdfast_testkit::Direction;

use crate::support::*;

#[test]
fn time_that_a_reply_spends_on_its_way_is_not_counted_as_lease() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    occupy(&mut c, "k");
    let waiting = client.send(Acquire {
        watchdog: Some(false),
        ..wait_for_lock("k")
    });
    c.wait_for_waiters("k", 1);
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
    occupy(&mut c, "k");
    let waiting = client.send(Acquire {
        wait_ms: LONG,
        ..short_lock("k")
    });
    c.wait_for_waiters("k", 1);
    let_pass(SHORT_LEASE);
    vacate(&mut c, "k");
    assert_stays_held(&client, &mut c, "k", waiting.reply().ok().tokens[0]);
}

#[test]
fn a_holder_that_is_cut_off_is_told_before_the_lease_ends_and_for_good() {
    const LEASE: i64 = 2 * SHORT_LEASE;
    let (_server, mut c, proxy, client) = start_with_proxy();
    let grant = client.hold(Acquire {
        lease_ms: Some(LEASE),
        ..lock("k")
    });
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
    client.hold(short_lock("k"));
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
    const LEASE: i64 = 4 * SHORT_LEASE;
    let (_server, mut c, client) = start();
    let grants = WAYS_TO_LOSE.map(|way| {
        let key = way.replace([' ', '#'], "");
        let grant = client.hold(Acquire {
            lease_ms: Some(LEASE),
            ..lock(&key)
        });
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
fn so_is_any_call_of_the_holders_own() {
    let (_server, mut c, client) = start();
    let calls: [&dyn Fn() -> Reply; 4] = [
        &|| client.renew("k", LONG),
        &|| client.reenter("k", "nested", false),
        &|| client.call(Order::Downgrade { grant: "k" }),
        &|| client.release("k"),
    ];
    for way in WAYS_TO_LOSE {
        for call in calls {
            client.hold(lock("k"));
            assert_eq!(c.call(way.replace('#', "k")).error_code(), None);
            call().fails(Lost);
            assert_eq!(locks_held(&mut c), 0, "it took the lock again");
            c.call("DEL k").int();
        }
    }
}

fn locks_held(c: &mut Connection) -> usize {
    c.call("LOCK.SCAN 0").items()[1].items().len()
}

#[test]
fn losing_one_key_loses_the_grant_and_its_release_frees_the_others() {
    let (_server, mut c, client) = start();
    client.hold(Acquire {
        keys: vec!["x".into(), "y".into(), "z".into()],
        ..lock("g")
    });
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
