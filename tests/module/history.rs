//! LOCK.HISTORY on a lone server. The model checks it under faults, and tests/topology through failovers.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn endings(c: &mut Connection, key: &str) -> Vec<String> {
    c.call(format!("LOCK.HISTORY {key}")).endings()
}

fn files(server: &Server) -> Vec<(PathBuf, u64)> {
    let files = fs::read_dir(server.history_folder()).into_iter().flatten();
    let describe = |it: fs::DirEntry| Some((it.path(), it.metadata().ok()?.len()));
    files.flatten().filter_map(describe).collect()
}

fn bytes(server: &Server) -> u64 {
    files(server).iter().map(|it| it.1).sum()
}

/// Each pair takes a little over 500 bytes of the history.
fn churn(c: &mut Connection, key: &str, pairs: usize) {
    let pair = |owner| {
        [
            format!("LOCK.ACQUIRE {key} {owner:0500} 9000"),
            format!("LOCK.RELEASE {key} {owner:0500}"),
        ]
    };
    c.pipeline((0..pairs).flat_map(pair));
}

/// Adds over half a megabyte, and returns once all so far is in the history's files.
fn fold(c: &mut Connection) {
    churn(c, "churn", 1_200);
    // That makes it recover, and a request waits for the recovery's fold.
    c.ok("DEBUG RELOAD");
    c.call("LOCK.RELEASE churn nobody").expect_error("NOTHELD");
}

#[test]
fn each_ending_is_told_from_the_journal_from_the_files_and_after_a_crash() {
    let (mut server, mut c) = start();
    let mut told = Vec::new();
    // With a second holder, the journal has other kinds of record.
    for (key, mode) in [("alone", ""), ("shared", "SHARED")] {
        let acquire = |owner: &str, rest: &str| format!("LOCK.ACQUIRE {key} {owner} {rest} {mode}");
        if !mode.is_empty() {
            c.pipeline(["first", "second"].map(|owner| acquire(owner, "600000")));
        }
        c.call(acquire("done", "600000")).grant();
        c.call(acquire("done", "700000")).grant();
        c.call(format!("LOCK.RELEASE {key} done HOLDS 0")).int();
        lapsed_grant(&mut c, key, "slow", mode);
        c.call(acquire("stuck", "600000")).grant();
        c.call(format!("LOCK.BREAK {key} OWNER stuck")).items();
        close(
            &server,
            hold(&server, acquire("gone", "600000 EPHEMERAL 0")),
        );
        c.call(acquire("cron", "600000 WAIT 60000")).grant();
        c.call(format!("LOCK.RELEASE {key} cron AFTER 1")).int();
        let_pass(&mut c, 1);
        c.call(acquire("victim", "600000 WAIT 60000")).grant();
        assert_eq!(c.call(["DEL", key]), 1);
        c.call(acquire("last", "600000")).grant();

        let mut expected = vec![
            "last held",
            "victim destroyed",
            "cron released",
            "gone disconnected",
            "stuck broken",
            "slow lapsed",
            "done released",
        ];
        if !mode.is_empty() {
            expected.extend(["second destroyed", "first destroyed"]);
        }
        assert_eq!(endings(&mut c, key), expected);
        told.push((key, c.call(["LOCK.HISTORY", key])));
    }
    fold(&mut c);
    for _ in 0..2 {
        for (key, reply) in &told {
            assert_eq!(server.connect().call(["LOCK.HISTORY", key]), *reply);
        }
        server.kill();
        server.restart();
    }
}

#[test]
fn a_grant_has_its_owner_token_and_times_and_who_broke_it() {
    let (_server, mut c) = start_with("user oncall on nopass ~* +@all");
    let founded_by = now_ms(&mut c);
    let owner = b"\xff\r\n";
    c.call(args![
        "LOCK.ACQUIRE",
        "k",
        owner,
        90000,
        "SHARED",
        "LIMIT",
        3
    ]);
    let holder = c.call("LOCK.INFO k").field("holders").items()[0].clone();
    let deadline = holder.field("expires-at-ms").int();
    let grant = |c: &mut Connection| c.call("LOCK.HISTORY k").field("grants").items()[0].clone();
    assert_eq!(*grant(&mut c).field("end-ms"), deadline);

    c.ok("AUTH oncall any");
    let before = now_ms(&mut c);
    c.call("LOCK.BREAK k ALL").items();
    let (broken, after) = (grant(&mut c), now_ms(&mut c));
    assert_eq!(broken.field("owner").bytes(), owner);
    assert_eq!(broken.field("token"), holder.field("token"));
    assert_eq!(*broken.field("limit"), 3);
    assert_eq!(*broken.field("start-ms"), deadline - 90000);
    assert!((before..=after).contains(&broken.field("end-ms").int()));
    let by = broken.field("by").text();
    let address = by.strip_prefix("oncall at ").unwrap();
    assert_mentions(&c.call("CLIENT INFO").text(), &format!(" addr={address} "));
    assert!(c.call("LOCK.HISTORY k").field("since-ms").int() <= founded_by);

    c.call("LOCK.ACQUIRE k A 90000").grant();
    c.call(["EVAL", "redis.call('LOCK.BREAK', KEYS[1], 'ALL')", "1", "k"]);
    assert_eq!(*grant(&mut c).field("by"), "a script");
}

#[test]
fn a_lapse_ends_at_the_deadline_even_if_nothing_has_touched_the_key() {
    let (_server, mut c) = start();
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    lapsed_grant(&mut c, "k", "A", "");
    let told = c.call("LOCK.HISTORY k");
    let grant = &told.field("grants").items()[0];
    assert_eq!(
        grant.field("end-ms").int(),
        grant.field("start-ms").int() + 5
    );
    assert_eq!(told.endings(), ["A lapsed"]);
    fold(&mut c);
    assert_eq!(c.call("LOCK.HISTORY k"), told);
}

#[test]
fn a_grant_that_never_reached_its_client_is_undone() {
    let (server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut waiter = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 60000");
    c.transaction(["LOCK.RELEASE k A".into(), kill(&mut waiter)]);
    wait_until("it is taken back", || c.call("EXISTS k") == 0);
    assert_eq!(endings(&mut c, "k"), ["B undone", "A released"]);
}

#[test]
fn a_lock_that_moves_is_not_destroyed_and_each_database_has_its_own_history() {
    let (_server, mut c) = start();
    c.pipeline(["A", "B"].map(|owner| format!("LOCK.ACQUIRE old {owner} 90000 SHARED")));
    c.pipeline(["RENAME old between", "RENAME between new"]);
    wait_until("the move is known", || {
        endings(&mut c, "old") == ["B moved", "A moved"]
    });
    c.call("LOCK.RELEASE new A").int();
    c.ok("SWAPDB 0 1");
    assert_eq!(endings(&mut c, "new"), ["B moved", "A released"]);
    c.ok("SELECT 1");
    assert_eq!(endings(&mut c, "new"), ["B held"]);
    assert!(endings(&mut c, "old").is_empty());
    c.ok("FLUSHDB");
    assert_eq!(endings(&mut c, "new"), ["B flushed"]);
}

#[test]
fn a_minimum_hold_that_is_cut_short_says_so() {
    let (_server, mut c) = start();
    for (owner, command) in [("A", "LOCK.BREAK k ALL"), ("B", "DEL k")] {
        c.call(format!("LOCK.ACQUIRE k {owner} 90000")).grant();
        c.call(format!("LOCK.RELEASE k {owner} AFTER 600000")).int();
        c.call(command);
    }
    assert_eq!(endings(&mut c, "k"), ["B destroyed", "A broken"]);
}

#[test]
fn swapping_a_large_database_again_and_again_does_not_flood_it() {
    let (server, mut c) = start();
    c.pipeline((0..1_100).map(|key| format!("LOCK.ACQUIRE {key} A 90000")));
    c.pipeline(["SWAPDB 0 1"; 41]);
    c.ok("DEBUG RELOAD");
    c.call("LOCK.ACQUIRE recovered A 90000").grant();
    assert_eq!(endings(&mut c, "7"), ["A moved"]);
    assert!(bytes(&server) < 4 * 1_100 * 30, "{}", bytes(&server));
}

#[test]
fn owners_come_back_as_they_were_and_the_clients_own_take_little_room() {
    let (mut server, mut c) = start();
    let uuid = c.call("LOCK.NEWOWNER").text();
    let of_host = |n| {
        format!(
            "a-host-with-a-long-name-{}:4711:{n:08x}{}",
            n % 20,
            &uuid[8..]
        )
    };
    let mut owners = Vec::from_iter((0..900).map(of_host));
    let (capitals, plain) = (uuid.to_uppercase(), uuid.replace('-', ""));
    owners.extend(
        [
            &uuid,
            &capitals,
            &format!("four{plain}"),
            &uuid[1..],
            "A",
            "A",
        ]
        .map(String::from),
    );
    // A restart folds the journal.
    for owners in owners.chunks(500) {
        let pair = |it| {
            [
                format!("LOCK.ACQUIRE k {it} 9000"),
                format!("LOCK.RELEASE k {it}"),
            ]
        };
        server.connect().pipeline(owners.iter().flat_map(pair));
        server.restart();
    }
    let expected = Vec::from_iter(owners.iter().rev().map(|it| format!("{it} released")));
    assert_eq!(endings(&mut server.connect(), "k COUNT 1000"), expected);
    assert!(
        bytes(&server) < 45 * owners.len() as u64,
        "{}",
        bytes(&server)
    );
}

#[test]
fn long_keys_that_start_alike_are_told_apart() {
    let (_server, mut c) = start();
    let keys = ["A", "B"].map(|owner| (owner, "k".repeat(5_000) + owner));
    for (owner, key) in &keys {
        c.call(format!("LOCK.ACQUIRE {key} {owner} 90000")).grant();
        c.call(format!("LOCK.RELEASE {key} {owner}")).int();
    }
    fold(&mut c);
    for (owner, key) in &keys {
        assert_eq!(endings(&mut c, key), [format!("{owner} released")]);
    }
}

#[test]
fn a_range_keeps_the_grants_that_had_the_lock_within_it() {
    let (_server, mut c) = start();
    for (owner, after) in [("A", 0), ("B", 0), ("C", 600_000)] {
        c.call(format!("LOCK.ACQUIRE k {owner} 90000")).grant();
        let_pass(&mut c, 3);
        c.call(format!("LOCK.RELEASE k {owner} AFTER {after}"));
        let_pass(&mut c, 3);
    }
    let all = c.call("LOCK.HISTORY k");
    let [last, middle, _] = all.field("grants").items() else {
        panic!("{all:?}");
    };
    let [start, end] = ["start-ms", "end-ms"].map(|it| middle.field(it).int());
    let kept_until = last.field("kept-until-ms").int();
    assert_eq!(kept_until, last.field("end-ms").int() + 600_000);
    for (range, owners) in [
        (format!("from {} to {}", start + 1, start + 1), "B"),
        (format!("FROM {end}"), "CB"),
        (format!("FROM {}", end + 1), "C"),
        (format!("TO {start}"), "BA"),
        (format!("TO {}", start - 1), "A"),
        (format!("FROM {kept_until}"), "C"),
        (format!("FROM {}", kept_until + 1), ""),
    ] {
        let found = endings(&mut c, &format!("k {range}"));
        assert_eq!(found.concat().replace(" released", ""), owners, "{range}");
    }
}

#[test]
fn pages_list_each_grant_once_and_newest_first() {
    let (server, mut c) = start();
    churn(&mut c, "k", 1_500);
    wait_until("the journal is folded", || bytes(&server) > 0);
    churn(&mut c, "k", 600);
    assert_eq!(endings(&mut c, "k").len(), 100);
    let (mut tokens, mut more) = (vec![(1 << 53) - 1], Vec::new());
    for _ in 0..3 {
        let page = c.call(format!(
            "LOCK.HISTORY k COUNT 700 BEFORE {}",
            tokens[tokens.len() - 1]
        ));
        tokens.extend(
            page.field("grants")
                .items()
                .iter()
                .map(|it| it.field("token").int()),
        );
        more.push(page.field("more").int());
    }
    assert_eq!((tokens.len(), more), (1 + 2_100, vec![1, 1, 0]));
    assert!(tokens.is_sorted_by(|a, b| a > b));
}

#[test]
fn the_files_stay_within_the_setting_and_the_reply_says_how_far_back_they_reach() {
    let (server, mut c) = start_with("lock.history-mb 2");
    c.pipeline(["LOCK.ACQUIRE old A 90000", "LOCK.RELEASE old A"]);
    let released_by = now_ms(&mut c);
    let since = |c: &mut Connection| c.call("LOCK.HISTORY old").field("since-ms").int();
    while since(&mut c) <= released_by {
        fold(&mut c);
        assert!(bytes(&server) <= 2 << 20);
    }
    assert!(endings(&mut c, "old").is_empty());
    assert!(bytes(&server) > 1 << 20);

    c.ok("CONFIG SET lock.history-mb 0");
    wait_until("the files have gone", || files(&server).is_empty());
    let refusal = c.call("LOCK.HISTORY old").expect_error("ERR");
    assert_mentions(&refusal, "lock.history-mb");
}

#[test]
fn a_damaged_file_costs_only_its_own_grants_and_the_reply_says_so() {
    let (server, mut c) = start();
    let mut times = Vec::new();
    for owner in ["before", "within", "after"] {
        c.pipeline([
            format!("LOCK.ACQUIRE k {owner} 90000"),
            format!("LOCK.RELEASE k {owner}"),
        ]);
        times.push(now_ms(&mut c));
        fold(&mut c);
    }
    for (path, len) in files(&server) {
        if String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("within") {
            fs::write(path, vec![0; len as usize]).unwrap();
        }
    }
    let told = c.call("LOCK.HISTORY k");
    assert_eq!(told.endings(), ["after released", "before released"]);
    assert!((times[1]..=times[2]).contains(&told.field("since-ms").int()));
}

#[test]
fn locks_work_where_the_history_cannot_be_written() {
    let (mut server, _) = start();
    server.kill();
    _ = fs::remove_dir_all(server.history_folder());
    fs::write(server.history_folder(), "in the way").unwrap();
    server.restart();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(endings(&mut c, "k"), ["A held"]);
    assert_eq!(
        log_lines(&server, "The history of locks cannot be written: ").len(),
        1
    );
}

#[test]
fn a_question_that_waits_for_a_file_holds_up_no_command_and_no_recovery() {
    let (server, mut c) = start();
    fold(&mut c);
    // Opening a pipe waits for a writer.
    let (slow, _) = files(&server).into_iter().max_by_key(|it| it.1).unwrap();
    fs::remove_file(&slow).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(&slow)
            .status()
            .unwrap()
            .success()
    );
    let mut asking = block(&server, "LOCK.HISTORY other");
    close(&server, block(&server, "LOCK.HISTORY other"));
    let mut crowd = Vec::from_iter((0..70).map(|_| server.connect()));
    crowd.iter_mut().for_each(|it| it.send("LOCK.HISTORY k"));
    let refused = wait_for("one is refused", || {
        crowd.iter().position(Connection::has_input)
    });
    crowd[refused].receive().expect_error("TRYAGAIN");

    c.call("LOCK.ACQUIRE k A 90000").grant();
    // That makes it recover, which writes to the history.
    c.ok("DEBUG RELOAD");
    c.call("LOCK.RENEW k A 90000").int();
    assert!(!asking.has_input());
    fs::write(slow, "").unwrap();
    assert!(asking.receive().endings().is_empty());
}

#[test]
fn it_needs_permission_to_read_the_key() {
    let (_server, mut c) =
        start_with("user team on nopass %R~team:* %W~other:* +@all (~cache:* +get)");
    // Only Valkey 9.1 and later can tie a selector to a database.
    let has_databases = c.call(["ACL", "SETUSER", "team", "(db=1 ~far:* +@all)"]) == "OK";
    c.ok("AUTH team any");
    for command in ["LOCK.HISTORY", "LOCK.SHARDHISTORY"] {
        c.ok("SELECT 0");
        assert!(c.call([command, "team:1"]).endings().is_empty());
        for key in ["other:1", "cache:1", "far:1"] {
            c.call([command, key]).expect_error("NOPERM");
        }
        c.ok("SELECT 1");
        let is_allowed = c.call([command, "far:1"]).error_code().is_none();
        assert_eq!(is_allowed, has_databases);
    }
}

#[test]
fn it_is_refused_where_it_could_not_wait_for_the_files() {
    let (_server, mut c) = start();
    let in_script = c.call([
        "EVAL",
        "return redis.call('LOCK.HISTORY', KEYS[1])",
        "1",
        "k",
    ]);
    for refusal in [&c.transaction(["LOCK.HISTORY k"]).items()[0], &in_script] {
        assert_mentions(&refusal.expect_error("ERR"), "on its own");
    }
}
