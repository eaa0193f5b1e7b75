//! What the log says of broken locks and lapsed leases.

use std::time::Instant;

use crate::support::*;

const BROKEN: &str = "Lock broken: ";
const LAPSED: &str = "Lease lapsed unreleased: ";

#[test]
fn a_break_is_logged_with_each_holder_and_whoever_sent_it() {
    let (server, mut c) = start_logging_user_data();
    c.ok("ACL SETUSER oncall on nopass ~* +@all");
    c.ok("AUTH oncall anything");
    c.ok("SELECT 3");
    let tokens = ["A", "B"].map(|owner| {
        let grant = c.call(format!("LOCK.ACQUIRE k {owner} 90000 SHARED"));
        (owner, grant.grant().token)
    });
    c.call("LOCK.BREAK k OWNER nobody");
    c.call("LOCK.BREAK k ALL");
    let (id, client) = (c.id(), c.call("CLIENT INFO").text());
    let address = client
        .split(' ')
        .find(|it| it.starts_with("addr="))
        .unwrap();
    let expected = tokens.map(|(owner, token)| {
        format!(r#"key="k" db=3 owner="{owner}" token={token} by user="oncall" {address} id={id}"#)
    });
    assert_eq!(log_lines(&server, BROKEN), expected);

    c.call("LOCK.ACQUIRE k C 90000").grant();
    c.call(["EVAL", "redis.call('LOCK.BREAK', KEYS[1], 'ALL')", "1", "k"]);
    assert!(log_lines(&server, BROKEN)[2].ends_with(" by a script"));
}

#[test]
fn a_lapse_is_logged_once_whoever_notices_it() {
    let (server, mut c) = start_logging_user_data();
    c.call("LOCK.ACQUIRE released A 90000").grant();
    assert_eq!(c.call("LOCK.RELEASE released A AFTER 5"), 0);
    c.call("LOCK.ACQUIRE deleted A 90000").grant();
    assert_eq!(c.call("DEL deleted"), 1);
    let abandoned = c.call("LOCK.ACQUIRE abandoned A 5").grant().token;
    wait_until("the server has collected them", || c.call("DBSIZE") == 0);
    let awaited = c.call("LOCK.ACQUIRE awaited A 50").grant().token;
    c.call("LOCK.ACQUIRE awaited B 90000 WAIT 50000").grant();
    c.call("LOCK.ACQUIRE shared R1 90000 SHARED").grant();
    let shared = lapsed_grant(&mut c, "shared", "R2", "SHARED");
    c.call("LOCK.RENEW shared R2 90000").expect_error("NOTHELD");
    assert_eq!(
        log_lines(&server, LAPSED),
        [
            format!(r#"key="abandoned" db=0 owner="A" token={abandoned} held-ms=5 others=0"#),
            format!(r#"key="awaited" db=0 owner="A" token={awaited} held-ms=50 others=0"#),
            format!(r#"key="shared" db=0 owner="R2" token={shared} held-ms=5 others=0"#),
        ]
    );
}

#[test]
fn a_replica_leaves_the_logging_to_its_primary() {
    let (primary, mut c) = start();
    let (replica, mut r) = start_with(&format!("replicaof 127.0.0.1 {}", primary.port()));
    wait_until("it is in sync", || c.call("WAIT 1 10") == 1);
    c.call("LOCK.ACQUIRE lapses A 5").grant();
    c.call("LOCK.ACQUIRE broken A 90000").grant();
    c.call("LOCK.BREAK broken ALL");
    wait_until("the primary has collected it", || c.call("DBSIZE") == 0);
    c.ok("SET last 1");
    wait_until("the replica has it all", || r.call("EXISTS last") == 1);
    let counts = |server| [BROKEN, LAPSED].map(|kind| log_lines(server, kind).len());
    assert_eq!((counts(&primary), counts(&replica)), ([1, 1], [0, 0]));
}

#[test]
fn users_text_cannot_forge_a_line_or_crowd_out_the_rest_of_one() {
    let (server, mut c) = start_logging_user_data();
    let (key, long) = (b"a\"\r\n%s\\\x1b[2J\xff\0", &[0xfe_u8; 512]);
    c.call(args!["LOCK.ACQUIRE", key, "o\nx", 5]).grant();
    wait_until("it has lapsed", || c.call("DBSIZE") == 0);
    let escaped = r#"key="a\"\r\n%s\\\x1b[2J\xff\x00" db=0 owner="o\nx" token="#;
    assert!(log_lines(&server, LAPSED)[0].starts_with(escaped));

    c.ok(args!["ACL", "SETUSER", long, "on", "nopass", "~*", "+@all"]);
    c.ok(args!["AUTH", long, "anything"]);
    c.call(args!["LOCK.ACQUIRE", long, long, 90000]).grant();
    c.call(args!["LOCK.BREAK", long, "ALL"]);
    let line = &log_lines(&server, BROKEN)[0];
    assert_eq!(line.matches(r#"\xfe"..."#).count(), 3, "{line}");
    assert!(line.ends_with(&format!(" id={}", c.id())), "{line}");
}

#[test]
fn a_flood_is_logged_at_a_bounded_rate_and_the_rest_is_counted() {
    let (server, mut c) = start_logging_user_data();
    let began = Instant::now();
    c.pipeline((0..1000).map(|n| format!("LOCK.ACQUIRE k{n} A 1")));
    wait_until("all have lapsed", || c.call("DBSIZE") == 0);
    c.pipeline((0..1000).map(|n| format!("LOCK.ACQUIRE k R{n} 90000 SHARED")));
    c.call("LOCK.BREAK k ALL");
    for (kind, summary) in [(LAPSED, "Lapsed leases"), (BROKEN, "Broken grants")] {
        wait_until("each one is logged or counted", || {
            let counts = log_lines(&server, &format!("{summary} left out of the log: "));
            let left_out: usize = counts.iter().map(|n| n.parse::<usize>().unwrap()).sum();
            log_lines(&server, kind).len() + left_out == 1000
        });
        let logged = log_lines(&server, kind).len() as u64;
        assert!((50..=51 + began.elapsed().as_secs()).contains(&logged));
    }
    c.call("LOCK.ACQUIRE later A 90000").grant();
    c.call("LOCK.BREAK later ALL");
    assert_mentions(log_lines(&server, BROKEN).last().unwrap(), "later");
}

#[test]
fn text_in_any_script_can_be_searched_for_and_what_cannot_be_printed_is_escaped() {
    let (server, mut c) = start_logging_user_data();
    for (key, shown) in [
        ("café", "café"),
        ("cafe\u{301}", "cafe\u{301}"),
        ("注文:किताब:🔒", "注文:किताब:🔒"),
        (
            "a\u{85}\u{2028}\u{202e}",
            r"a\xc2\x85\xe2\x80\xa8\xe2\x80\xae",
        ),
    ] {
        c.call(["LOCK.ACQUIRE", key, key, "90000"]).grant();
        c.call(["LOCK.BREAK", key, "ALL"]);
        let line = log_lines(&server, BROKEN).pop().unwrap();
        let start = format!(r#"key="{shown}" db=0 owner="{shown}" "#);
        assert!(line.starts_with(&start), "{line}");
    }
}

#[test]
fn keys_owners_and_users_are_hidden_exactly_while_the_server_hides_user_data() {
    let (server, mut c) = start();
    c.ok("ACL SETUSER private-user on nopass ~* +@all");
    c.ok("AUTH private-user anything");
    // The server's default, and then each value. Before 7.4 there is no such setting.
    for value in ["", "yes", "no"] {
        c.call(["CONFIG", "SET", "hide-user-data-from-log", value]);
        let setting = c.call("CONFIG GET hide-user-data-from-log").texts();
        let logged_before = server.log().len();
        let acquire = "LOCK.ACQUIRE private-key private-owner 90000";
        c.pipeline([
            acquire,
            "LOCK.BREAK private-key ALL",
            acquire,
            "DEL private-key",
        ]);
        c.call("LOCK.ACQUIRE private-key private-owner 1").grant();
        let new_lines = || server.log().split_off(logged_before);
        wait_until("the lapse is logged", || new_lines().contains(LAPSED));
        let counts = ["private-", "*redacted*"].map(|word| new_lines().matches(word).count());
        let is_hidden = setting.contains(&"yes".to_owned());
        assert_eq!(counts, if is_hidden { [0, 7] } else { [7, 0] });
    }
}
