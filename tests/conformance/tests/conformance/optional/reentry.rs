//! Nested holds.

use crate::support::*;

#[test]
fn a_nested_hold_keeps_the_token_and_the_lock_lasts_until_the_last_release() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    let tokens = client.hold(lock("nested-key")).tokens;
    for is_reply_lost in [[false, false], [true, false], [false, true]] {
        let lose_reply_if = |is_lost| match is_lost {
            true => proxy.lose_reply_to("nested-key", Loss::Closed),
            false => proxy.heal(),
        };
        lose_reply_if(is_reply_lost[0]);
        let inner = client.reenter("nested-key", "inner", false);
        assert_eq!(inner.ok().tokens, tokens);
        lose_reply_if(is_reply_lost[1]);
        client.release("inner").ok();
        assert_eq!(held(&mut c, "nested-key"), tokens);
    }
    client.release("nested-key").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_nested_hold_neither_upgrades_nor_takes_a_lost_lock_again() {
    let (_server, mut c, client) = start();
    client.hold(but(lock("k"), |it| it.shared = Some(true)));
    client.reenter("k", "writer", false).fails(Refused);
    client.reenter("k", "reader", true).ok();
    assert_eq!(c.call("DEL k"), 1);
    // A client that counts by itself learns of the loss only at the renewal.
    let unaware = client.reenter("k", "inner", true);
    assert!(matches!(unaware.error, None | Some(Lost)), "{unaware:?}");
    client.renew("k", LONG).fails(Lost);
    client.reenter("k", "late", true).fails(Lost);
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_nested_hold_outlasts_a_group_that_cannot_confirm() {
    let (primary, link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let keys = many_long_keys();
    let token = client.hold(lock_all("g", &keys)).tokens[0];
    client.reenter("g", "inner", false).ok();
    link.stall();
    let release = client.send(Order::Release { grant: "inner" });
    wait_until("it cannot confirm", || c.info_int("lock_can_grant") == 0);
    link.heal();
    release.reply().ok();
    assert_eq!(held(&mut c, &keys[0]), [token]);
    client.release("g").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_nested_hold_has_the_grants_lease_and_starts_no_watchdog() {
    let (_server, mut c, client) = start();
    client.hold(unwatched(short(lock("k"))));
    client.reenter("k", "inner", false).ok();
    assert!(c.lock_info("k").holders[0].ttl_ms <= SHORT_LEASE);
    wait_until("the lease has run out", || c.call("EXISTS k") == 0);
}
