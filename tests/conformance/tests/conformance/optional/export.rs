//! A grant as text, which another process resumes.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::support::*;

const KEYS: [&str; 2] = ["a:key?>é", "k"];

fn as_text(owner: &str, tokens: &[i64]) -> String {
    let [owner, x, y] = [owner, KEYS[0], KEYS[1]].map(|part| URL_SAFE_NO_PAD.encode(part));
    let (x_token, y_token) = (tokens[0], tokens[1]);
    format!("holdfast1:{SHORT_LEASE}:{owner}:{x}:{x_token}:{y}:{y_token}")
}

#[test]
fn exporting_gives_the_documented_text_and_stops_the_renewals_without_a_release() {
    let (_server, mut c, client) = start();
    let grant = client.hold(short(lock_all("g", KEYS)));
    let text = client.call(Order::Export { grant: "g" }).ok().text;
    assert_eq!(text, as_text(&grant.owner.unwrap(), &grant.tokens));
    wait_until("the lease has run out", || c.call("DBSIZE") == 0);
    assert_eq!(c.info_int("lock_releases"), 0);
}

#[test]
fn a_grant_from_elsewhere_is_resumed_renewed_and_released() {
    let (_server, mut c, client) = start();
    let take = |key| c.call(format!("LOCK.ACQUIRE {key} ow:ner {SHORT_LEASE}"));
    let tokens = KEYS.map(take).map(|reply| reply.grant().token);
    let (grant, text) = ("g", &as_text("ow:ner", &tokens));
    let resumed = client.call(Order::Resume { grant, text }).ok();
    assert_eq!(resumed.tokens, tokens);
    assert_eq!(resumed.owner.unwrap(), "ow:ner");
    client.await_renewal(grant);
    client.release(grant).ok();
    assert_eq!(c.call("DBSIZE"), 0);
    client.call(Order::Resume { grant, text }).fails(Lost);
}

#[test]
fn what_cannot_travel_is_not_exported_and_bad_text_is_not_resumed() {
    let (_server, _c, client) = start();
    client.hold(but(lock("ephemeral"), |it| it.linger_ms = Some(LONG)));
    client.hold(lock("nested"));
    client.reenter("nested", "inner", false).ok();
    for grant in ["ephemeral", "nested"] {
        client.call(Order::Export { grant }).fails(Refused);
        assert!(!client.status(grant).lost);
    }
    for rest in ["", "1:9000:QQ", "2:9000:QQ:aw:5", "1:9000:QQ:aw:five"] {
        let (grant, text) = ("bad", &format!("holdfast{rest}"));
        client.call(Order::Resume { grant, text }).fails(Refused);
    }
}
