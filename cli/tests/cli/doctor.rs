//! `holdfast doctor`.

use holdfast_testkit::{FakeClock, Server, wait_for_members};

use crate::process::{Finished, holdfast};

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
fn a_new_stock_server_passes_and_must_not_evict() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    assert_eq!(assert_findings(&url, &server, &[]), 0);
    c.ok("CONFIG SET maxmemory-policy volatile-lru");
    assert_findings(&url, &server, &[]);
    c.ok("CONFIG SET maxmemory 1gb");
    let refusing = ["grants:fail", "eviction:fail"];
    assert_eq!(assert_findings(&url, &server, &refusing), 1);
    c.ok("CONFIG SET maxmemory 0");
    c.call("LOCK.TOKENFLOOR 4000000000000000").int();
    assert_eq!(assert_findings(&url, &server, &["clock:warn"]), 0);
}

#[test]
fn a_replica_without_the_module_or_with_a_wrong_clock_is_found() {
    let (primary, clock) = (Server::start(), FakeClock::new(-30));
    let late = clock.drive(Server::builder().replica_of(&primary)).start();
    late.wait_for_sync_with(&primary);
    wait_for_members(&primary, 2);
    assert_findings(&primary.url(), &late, &["clock:fail"]);

    let primary = Server::builder().module_args("save-token-floor no").start();
    let bare = Server::builder().without_module().replica_of(&primary);
    let bare = bare.start();
    bare.wait_for_sync_with(&primary);
    assert_findings(&primary.url(), &bare, &["module:fail"]);
}

#[test]
fn it_needs_neither_config_nor_acl() {
    let rule = "user default on nopass ~* &* +@all -config -acl";
    let server = Server::builder().config(rule).start();
    assert_eq!(assert_findings(&server.url(), &server, &[]), 0);
}
