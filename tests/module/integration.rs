//! The lock commands among the server's own features: protocols, databases, WATCH and panics.

use std::process::Command;

use holdfast_testkit::build_debug_module;

use crate::support::*;

#[test]
fn resp3_gets_maps_and_nulls() {
    let (server, mut resp2) = start();
    let mut c = server.connect_resp3();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_busy(c.call("LOCK.ACQUIRE k B 90000 WAIT 5"));
    let mut b = block_on(
        &server,
        server.connect_resp3(),
        "LOCK.MACQUIRE 2 j k B 90000 WAIT 50000",
    );
    let info = c.call("LOCK.INFO k");
    for map in [
        &info,
        &info.field("holders").items()[0],
        &info.field("waiters").items()[0],
    ] {
        assert!(matches!(map, Reply::Map(_)), "{map:?}");
    }
    assert!(matches!(resp2.call("LOCK.INFO k"), Reply::Array(_)));
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    assert_eq!(b.receive().grants().len(), 2);
}

#[test]
fn keys_and_owners_are_any_bytes() {
    let (server, mut c) = start();
    let (longest, keyword) = ([0xff; 512], b"WAIT");
    let names: [&[u8]; 6] = [
        b"\0",
        b"a\0b",
        b"\r\n+OK\r\n",
        b"%s%n \xc3",
        &longest,
        keyword,
    ];
    for (key, owner) in names
        .into_iter()
        .chain([&b""[..]])
        .zip(names.into_iter().cycle())
    {
        c.call(args!["LOCK.ACQUIRE", key, "A", 90000]).grant();
        c.call(args!["LOCK.RENEW", key, owner, 90000])
            .expect_error("NOTHELD");
        let mut waiter = block(
            &server,
            args!["LOCK.ACQUIRE", key, owner, 90000, "WAIT", 50000],
        );
        assert_eq!(c.call(args!["LOCK.RELEASE", key, "A"]), 0);
        waiter.receive().grant();
        c.call(args!["LOCK.ACQUIRE", key, "B", 90000, "ORFAIL"])
            .expect_error("LOCKED");
        let info = c.call(args!["LOCK.INFO", key]);
        assert_eq!(
            info.field("holders").items()[0].field("owner").bytes(),
            owner
        );
        let broken = c.call(args!["LOCK.BREAK", key, "OWNER", owner]);
        assert_eq!(broken.items()[0].items()[0].bytes(), owner);
    }
}

#[test]
fn owners_that_differ_after_a_nul_or_as_numbers_are_different() {
    let (_server, mut c) = start();
    for (key, one, other) in [("j", "a\0b", "a\0c"), ("k", "7", "07")] {
        c.call(["LOCK.ACQUIRE", key, one, "90000"]).grant();
        assert_busy(c.call(["LOCK.ACQUIRE", key, other, "90000"]));
    }
}

#[test]
fn options_come_in_any_order_and_letter_case() {
    let (_server, mut c) = start();
    for options in [
        "WAIT 5 DETECT HOLDS 1 SHARED LIMIT 3 EPHEMERAL 9 ORFAIL",
        "orfail ephemeral 9 limit 3 shared holds 1 detect wait 5",
        "Detect Limit 3 OrFail Holds 1 Wait 5 Ephemeral 9 Shared",
    ] {
        let token = c
            .call(format!("lock.acquire k A 90000 {options}"))
            .grant()
            .token;
        let holder = &c.call("Lock.Info k count 1").lock_info().holders[0];
        assert_eq!((holder.limit, holder.ephemeral), (3, true));
        assert_eq!(c.call(format!("lock.release k A token {token} holds 0")), 0);
    }
    assert!(c.call("lock.break k all").items().is_empty());
}

#[test]
fn each_database_has_its_own_locks_and_queues() {
    let (server, mut c) = start();
    let mut waiters = [0, 15].map(|db| {
        let mut waiter = server.connect();
        waiter.ok(format!("SELECT {db}"));
        waiter.call(format!("LOCK.ACQUIRE k A{db} 90000")).grant();
        block_on(
            &server,
            waiter,
            format!("LOCK.ACQUIRE k B{db} 90000 WAIT 50000"),
        )
    });
    c.ok("SELECT 15");
    assert_eq!(c.call("PEXPIRE k 20"), 1);
    waiters[1].receive().grant();
    assert_lock(&mut c, "k", &["B15"], &[]);
    c.ok("SELECT 0");
    assert_lock(&mut c, "k", &["A0"], &["B0"]);
}

#[test]
fn serving_another_databases_queue_leaves_the_caller_in_its_own() {
    let (server, mut c) = start();
    let mut a = hold(&server, "LOCK.ACQUIRE k A 90000 EPHEMERAL 0");
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.ok("SELECT 4");
    c.transaction([&kill(&mut a), "LOCK.ACQUIRE j C 90000", "SET mine 1"]);
    b.receive().grant();
    c.ok("SELECT 4");
    assert_eq!(c.call("EXISTS j mine"), 2);
}

/// Whether `action`, run by another client, aborts a transaction that watches k.
fn aborts_a_watcher(server: &Server, action: impl FnOnce(&mut Connection)) -> bool {
    let mut watcher = server.connect();
    watcher.ok("WATCH k");
    action(&mut server.connect());
    watcher.transaction(["PING"]).is_nil()
}

#[test]
fn watch_sees_changes_and_nothing_else() {
    let (server, _) = start();
    for (command, changes) in [
        ("LOCK.ACQUIRE k A 90000", true),
        ("LOCK.ACQUIRE k B 90000", false),
        ("LOCK.ACQUIRE k B 90000 WAIT 5", false),
        ("LOCK.RELEASE k B", false),
        ("LOCK.MACQUIRE 2 j k C 90000", false),
        ("LOCK.RENEW k C 90000", false),
        ("LOCK.RELEASE k C", false),
        ("LOCK.BREAK k OWNER C", false),
        ("LOCK.INFO k", false),
        ("LOCK.CHECK k 1", false),
        ("LOCK.ACQUIRE k A 90000", true),
        ("LOCK.RENEW k A 200000", true),
        ("LOCK.DOWNGRADE k A", true),
        ("LOCK.RELEASE k A", true),
        ("LOCK.RELEASE k A", true),
        ("LOCK.MACQUIRE 2 j k C 90000", true),
        ("LOCK.BREAK k ALL", true),
    ] {
        assert_eq!(
            aborts_a_watcher(&server, |c| drop(c.call(command))),
            changes,
            "{command}"
        );
    }
}

#[test]
fn watch_sees_a_hand_off_that_no_command_on_that_key_caused() {
    let (server, _) = start();
    let a = hold(&server, "LOCK.ACQUIRE j A 90000 EPHEMERAL 0");
    let mut b = block(&server, "LOCK.MACQUIRE 2 j k B 90000 WAIT 50000");
    assert!(aborts_a_watcher(&server, |_| {
        drop(a);
        b.receive().grants();
    }));
}

#[test]
fn client_side_caches_are_told_of_a_change() {
    let (server, mut c) = start();
    let mut cacher = server.connect_resp3();
    cacher.ok("CLIENT TRACKING on");
    assert_eq!(cacher.lock_info("k").mode, "free");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(cacher.receive().items()[1].texts(), ["k"]);
}

#[test]
fn a_read_only_script_may_look_but_not_lock() {
    let (_server, mut c) = start();
    let mut run =
        |call: &str| c.call(["EVAL_RO", &format!("return redis.pcall({call})"), "1", "k"]);
    assert_eq!(run("'LOCK.INFO', KEYS[1]").lock_info().mode, "free");
    assert_eq!(run("'LOCK.CHECK', KEYS[1], 1"), 0);
    run("'LOCK.ACQUIRE', KEYS[1], 'A', 90000").expect_error("ERR");
    run("'LOCK.TOKENFLOOR', 5").expect_error("ERR");
}

#[test]
fn a_panic_becomes_an_error_reply() {
    let server = Server::builder()
        .module(build_debug_module())
        .env("RUST_BACKTRACE", "1")
        .may_panic()
        .start();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 90000").grant();
    let mut b = block(&server, "LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.call("LOCK.PANIC").expect_error("ERR");
    assert_eq!(c.info_int("lock_panics"), 1);
    assert_mentions(&server.log(), "was called\" at src/commands/panic.rs:");
    // The binding must stop whatever could free the value of an open key.
    for misuse in ["OPEN", "DEL", "PROBE", "NOTIFY"] {
        c.call(["LOCK.PANIC", misuse, "k"]).expect_error("ERR");
    }
    assert_eq!(c.info_int("lock_panics"), 5);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    b.receive().grant();
}

#[test]
fn redis_cli_exits_with_1_when_orfail_finds_the_lock_busy() {
    let (server, _) = start();
    let exit_code = |owner| {
        let mut cli = Command::new("redis-cli");
        cli.args([
            "-e",
            "-u",
            &server.url(),
            "LOCK.ACQUIRE",
            "k",
            owner,
            "90000",
            "ORFAIL",
        ]);
        cli.output().expect("redis-cli is installed").status.code()
    };
    assert_eq!([exit_code("A"), exit_code("B")], [Some(0), Some(1)]);
}

#[test]
fn a_function_is_treated_as_a_script() {
    let (_server, mut c) = start();
    let library = "#!lua name=locks
        redis.register_function('acquire', function(keys, args)
            return redis.pcall('LOCK.ACQUIRE', keys[1], unpack(args))
        end)";
    assert_eq!(c.call(["FUNCTION", "LOAD", library]), "locks");
    c.call("FCALL acquire 1 k A 90000 EPHEMERAL 0")
        .expect_error("ERR");
    c.call("FCALL acquire 1 k A 90000").grant();
    assert_busy(c.call(format!("FCALL acquire 1 k B 90000 WAIT {MAX_MS}")));
}

#[test]
fn locks_work_where_scan_and_client_are_renamed_away() {
    let (server, mut c) = start_with("rename-command SCAN \"\"\nrename-command CLIENT \"\"");
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_mentions(&c.call("LOCK.SCAN 0").expect_error("ERR"), "renamed");

    let mut waiter = server.connect();
    waiter.send("LOCK.ACQUIRE k B 90000 WAIT 50000");
    c.wait_for_waiters("k", 1);
    assert_eq!(c.call("LOCK.RELEASE k A"), 0);
    waiter.receive().grant();
    assert_lock(&mut c, "k", &["B"], &[]);
}
