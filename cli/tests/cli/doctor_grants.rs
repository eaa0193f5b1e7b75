//! Each thing that stops one server from granting. `doctor` fails, and names the cause and its cure.

use std::fs;
use std::os::unix::fs::{FileExt, symlink};

use holdfast_testkit::{Builder, Connection, FakeClock, Port, Server, wait_until};

use crate::doctor::assert_line;
use crate::process::{Finished, holdfast};

/// The second cannot try an acquire.
const USERS: &str = "user default on nopass ~* &* +@all\nuser oncall on >pw ~* +@all -lock.acquire";

const VERSION_BYTE: u64 = 7;

fn node() -> Builder {
    Server::builder().config(USERS)
}

fn start() -> (Server, Connection) {
    let server = node().start();
    let connection = server.connect();
    (server, connection)
}

fn doctor_as(user: &str, server: &Server) -> Finished {
    holdfast(&format!("redis://{user}{}", server.address()), "doctor")
}

#[track_caller]
fn assert_cannot_grant(server: &Server, cause: &str, cure: &str) {
    for user in ["", "oncall:pw@"] {
        let done = doctor_as(user, server);
        assert_line(&done, "grants", "FAIL", &[cause, cure]);
        assert!(
            done.code == 1 && !done.stdout.contains("can grant"),
            "{done:?}"
        );
    }
}

#[track_caller]
fn assert_can_grant(server: &Server) {
    let done = doctor_as("", server);
    assert_line(&done, "grants", "ok", &["can grant now"]);
    assert_eq!(done.code, 0, "{done:?}");
}

#[test]
fn asking_changes_nothing() {
    let (server, mut c) = start();
    let state = |c: &mut Connection| {
        [
            "lock_token_floor",
            "lock_refusals",
            "lock_notheld",
            "rdb_changes_since_last_save",
        ]
        .map(|it| c.info_int(it))
    };
    let before = state(&mut c);
    assert_can_grant(&server);
    assert_eq!(state(&mut c), before);
}

#[test]
fn a_grace_period() {
    let server = node().module_args("grace-ms 900000").start();
    assert_cannot_grant(&server, "grace", "LOCK.RECOVER FORCE");
}

#[test]
fn a_journal_from_a_later_release() {
    let (mut server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 600000").grant();
    server.shut_down();
    for half in ["a", "b"] {
        let name = format!("holdfast-{}-{half}.journal", server.port());
        let file = fs::File::options()
            .write(true)
            .open(server.dir().join(name));
        file.unwrap().write_all_at(&[200], VERSION_BYTE).unwrap();
    }
    server.restart();
    let said = server.connect().info_field("lock_cannot_grant_text");
    assert_cannot_grant(&server, ".journal", &said.unwrap());
}

#[test]
fn memory_that_is_full_or_nearly_so() {
    let (server, mut c) = start();
    c.ok("DEBUG POPULATE 20 filler 1000000");
    let used = c.info_int("used_memory");
    c.ok(format!("CONFIG SET maxmemory {}", used / 2));
    assert_cannot_grant(&server, "out of memory", "raise maxmemory");
    c.ok(format!("CONFIG SET maxmemory {}", used * 106 / 100));
    assert_can_grant(&server);
    assert_line(&doctor_as("", &server), "room", "warn", &["% of maxmemory"]);
}

#[test]
fn a_policy_that_evicts() {
    let (server, mut c) = start();
    c.ok("CONFIG SET maxmemory 1gb maxmemory-policy allkeys-lru");
    assert_cannot_grant(&server, "evict", "noeviction");
}

#[test]
fn a_snapshot_that_failed() {
    let server = node().config("save 3600 1").start();
    let mut c = server.connect();
    fs::create_dir(server.dir().join("dump.rdb")).unwrap();
    c.call("BGSAVE").text();
    wait_until("it has failed", || {
        c.info_field("rdb_last_bgsave_status").unwrap() == "err"
    });
    assert_cannot_grant(&server, "snapshot failed", "mend the disk");
}

#[test]
fn a_full_disk_under_the_log() {
    let mut server = node().config("appendonly yes\nappendfsync no").start();
    server.kill();
    let log = server.dir().join("appendonlydir/appendonly.aof.1.incr.aof");
    fs::remove_file(&log).unwrap();
    symlink("/dev/full", log).unwrap();
    server.restart();
    let mut c = server.connect();
    c.call("SET k v");
    wait_until("it has failed", || {
        c.info_field("aof_last_write_status").unwrap() == "err"
    });
    assert_cannot_grant(&server, "cannot write its AOF", "mend the disk");
}

#[test]
fn too_few_good_replicas_and_each_other_cause_at_once() {
    let server = node().module_args("grace-ms 900000").start();
    let mut c = server.connect();
    c.ok("CONFIG SET min-replicas-to-write 1");
    assert_cannot_grant(&server, "too few good replicas", "min-replicas-to-write");
    c.ok("CONFIG SET maxmemory 1");
    for cause in ["too few good replicas", "out of memory", "grace"] {
        assert_cannot_grant(&server, cause, "");
    }
}

#[test]
fn paused_writes() {
    let (server, mut c) = start();
    c.ok("CLIENT PAUSE 900000 WRITE");
    assert_cannot_grant(&server, "paused", "CLIENT UNPAUSE");
    c.ok("CLIENT UNPAUSE");
    assert_can_grant(&server);
}

#[test]
fn a_failover_that_waits() {
    let (server, mut c) = start();
    let replica = server.start_replica();
    replica.pause();
    c.ok("SET k v");
    c.ok("FAILOVER");
    let done = holdfast(&server.url(), "doctor --connect-timeout 2s");
    assert_line(
        &done,
        "grants",
        "FAIL",
        &["FAILOVER waits", "FAILOVER ABORT"],
    );
}

#[test]
fn a_replica_alone() {
    let gone = Port::reserve();
    let replica = node()
        .config(format!("replicaof 127.0.0.1 {}", gone.number()))
        .start();
    let cause = format!("replica of 127.0.0.1:{}", gone.number());
    assert_cannot_grant(&replica, &cause, "promote it");
}

#[test]
fn loading() {
    let slow = "key-load-delay 100000\nloading-process-events-interval-bytes 1024";
    let server = node().config(slow).config("rdbcompression no").start();
    let (mut c, mut loader) = (server.connect(), server.connect());
    c.ok("DEBUG POPULATE 2000 filler 2000");
    loader.send("DEBUG RELOAD");
    wait_until("it loads", || c.info_int("loading") == 1);
    let done = holdfast(&server.url(), "doctor --connect-timeout 3s");
    assert_line(&done, "grants", "FAIL", &["loading", "wait about"]);
    assert_ne!(done.code, 0);
}

#[test]
fn a_clock_beyond_the_last_token() {
    let clock = FakeClock::new(7_300_000_000);
    let server = clock.drive(node()).start();
    server
        .connect()
        .call("LOCK.ACQUIRE k A 1000")
        .expect_error("ERR");
    assert_cannot_grant(&server, "no token is left", "fix its clock");
}

#[test]
fn users_of_whom_none_may_lock() {
    let (server, mut c) = start();
    c.ok("ACL SETUSER default -lock.acquire");
    for rules in [
        "off ~* +@all",
        "on +@all",
        "on %R~* +@all",
        "on ~* +lock.renew",
    ] {
        c.ok(format!("ACL SETUSER app reset >pw {rules}"));
        assert_cannot_grant(&server, "no user", "ACL SETUSER");
    }
    for rules in [
        "~job:* +lock.acquire",
        "~[ab]:* +lock.acquire",
        "(~job:* +lock.acquire)",
    ] {
        c.ok(format!("ACL SETUSER app reset on >pw {rules}"));
        assert_can_grant(&server);
    }
    c.ok("ACL SETUSER oncall -acl|list");
    assert_line(
        &doctor_as("oncall:pw@", &server),
        "users",
        "warn",
        &["ACL LIST"],
    );
}

#[track_caller]
fn assert_out_of_reach(server: &Server, cure: &str) {
    assert_out_of_reach_at(&server.url(), cure);
}

#[track_caller]
fn assert_out_of_reach_at(url: &str, cure: &str) {
    let done = holdfast(url, "doctor --connect-timeout 2s");
    assert_line(&done, "reachable", "FAIL", &[cure]);
    assert_ne!(done.code, 0);
}

#[test]
fn a_server_that_is_paused_hangs_or_is_down() {
    let (mut server, mut c) = start();
    c.ok("CLIENT PAUSE 900000 ALL");
    assert_out_of_reach(&server, "CLIENT PAUSE");
    server.pause();
    assert_out_of_reach(&server, "restart a server that hangs");
    server.kill();
    assert_out_of_reach(&server, "start it");
}

#[test]
fn a_script_that_never_ends() {
    let (server, mut c) = start();
    c.ok("CONFIG SET busy-reply-threshold 1");
    let mut scripter = server.connect();
    scripter.send(["EVAL", "while true do end", "0"]);
    wait_until("it is busy", || c.call("PING").error_code() == Some("BUSY"));
    assert_out_of_reach(&server, "SCRIPT KILL");
    // Here it is SELECT that is refused.
    assert_out_of_reach_at(&(server.url() + "/2"), "wait for the script");
}

#[test]
fn connections_that_are_all_taken_or_nearly_so() {
    let (server, mut c) = start();
    let mut others = Vec::from_iter((0..39).map(|_| server.connect()));
    others.iter_mut().for_each(|it| _ = it.id());
    c.ok("CONFIG SET maxclients 44");
    assert_line(
        &doctor_as("", &server),
        "room",
        "warn",
        &["% of maxclients"],
    );
    c.ok("CONFIG SET maxclients 40");
    assert_out_of_reach(&server, "raise maxclients");
    // Here it is AUTH that is refused.
    let url = format!("redis://oncall:pw@{}", server.address());
    assert_out_of_reach_at(&url, "raise maxclients");
    holdfast(&url, "ls --connect-timeout 2s").assert_fails(69, "raise its maxclients");
}
