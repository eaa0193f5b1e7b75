//! `holdfast doctor`.

use holdfast_testkit::{FakeClock, Server, wait_until};

use crate::process::{Finished, holdfast};

pub const DURABLE: &str = "appendonly yes\nappendfsync always";
const GRACE: &str = "max-lease-ms 10000 grace-ms 11000";

/// Asserts which checks of `node` are not ok, as `check:status`, and returns the exit code.
#[track_caller]
pub fn assert_findings(url: &str, node: &Server, expected: &[&str]) -> i32 {
    let done = holdfast(url, "doctor --json");
    let (findings, address) = (done.json(), format!("127.0.0.1:{}", node.port()));
    let mut findings = findings.as_array().unwrap().clone();
    findings.retain(|finding| finding["node"] == address);
    assert!(!findings.is_empty(), "{done:?}");
    findings.retain(|finding| finding["status"] != "ok");
    for finding in &findings {
        let cure = finding["cure"].as_str().unwrap();
        assert!(finding["detail"].as_str().unwrap().ends_with(cure));
    }
    let word = |f: &serde_json::Value| format!("{}:{}", f["check"], f["status"]).replace('"', "");
    let found: Vec<_> = findings.iter().map(word).collect();
    assert_eq!(found, expected, "{}", done.stdout);
    done.code
}

/// Asserts that a line of the report has this check, this status and all these words.
#[track_caller]
pub fn assert_line(done: &Finished, check: &str, status: &str, words: &[&str]) {
    let is_it = |line: &str| {
        line.split_whitespace().skip(1).take(2).eq([check, status])
            && words.iter().all(|word| line.contains(word))
    };
    assert!(
        done.stdout.lines().any(is_it),
        "{}{}",
        done.stdout,
        done.stderr
    );
}

#[test]
fn one_server_needs_a_synced_log_or_grace_and_no_eviction() {
    let server = Server::builder().config(DURABLE).start();
    let (url, mut c) = (server.url(), server.connect());
    assert_eq!(assert_findings(&url, &server, &[]), 0);
    c.ok("CONFIG SET appendfsync everysec");
    assert_eq!(assert_findings(&url, &server, &["persistence:fail"]), 1);
    assert!(holdfast(&url, "doctor").stdout.contains("FAIL"));
    c.ok("CONFIG SET lock.grace-ms 2");
    assert_findings(&url, &server, &["persistence:fail", "grace:warn"]);
    c.ok("CONFIG SET lock.max-lease-ms 1 maxmemory-policy volatile-lru");
    assert_findings(&url, &server, &[]);
    c.ok("CONFIG SET maxmemory 1gb");
    assert_findings(&url, &server, &["grants:fail", "eviction:fail"]);
    c.ok("CONFIG SET maxmemory 0");
    c.call("LOCK.TOKENFLOOR 4000000000000000").int();
    assert_eq!(assert_findings(&url, &server, &["clock:warn"]), 0);
}

#[test]
fn a_replica_needs_grace_for_the_leases_of_its_primary() {
    let grace = "max-lease-ms 500 grace-ms 1500";
    let node = Server::builder().config(DURABLE).module_args(grace);
    let primary = node.clone().start();
    let mut c = primary.connect();
    wait_until("it grants", || c.info_int("lock_can_grant") == 1);
    let replica = node.replica_of(&primary).start();
    replica.wait_for_sync_with(&primary);
    assert_eq!(assert_findings(&primary.url(), &replica, &[]), 0);
    c.ok("CONFIG SET lock.max-lease-ms 20000");
    assert_findings(&primary.url(), &replica, &["grace:fail"]);
    replica.connect().ok("CONFIG SET lock.grace-ms 0");
    assert_findings(&primary.url(), &replica, &["grace:fail"]);
}

#[test]
fn a_replica_without_the_module_or_with_a_wrong_clock_is_found() {
    let node = Server::builder().config(DURABLE).module_args(GRACE);
    let (primary, clock) = (node.clone().start(), FakeClock::new(-30));
    let late = clock.drive(node.replica_of(&primary)).start();
    late.wait_for_sync_with(&primary);
    assert_findings(&primary.url(), &late, &["grace:fail", "clock:fail"]);

    let primary = Server::builder().module_args("save-token-floor no").start();
    let bare = Server::builder().without_module().replica_of(&primary);
    let bare = bare.start();
    bare.wait_for_sync_with(&primary);
    assert_findings(&primary.url(), &bare, &["module:fail"]);
}

#[test]
fn a_default_user_that_cannot_replay_the_log_is_found() {
    let users = "user default off\nuser admin on >pw ~* +@all";
    let mut server = Server::builder().config(DURABLE).config(users).start();
    let url = format!("redis://admin:pw@127.0.0.1:{}", server.port());
    assert_findings(&url, &server, &["persistence:fail"]);
    for (rights, findings) in [
        ("~* &* +@all", &[][..]),
        ("~* +@all -@dangerous", &[]),
        ("~* +lock.release", &[]),
        ("~k* +@all", &["persistence:fail"]),
        ("~* +@all -lock.release", &["persistence:fail"]),
    ] {
        let users = users.replace("default off", &format!("default off {rights}"));
        server.restart_with(|_| Server::builder().config(DURABLE).config(users));
        assert_findings(&url, &server, findings);
    }
}

#[test]
fn settings_that_cannot_be_read_are_not_called_ok() {
    let rule = "user default on nopass ~* &* +@all -config";
    let server = Server::builder().config(rule).start();
    assert_findings(&server.url(), &server, &["settings:warn"]);

    let rule = "user default on nopass ~* &* +@all -acl";
    let server = Server::builder().config(DURABLE).config(rule).start();
    assert_findings(&server.url(), &server, &["persistence:warn"]);
}
