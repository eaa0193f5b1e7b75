//! Bad calls: each gets an error that names the cause, and changes nothing.

use rand::prelude::*;

use crate::support::*;

/// A call, and after the bar a word that its error must contain.
const MALFORMED: &str = "
    LOCK.ACQUIRE k 30000                                | number of arguments
    LOCK.ACQUIRE k 30000 WAIT 5                         | lease-ms
    LOCK.ACQUIRE k * 90000                              | owner
    LOCK.ACQUIRE k A 90000 NX                           | NX
    LOCK.ACQUIRE k A 90000 90000                        | 90000
    LOCK.ACQUIRE k A 90000 WAIT                         | WAIT
    LOCK.ACQUIRE k A 90000 WAIT 31622400001             | WAIT
    LOCK.ACQUIRE k A 90000 WAIT 1 wait 1                | WAIT
    LOCK.ACQUIRE k A 90000 DETECT                       | WAIT
    LOCK.ACQUIRE k A 90000 WAIT 1 DETECT DETECT         | DETECT
    LOCK.ACQUIRE k A 90000 HOLDS 0                      | HOLDS
    LOCK.ACQUIRE k A 90000 HOLDS 1000001                | HOLDS
    LOCK.ACQUIRE k A 90000 HOLDS 1 HOLDS 1              | HOLDS
    LOCK.ACQUIRE k A 90000 TOKEN 0                      | TOKEN
    LOCK.ACQUIRE k A 90000 TOKEN 9007199254740992       | TOKEN
    LOCK.ACQUIRE k A 90000 LIMIT 2                      | SHARED
    LOCK.ACQUIRE k A 90000 SHARED SHARED                | SHARED
    LOCK.ACQUIRE k A 90000 SHARED LIMIT 0               | LIMIT
    LOCK.ACQUIRE k A 90000 SHARED LIMIT 100001          | LIMIT
    LOCK.ACQUIRE k A 90000 EPHEMERAL ORFAIL             | EPHEMERAL
    LOCK.ACQUIRE k A 90000 EPHEMERAL 31622400001        | EPHEMERAL
    LOCK.ACQUIRE k A 90000 ORFAIL ORFAIL                | ORFAIL
    LOCK.ACQUIRE k A 90000 KEEP 1                       | KEEP needs WAIT
    LOCK.ACQUIRE k A 90000 WAIT 1 KEEP 1001             | KEEP
    LOCK.ACQUIRE k A 90000 CLAMP CLAMP                  | CLAMP
    LOCK.RELEASE k A BAR 600001                         | BAR
    LOCK.RENEW k A                                      | number of arguments
    LOCK.RENEW k A 90000 HOLDS 1                        | HOLDS
    LOCK.RENEW k A 90000 TOKEN 1.7e+15                  | TOKEN
    LOCK.ACQUIRE k A 90000 WEIGHT 1                     | LIMIT
    LOCK.ACQUIRE k A 90000 SHARED WEIGHT 1              | LIMIT
    LOCK.ACQUIRE k A 90000 SHARED LIMIT 8 WEIGHT 0      | WEIGHT
    LOCK.ACQUIRE k A 90000 WEIGHT 9 SHARED LIMIT 8      | from 1 to 8
    LOCK.MACQUIRE 1 k A 90000 SHARED WEIGHT 1           | WEIGHT
    LOCK.OBSERVE                                        | number of arguments
    LOCK.OBSERVE k SEEN 1                               | WAIT
    LOCK.OBSERVE k WAIT 1 WAIT 1                        | WAIT
    LOCK.OBSERVE k WAIT 31622400001                     | WAIT
    LOCK.OBSERVE k WAIT 1 SEEN 9007199254740992         | SEEN
    LOCK.HISTORY k TO                                   | TO
    LOCK.HISTORY k FROM 2 TO 1                          | later than TO
    LOCK.HISTORY k COUNT 1001                           | from 1 to 1000
    LOCK.HISTORY k BEFORE 0                             | BEFORE
    LOCK.HISTORY k COUNT 1 count 2                      | repeated
    LOCK.HISTORY k LIMIT 1                              | FROM, TO, BEFORE or COUNT
    LOCK.RELEASE k A AFTER 31622400001                  | AFTER
    LOCK.RELEASE k A AFTER 1 AFTER 1                    | AFTER
    LOCK.RELEASE k                                      | number of arguments
    LOCK.RELEASE k A HOLDS                              | HOLDS
    LOCK.RELEASE k A HOLDS 1000001                      | HOLDS
    LOCK.RELEASE k A TOKEN 1 TOKEN 1                    | TOKEN
    LOCK.RELEASE k A 12345                              | 12345
    LOCK.DOWNGRADE k A LIMIT 2                          | LIMIT
    LOCK.MACQUIRE 0 k A 90000                           | numkeys
    LOCK.MACQUIRE j k A 90000                           | numkeys
    LOCK.MACQUIRE 9 j k A 90000                         | numkeys
    LOCK.MACQUIRE 2147483647 j k A 90000                | numkeys
    LOCK.MACQUIRE 4294967298 j k A 90000                | numkeys
    LOCK.MACQUIRE 1 j k A 90000                         | lease-ms
    LOCK.MACQUIRE 3 k j k A 90000                       | key
    LOCK.MACQUIRE 2 j k A 90000 HOLDS 2                 | HOLDS
    LOCK.MACQUIRE 2 j k A 90000 TOKEN 1                 | TOKEN
    LOCK.MACQUIRE 2 j k A 90000 SHARED LIMIT 2          | LIMIT
    LOCK.CHECK k                                        | number of arguments
    LOCK.CHECK k 0                                      | token
    LOCK.CHECK k 1 2                                    | number of arguments
    LOCK.INFO k COUNT                                   | COUNT
    LOCK.INFO k COUNT 1 COUNT 1                         | COUNT
    LOCK.NEWOWNER k                                     | number of arguments
    LOCK.BREAK k                                        | number of arguments
    LOCK.BREAK k A                                      | ALL
    LOCK.BREAK k OWNER                                  | OWNER
    LOCK.BREAK k OWNER *                                | owner
    LOCK.BREAK k ALL OWNER A                            | ALL
    LOCK.BREAK k ALL ALL                                | ALL
    LOCK.SCAN start                                     | cursor
    LOCK.SCAN 0 MATCH                                   | MATCH
    LOCK.SCAN 0 COUNT 0                                 | COUNT
    LOCK.SCAN 0 TYPE string                             | TYPE
    LOCK.CONTENDED 5                                    | COUNT
    LOCK.CONTENDED COUNT 0                              | COUNT
    LOCK.CONTENDED COUNT 1 COUNT 1                      | COUNT
    LOCK.TOKENFLOOR 4503599627370497                    | token
    LOCK.TOKENFLOOR 4000000000000000 now                | argument";

/// Each place that takes a number, and the name that its error must use.
const NUMBERS: &str = "
    LOCK.ACQUIRE k A #                                  | lease-ms
    LOCK.ACQUIRE k A 90000 WAIT #                       | WAIT
    LOCK.ACQUIRE k A 90000 HOLDS #                      | HOLDS
    LOCK.ACQUIRE k A 90000 TOKEN #                      | TOKEN
    LOCK.ACQUIRE k A 90000 SHARED LIMIT #               | LIMIT
    LOCK.ACQUIRE k A 90000 EPHEMERAL #                  | EPHEMERAL
    LOCK.RENEW k A #                                    | lease-ms
    LOCK.ACQUIRE k A 90000 SHARED LIMIT 8 WEIGHT #      | WEIGHT
    LOCK.OBSERVE k WAIT #                               | WAIT
    LOCK.OBSERVE k WAIT 1 SEEN #                        | SEEN
    LOCK.HISTORY k FROM #                               | FROM
    LOCK.RELEASE k A AFTER #                            | AFTER
    LOCK.RELEASE k A HOLDS #                            | HOLDS
    LOCK.MACQUIRE # k A 90000                           | numkeys
    LOCK.MACQUIRE 1 k A #                               | lease-ms
    LOCK.CHECK k #                                      | token
    LOCK.INFO k COUNT #                                 | COUNT
    LOCK.BREAK k TOKEN #                                | TOKEN
    LOCK.SCAN #                                         | cursor
    LOCK.SCAN 0 MINAGE #                                | MINAGE
    LOCK.SCAN 0 MINWAITERS #                            | MINWAITERS
    LOCK.TOKENFLOOR #                                   | token";

const NOT_NUMBERS: [&str; 9] = [
    "",
    "-1",
    "1.5",
    "1e3",
    "30s",
    " 1",
    "1\0",
    "0x10",
    "18446744073709551617",
];

fn rows(table: &str) -> impl Iterator<Item = (Vec<&str>, &str)> {
    let cells = table.lines().filter_map(|line| line.split_once('|'));
    cells.map(|(call, word)| (call.split_whitespace().collect(), word.trim()))
}

fn state(c: &mut Connection) -> (String, i64) {
    (digest(c), floor(c))
}

/// Asserts that each call is refused, both while k is free and while A holds it.
fn assert_refused(calls: Vec<(Vec<&str>, &str)>) {
    let (_server, mut c) = start();
    for _ in 0..2 {
        let before = state(&mut c);
        for (call, word) in &calls {
            let reply = c.call(call);
            let names_it = matches!(&reply, Reply::Error { code, text }
                if code == "ERR" && text.to_lowercase().contains(&word.to_lowercase()));
            assert!(names_it, "{call:?} should name {word}, but gave {reply:?}");
            assert_eq!(state(&mut c), before, "{call:?}");
        }
        c.call("LOCK.ACQUIRE k A 90000").grant();
    }
}

#[test]
fn malformed_calls_are_refused() {
    assert_refused(rows(MALFORMED).collect());
}

#[test]
fn what_is_not_a_whole_number_is_refused_wherever_one_belongs() {
    let filled = rows(NUMBERS).flat_map(|(call, word)| {
        NOT_NUMBERS.map(|bad| {
            (
                call.iter()
                    .map(|&a| if a == "#" { bad } else { a })
                    .collect(),
                word,
            )
        })
    });
    assert_refused(filled.collect());
}

#[test]
fn leases_and_owners_beyond_their_limits_are_refused_by_every_command() {
    let too_long = "x".repeat(513);
    let mut calls = Vec::new();
    for command in [
        &["LOCK.ACQUIRE", "k"][..],
        &["LOCK.RENEW", "k"],
        &["LOCK.MACQUIRE", "1", "k"],
    ] {
        for lease in ["0", "31622400001", "9223372036854775807"] {
            calls.push(([command, &["A", lease]].concat(), "lease-ms"));
        }
        for owner in ["", "*", &too_long] {
            calls.push(([command, &[owner, "90000"]].concat(), "owner"));
            calls.push((vec!["LOCK.RELEASE", "k", owner], "owner"));
            calls.push((vec!["LOCK.DOWNGRADE", "k", owner], "owner"));
        }
    }
    assert_refused(calls);
}

#[test]
fn an_unknown_option_cannot_forge_or_flood_a_reply() {
    let (_server, mut c) = start();
    for option in [
        &b"x\r\n+OK"[..],
        b"\0",
        b"%s%n",
        b"\xff\x1b[2J",
        &vec![b'x'; 1 << 20],
    ] {
        let text = c
            .call(args!["LOCK.ACQUIRE", "k", "A", 90000, option])
            .expect_error("ERR");
        assert!(
            text.len() < 1000 && !text.contains(char::is_control),
            "{text:?}"
        );
        assert_eq!(c.call("PING"), "PONG");
    }
}

#[test]
fn clients_cannot_send_replication_records() {
    let (_server, mut c) = start();
    c.call("LOCK.APPLY k A record").expect_error("ERR");
    let script = "return redis.pcall('LOCK.APPLY', KEYS[1], 'A', 'record')";
    c.call(["EVAL", script, "1", "k"]).expect_error("ERR");
    assert_free(&mut c, "k");
}

#[test]
fn random_calls_that_fail_change_nothing() {
    let starts = "ACQUIRE k A 900000,ACQUIRE j B 900000,ACQUIRE text A 900000,ACQUIRE k A,RENEW k A 900000,\
        RELEASE k A,OBSERVE k,RELEASE j B,MACQUIRE 2 j k A 900000,MACQUIRE 2 k text B 900000,MACQUIRE,\
        DOWNGRADE k A,CHECK k,INFO k,BREAK j,SCAN 0,TOKENFLOOR,APPLY k A,NEWOWNER";
    // WAIT comes with its own number, so that no call blocks for long.
    let pieces = "WAIT 1,WAIT 0,DETECT,HOLDS,HOLDS 1,HOLDS 2,TOKEN,TOKEN 5,SHARED,LIMIT,LIMIT 2,WEIGHT 2,AFTER 900000,SEEN 0,ALL,OWNER,\
        EPHEMERAL 0,ORFAIL,KEEP 1,BAR 1,CLAMP,COUNT,MATCH,k,A,*,\0,0,-1,900000,9223372036854775807,-9223372036854775808";
    let [starts, pieces] = [starts, pieces].map(|list| list.split(',').collect::<Vec<_>>());
    let (_server, mut c) = start();
    let mut rng = StdRng::seed_from_u64(1);
    c.ok("SET text v");
    let (mut before, mut changes, mut failures) = (digest(&mut c), 0, 0);
    for _ in 0..4000 {
        let mut call = format!("LOCK.{}", starts.choose(&mut rng).unwrap());
        for _ in 0..rng.random_range(0..4) {
            call = format!("{call} {}", pieces.choose(&mut rng).unwrap());
        }
        let (reply, after) = (c.call(&call), digest(&mut c));
        if reply.error_code().is_some() || reply.is_nil() {
            assert_eq!(after, before, "{call:?} gave {reply:?}");
            failures += 1;
        }
        changes += usize::from(after != before);
        before = after;
    }
    assert!(changes > 50 && failures > 1000, "{changes} {failures}");
    assert_eq!(c.info_int("lock_panics"), 0);
}
