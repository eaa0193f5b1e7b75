//! The journal's files, and what is done when they cannot be used.

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

fn contents(server: &Server) -> Vec<Vec<u8>> {
    let files = server.journal_files();
    files.iter().map(|file| fs::read(file).unwrap()).collect()
}

fn live_file(server: &Server) -> PathBuf {
    let is_live = |file: &PathBuf| fs::read(file).unwrap()[8..16] == *b"live    ";
    server.journal_files().into_iter().find(is_live).unwrap()
}

fn stopped_with_a_lock() -> Server {
    let (mut server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 900000").grant();
    server.shut_down();
    server
}

#[track_caller]
fn assert_refuses(server: &Server, cause: &str) {
    let mut c = server.connect();
    assert_mentions(
        &c.call("LOCK.ACQUIRE k B 90000").expect_error("NOQUORUM"),
        cause,
    );
    assert_mentions(
        &c.call("LOCK.RECOVER FORCE").expect_error("NOQUORUM"),
        cause,
    );
    assert_eq!(c.info_field("lock_cannot_grant_reason").unwrap(), "journal");
    assert_mentions(&server.log(), cause);
    c.ok("SET other works");
}

#[test]
fn only_the_servers_user_can_read_them() {
    let files = stopped_with_a_lock();
    let mode = |file| fs::metadata(file).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        Vec::from_iter(files.journal_files().iter().map(mode)),
        [0o600; 2]
    );
}

#[test]
fn a_damaged_or_newer_file_stops_grants_and_is_left_as_it_is() {
    for (offset, cause) in [(7, "newer version"), (2, "damaged"), (70, "damaged")] {
        let mut server = stopped_with_a_lock();
        let file = File::options()
            .read(true)
            .write(true)
            .open(live_file(&server))
            .unwrap();
        let mut byte = [0];
        file.read_exact_at(&mut byte, offset).unwrap();
        file.write_all_at(&[byte[0] ^ 0x40], offset).unwrap();
        let before = contents(&server);
        server.restart();
        assert_refuses(&server, cause);
        server.shut_down();
        assert!(contents(&server) == before);
    }
}

#[test]
fn so_does_a_missing_half() {
    let mut server = stopped_with_a_lock();
    fs::remove_file(live_file(&server)).unwrap();
    server.restart();
    assert_refuses(&server, "missing");
}

#[test]
fn files_that_cannot_be_opened_stop_grants_until_they_can() {
    let mut server = stopped_with_a_lock();
    let (file, aside) = (live_file(&server), server.dir().join("aside"));
    fs::rename(&file, &aside).unwrap();
    fs::create_dir(&file).unwrap();
    server.restart();
    assert_refuses(&server, "cannot be written");
    server.pause();
    fs::remove_dir(&file).unwrap();
    fs::rename(&aside, &file).unwrap();
    server.resume();
    let mut c = server.connect();
    wait_until("it grants", || c.info_int("lock_can_grant") == 1);
    assert_lock(&mut c, "k", &["A"], &[]);
}

#[test]
fn files_that_another_server_uses_stop_grants_unless_a_grace_covers_each_start() {
    let (first, mut c) = start();
    c.call("LOCK.ACQUIRE k A 900000").grant();
    let mut second = stopped_with_a_lock();
    for (own, used) in second.journal_files().iter().zip(first.journal_files()) {
        fs::remove_file(own).unwrap();
        fs::hard_link(used, own).unwrap();
    }
    second.restart();
    assert_refuses(&second, "another server is using it");
    second.restart_with(|b| b.config("lock.grace-ms 100"));
    second
        .connect()
        .call("LOCK.ACQUIRE k B 100 WAIT 50000")
        .grant();
    assert_mentions(&second.log(), "lives in memory");
    assert_lock(&mut c, "k", &["A"], &[]);
}

#[test]
fn a_copy_keeps_a_lone_servers_locks_under_new_ids() {
    let mut server = stopped_with_a_lock();
    let ids = |c: &mut Connection| ["lock_node_id", "lock_group_id"].map(|it| c.info_field(it));
    server.restart();
    let before = ids(&mut server.connect());
    server.shut_down();
    for file in server.journal_files() {
        let copy = file.with_extension("copy");
        fs::copy(&file, &copy).unwrap();
        fs::rename(copy, file).unwrap();
    }
    server.restart();
    let mut c = server.connect();
    assert_lock(&mut c, "k", &["A"], &[]);
    c.call("LOCK.ACQUIRE j A 90000").grant();
    assert!(ids(&mut c).iter().zip(&before).all(|(new, old)| new != old));
}

fn churn(c: &mut Connection, pairs: usize) {
    let script = "for n = 1, ARGV[1] do
        redis.call('LOCK.ACQUIRE', KEYS[1], string.rep('o', 500), 9000)
        redis.call('LOCK.RELEASE', KEYS[1], string.rep('o', 500))
    end";
    assert!(c.call(args!["EVAL", script, 1, "churn", pairs]).is_nil());
}

#[test]
fn they_take_turns_and_stay_small_in_their_first_dir() {
    let (mut server, mut c) = start_with("enable-protected-configs yes");
    let elsewhere = tempfile::tempdir().unwrap();
    c.ok(["CONFIG", "SET", "dir", elsewhere.path().to_str().unwrap()]);
    c.call("LOCK.ACQUIRE k A 900000").grant();
    let generation = || contents(&server).iter().map(|it| it[16]).max().unwrap();
    for _ in 0..4 {
        let before = generation();
        churn(&mut c, 900);
        wait_until("the journal has been rewritten", || generation() > before);
    }
    assert!(c.info_int("lock_journal_bytes") < 2_200_000);
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);
    server.restart();
    assert_lock(&mut server.connect(), "k", &["A"], &[]);
}

fn limit_file_size(server: &Server, bytes: &str) {
    let mut prlimit = Command::new("prlimit");
    prlimit.args([
        format!("--pid={}", server.pid()),
        format!("--fsize={bytes}:"),
    ]);
    assert!(prlimit.status().unwrap().success());
}

#[test]
fn files_that_cannot_grow_stop_grants_until_releases_make_room() {
    let (mut server, mut c) = start_with("lock.quorum-timeout-ms 50");
    c.call("LOCK.ACQUIRE k A 900000").grant();
    limit_file_size(&server, "1048576");
    let key = |n: usize| format!("{n}{}", "k".repeat(100_000));
    let mut acquire = |n| c.call(["LOCK.ACQUIRE", &key(n), "A", "90000"]);
    let refused = (0..20)
        .find(|&n| acquire(n).error_code().is_some())
        .unwrap();
    assert_mentions(
        &acquire(refused + 1).expect_error("NOQUORUM"),
        "cannot be written",
    );

    // A release is applied even if its reply is an error.
    (0..=refused).for_each(|n| _ = c.call(["LOCK.RELEASE", &key(n), "A"]));
    wait_until("it grants", || c.info_int("lock_can_grant") == 1);
    c.call("LOCK.ACQUIRE j A 90000").grant();
    server.restart();
    assert_eq!(server.connect().call("DBSIZE"), 2);
}
