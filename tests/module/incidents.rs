//! What the log says of broken locks and lapsed leases.

use std::time::Instant;

use crate::support::*;

const BROKEN: &str = "Lock broken: ";
const LAPSED: &str = "Lease lapsed unreleased: ";

/// What follows `start` in each line that has it.
fn lines(server: &Server, start: &str) -> Vec<String> {
    let log = server.log();
    let rests = log.lines().filter_map(|line| line.split_once(start));
    rests.map(|(_, rest)| rest.to_owned()).collect()
}

#[test]
fn a_break_is_logged_with_each_holder_and_whoever_sent_it() {
    let (server, mut c) = start();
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
    assert_eq!(lines(&server, BROKEN), expected);

    c.call("LOCK.ACQUIRE k C 90000").grant();
    c.call(["EVAL", "redis.call('LOCK.BREAK', KEYS[1], 'ALL')", "1", "k"]);
    assert!(lines(&server, BROKEN)[2].ends_with(" by a script"));
}

#[test]
fn a_lapse_is_logged_once_whoever_notices_it() {
    let (server, mut c) = start();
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
        lines(&server, LAPSED),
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
    let counts = |server| [BROKEN, LAPSED].map(|kind| lines(server, kind).len());
    assert_eq!((counts(&primary), counts(&replica)), ([1, 1], [0, 0]));
}

#[test]
fn users_text_cannot_forge_a_line_or_crowd_out_the_rest_of_one() {
    let (server, mut c) = start();
    let (key, long) = (b"a\"\r\n%s\\\x1b[2J\xff\0", &[0xfe_u8; 512]);
    c.call(args!["LOCK.ACQUIRE", key, "o\nx", 5]).grant();
    wait_until("it has lapsed", || c.call("DBSIZE") == 0);
    let escaped = r#"key="a\"\r\n%s\\\x1b[2J\xff\x00" db=0 owner="o\nx" token="#;
    assert!(lines(&server, LAPSED)[0].starts_with(escaped));

    c.ok(args!["ACL", "SETUSER", long, "on", "nopass", "~*", "+@all"]);
    c.ok(args!["AUTH", long, "anything"]);
    c.call(args!["LOCK.ACQUIRE", long, long, 90000]).grant();
    c.call(args!["LOCK.BREAK", long, "ALL"]);
    let line = &lines(&server, BROKEN)[0];
    assert_eq!(line.matches(r#"\xfe"..."#).count(), 3, "{line}");
    assert!(line.ends_with(&format!(" id={}", c.id())), "{line}");
}

#[test]
fn a_flood_is_logged_at_a_bounded_rate_and_the_rest_is_counted() {
    let (server, mut c) = start();
    let began = Instant::now();
    c.pipeline((0..1000).map(|n| format!("LOCK.ACQUIRE k{n} A 1")));
    wait_until("all have lapsed", || c.call("DBSIZE") == 0);
    c.pipeline((0..1000).map(|n| format!("LOCK.ACQUIRE k R{n} 90000 SHARED")));
    c.call("LOCK.BREAK k ALL");
    for (kind, summary) in [(LAPSED, "Lapsed leases"), (BROKEN, "Broken grants")] {
        wait_until("each one is logged or counted", || {
            let counts = lines(&server, &format!("{summary} left out of the log: "));
            let left_out: usize = counts.iter().map(|n| n.parse::<usize>().unwrap()).sum();
            lines(&server, kind).len() + left_out == 1000
        });
        let logged = lines(&server, kind).len() as u64;
        assert!((50..=51 + began.elapsed().as_secs()).contains(&logged));
    }
    c.call("LOCK.ACQUIRE later A 90000").grant();
    c.call("LOCK.BREAK later ALL");
    assert_mentions(lines(&server, BROKEN).last().unwrap(), "later");
}
