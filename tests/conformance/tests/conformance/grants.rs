//! Rules 1 and 2: a grant is a value, and a nested acquire gets the mode that it asked for.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::support::*;

#[test]
fn a_lock_is_taken_refused_to_another_and_released() {
    let (_server, mut c, client) = start();
    let grant = client.hold(lock("k"));
    assert_eq!(held(&mut c, "k"), [(grant.tokens[0], 1)]);
    assert_eq!(c.lock_info("k").owners(), [grant.owner.unwrap()]);
    client
        .call(Acquire {
            grant: "second".into(),
            ..lock("k")
        })
        .fails(Busy);
    client.release("k").ok();
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn several_keys_are_taken_and_released_together() {
    let (_server, mut c, client) = start();
    let both = Acquire {
        keys: vec!["y".into(), "x".into()],
        ..lock("both")
    };
    occupy(&mut c, "x");
    client.call(both.clone()).fails(Busy);
    assert_eq!(c.call("EXISTS y"), 0);
    vacate(&mut c, "x");
    let tokens = client.hold(both).tokens;
    assert_eq!(
        [held(&mut c, "y"), held(&mut c, "x")],
        [[(tokens[0], 1)], [(tokens[1], 1)]]
    );
    client.release("both").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn each_acquire_of_a_semaphore_takes_its_own_permits() {
    let (_server, _c, client) = start();
    let permits = |grant: &str, weight| Acquire {
        grant: grant.into(),
        limit: Some(4),
        weight,
        ..lock("k")
    };
    client.hold(permits("one", None));
    client.hold(permits("two", Some(2)));
    client.call(permits("three", Some(2))).fails(Busy);
    client.hold(permits("three", None));
    client.call(permits("four", None)).fails(Busy);
    client.release("two").ok();
    client.hold(permits("four", Some(2)));
}

#[test]
fn a_nested_hold_keeps_the_token_and_the_lock_lasts_until_the_last_release() {
    let (_server, mut c, client) = start();
    let tokens = client.hold(lock("k")).tokens;
    assert_eq!(client.reenter("k", "nested", false).ok().tokens, tokens);
    client.release("nested").ok();
    assert_eq!(held(&mut c, "k"), [(tokens[0], 1)]);
    client.release("k").ok();
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn after_a_downgrade_the_holder_cannot_reenter_as_a_writer() {
    let (_server, mut c, client) = start();
    client.hold(lock("k"));
    client.call(Order::Downgrade { grant: "k" }).ok();
    c.call(format!("LOCK.ACQUIRE k reader {LONG} SHARED"))
        .grant();
    client.reenter("k", "writer", false).fails(Refused);
    client.reenter("k", "reader", true).ok();
    assert!(!client.status("k").lost);
}

fn as_text(lease_ms: i64, owner: &str, key: &str, token: i64) -> String {
    let [owner, key] = [owner, key].map(|part| URL_SAFE_NO_PAD.encode(part));
    format!("holdfast1:{lease_ms}:{owner}:{key}:{token}")
}

#[test]
fn exporting_gives_the_documented_text_and_stops_the_renewals_without_a_release() {
    let (_server, mut c, client) = start();
    let key = "a:key?>é";
    let grant = client.hold(short_lock(key));
    let text = client.call(Order::Export { grant: key }).ok().text;
    assert_eq!(
        text,
        as_text(SHORT_LEASE, &grant.owner.unwrap(), key, grant.tokens[0])
    );
    wait_until("the lease has run out", || c.call(["EXISTS", key]) == 0);
    assert_eq!(c.info_int("lock_releases"), 0);
}

#[test]
fn a_grant_from_elsewhere_is_resumed_renewed_and_released() {
    let (_server, mut c, client) = start();
    let token = c
        .call(format!("LOCK.ACQUIRE k ow:ner {SHORT_LEASE}"))
        .grant()
        .token;
    let text = &as_text(SHORT_LEASE, "ow:ner", "k", token);
    let resumed = client.call(Order::Resume { grant: "k", text }).ok();
    assert_eq!(
        (resumed.tokens, resumed.owner),
        (vec![token], Some("ow:ner".into()))
    );
    assert_stays_held(&client, &mut c, "k", token);
    client.release("k").ok();
    assert_eq!(c.call("EXISTS k"), 0);
    client
        .call(Order::Resume {
            grant: "again",
            text,
        })
        .fails(Lost);
}

#[test]
fn several_keys_pass_from_one_process_to_another() {
    let (server, mut c, first) = start();
    let second = Client::of(server.url());
    let tokens = first
        .hold(Acquire {
            keys: vec!["x".into(), "y".into()],
            ..lock("g")
        })
        .tokens;
    let text = &first.call(Order::Export { grant: "g" }).ok().text;
    assert_eq!(
        second.call(Order::Resume { grant: "g", text }).ok().tokens,
        tokens
    );
    second.release("g").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn what_cannot_travel_is_not_exported_and_bad_text_is_not_resumed() {
    let (_server, _c, client) = start();
    client.hold(Acquire {
        linger_ms: Some(LONG),
        ..lock("ephemeral")
    });
    client.hold(lock("nested"));
    client.reenter("nested", "inner", false).ok();
    for grant in ["ephemeral", "nested"] {
        client.call(Order::Export { grant }).fails(Refused);
        assert!(!client.status(grant).lost);
    }
    for text in [
        "",
        "holdfast1:9000:QQ",
        "holdfast2:9000:QQ:aw:5",
        "holdfast1:9000:QQ:aw:five",
    ] {
        client
            .call(Order::Resume { grant: "bad", text })
            .fails(Refused);
    }
}
