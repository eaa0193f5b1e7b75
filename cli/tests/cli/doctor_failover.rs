//! `doctor` fails when a failover could not keep the locks.

use holdfast_testkit::{Cluster, Connection, Deployed, Server, Setup};
use holdfast_testkit::{password_of, user_line, wait_for, wait_until};

use crate::doctor::assert_line;
use crate::process::{Finished, holdfast};

fn sentinel_setup() -> Deployed {
    let node = Server::builder().config("repl-diskless-sync-delay 0");
    let deployed = Setup::Sentinel.start(&node.passwords());
    // Neither a busy machine nor a broken login starts a failover.
    for sentinel in &deployed.sentinels {
        set_down_after(sentinel, 25_000);
    }
    await_report(&deployed, |done| done.code == 0);
    deployed
}

fn set_down_after(sentinel: &Server, ms: u64) {
    let command = format!("SENTINEL SET locks down-after-milliseconds {ms}");
    sentinel.connect().ok(command);
}

/// As the on-call user. It names only the first Sentinel, which leads to the others.
fn doctor(deployed: &Deployed) -> Finished {
    let url = deployed.sentinels[0].url_of("oncall");
    let url = url.replace("redis:", "redis-sentinel:");
    holdfast(&format!("{url}#locks"), "doctor")
}

#[track_caller]
fn await_report(deployed: &Deployed, is_it: impl Fn(&Finished) -> bool) -> Finished {
    wait_for("doctor has noticed", || {
        // Each run is a process that asks six servers.
        std::thread::sleep(std::time::Duration::from_millis(200));
        Some(doctor(deployed)).filter(&is_it)
    })
}

#[track_caller]
fn assert_comes_to_fail(deployed: &Deployed, problem: &str, words: &[&str]) {
    let done = await_report(deployed, |done| done.stdout.contains(problem));
    assert_line(&done, "sentinel", "FAIL", &[&[problem], words].concat());
    assert_eq!(done.code, 1, "{}", done.stdout);
}

fn renew_with(c: &mut Connection, lease_ms: u64) {
    c.call("LOCK.ACQUIRE k A 600000").grant();
    c.call(format!("LOCK.RENEW k A {lease_ms}")).int();
}

#[test]
fn a_sentinel_that_cannot_log_in_to_the_nodes_or_to_another_or_knows_no_other() {
    let deployed = sentinel_setup();
    let last = &deployed.sentinels[2];
    let mut c = last.connect();
    c.ok("SENTINEL SET locks auth-pass wrong");
    let problem = format!("log in to the node {}", deployed.nodes[0].address());
    assert_comes_to_fail(&deployed, &problem, &[&last.address(), "auth-pass"]);

    c.ok([
        "SENTINEL",
        "SET",
        "locks",
        "auth-pass",
        &password_of("sentinel"),
    ]);
    c.ok("SENTINEL CONFIG SET sentinel-pass wrong");
    let words = [&last.address(), "sentinel-pass"];
    assert_comes_to_fail(&deployed, "log in to the Sentinel", &words);

    for server in deployed.nodes.iter().chain([last]) {
        server.connect().ok("ACL SETUSER sentinel -publish");
    }
    assert_eq!(c.call("SENTINEL RESET locks"), 1);
    assert_comes_to_fail(&deployed, "does not know the Sentinel", &words[..1]);
}

#[test]
fn sentinels_whose_user_may_not_promote_or_that_are_too_slow() {
    let deployed = sentinel_setup();
    let mut replica = deployed.nodes[1].connect();
    for (rule, command) in [("slaveof", "SLAVEOF"), ("config|rewrite", "CONFIG REWRITE")] {
        replica.ok(format!("ACL SETUSER sentinel -{rule}"));
        assert_comes_to_fail(&deployed, command, &[&deployed.nodes[1].address()]);
        replica.ok(format!("ACL SETUSER sentinel +{rule}"));
    }

    let slow = &deployed.sentinels[1];
    set_down_after(slow, 30_000);
    let mut primary = deployed.nodes[0].connect();
    // It is never renewed, so a failover takes nothing from it.
    primary.call("LOCK.ACQUIRE brief A 9000").grant();
    let words = [&slow.address(), "down-after-milliseconds 30000", "1m 6s"];
    let assert_says = |status, code, lease| {
        let done = doctor(&deployed);
        assert_line(&done, "failover", status, &[&words[..1], &[lease]].concat());
        assert_eq!(done.code, code, "{}", done.stdout);
        done
    };
    assert_says("warn", 0, "default lease is 1m");
    renew_with(&mut primary, 66_000);
    assert_says("ok", 0, "in use is 1m 6s");
    renew_with(&mut primary, 65_000);
    assert_line(&assert_says("FAIL", 1, "1m 5s"), "failover", "FAIL", &words);
}

#[test]
fn a_new_primary_is_not_taken_for_one_that_is_out_of_reach() {
    let deployed = sentinel_setup();
    let mut c = deployed.sentinels[0].connect();
    c.ok("SENTINEL SET locks failover-timeout 60000");
    c.ok("SENTINEL FAILOVER locks");
    let old = format!("address={},", deployed.nodes[0].address());
    wait_until("the failover has ended", || {
        !c.call("INFO sentinel").text().contains(&old)
    });
    let report = doctor(&deployed).stdout;
    assert!(report.contains("failover"), "{report}");
    assert!(!report.contains("cannot reach"), "{report}");
}

#[test]
fn a_replica_that_the_others_could_not_follow() {
    let deployed = sentinel_setup();
    let replica = &deployed.nodes[1];
    for (change, command) in [
        ("SETUSER replication -lock.follow", "LOCK.FOLLOW"),
        ("DELUSER replication", "REPLCONF"),
    ] {
        let reply = replica.connect().call(format!("ACL {change}"));
        assert_eq!(reply.error_code(), None);
        let done = doctor(&deployed);
        let words = [&replica.address(), "log in as replication", command];
        assert_line(&done, "failover", "FAIL", &words);
        assert_eq!(done.code, 1);
    }
}

#[test]
fn a_node_that_lacks_a_command_of_the_sentinels() {
    let node = Server::builder().config("repl-diskless-sync-delay 0\nrename-command CONFIG ''");
    let deployed = Setup::Sentinel.start(&node);
    let done = holdfast(&deployed.nodes[0].url(), "doctor");
    assert_line(&done, "sentinel", "warn", &["CONFIG REWRITE", "renamed"]);
}

#[test]
fn a_cluster_whose_node_timeout_outlasts_the_leases() {
    let node = Server::builder().config(user_line("oncall"));
    let cluster = Cluster::start_with(&node.config("cluster-node-timeout 15000"), 2, 1);
    let doctor = || holdfast(&cluster.nodes[0].url_of("oncall"), "doctor");
    assert_line(&doctor(), "failover", "ok", &["default lease"]);
    renew_with(&mut cluster.connect_for("k"), 30_000);
    let done = doctor();
    let words = ["cluster-node-timeout 15000", "in use is 30s", "49s or more"];
    assert_line(&done, "failover", "FAIL", &words);
    assert_eq!(done.code, 1);
    for node in &cluster.nodes {
        node.connect().ok("CONFIG SET cluster-node-timeout 8000");
    }
    assert_eq!(doctor().code, 0);

    let mut c = cluster.connect_for("k");
    let token = c.lock_info("k").holders[0].token;
    let renewal = format!("LOCK.ACQUIRE k A 600000 TOKEN {token} EPHEMERAL 10000");
    c.call(renewal).grant();
    assert_line(&doctor(), "failover", "FAIL", &["linger in use is 10s"]);
}
