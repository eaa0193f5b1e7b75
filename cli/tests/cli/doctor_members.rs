//! What `doctor` says of a group's members.

use holdfast_testkit::{Cluster, Proxy, Server, start_group, wait_for_members, wait_until};

use crate::doctor::{assert_findings, assert_line};
use crate::process::{Finished, holdfast};

fn doctor(primary: &Server) -> Finished {
    holdfast(&primary.url(), "doctor")
}

/// Waits until `server` has this value in `INFO lock`, and returns the text that explains it.
#[track_caller]
fn text_for(server: &Server, field: &str, value: &str) -> String {
    let mut c = server.connect();
    wait_until(&format!("{field} is {value}"), || {
        c.info_field(&format!("lock_{field}")).unwrap() == value
    });
    let text = format!("lock_{}_text", field.trim_end_matches("_reason"));
    c.info_field(&text).unwrap()
}

#[test]
fn a_stock_trio_passes_and_warns_before_it_stops() {
    let mut group = start_group(&Server::builder(), 3);
    let url = group[0].url();
    for node in &group {
        assert_eq!(assert_findings(&url, node, &[]), 0);
    }
    let state = "3 of 3 members are present, and 1 more may fail";
    assert_line(&doctor(&group[0]), "group", "ok", &[state]);

    group[2].kill();
    let warning = text_for(&group[0], "warning", "no-failure-tolerated");
    assert_eq!(assert_findings(&url, &group[0], &["group:warn"]), 0);
    assert_line(&doctor(&group[0]), "group", "warn", &[&warning]);

    group[1].kill();
    let refusal = text_for(&group[0], "cannot_grant_reason", "too-few-replicas");
    let done = doctor(&group[0]);
    assert_line(&done, "grants", "FAIL", &[&refusal]);
    assert_eq!(assert_findings(&url, &group[0], &["grants:fail"]), 1);
    let findings = holdfast(&url, "doctor --json").json();
    let mut findings = findings.as_array().unwrap().iter();
    let cure = &findings.find(|it| it["check"] == "grants").unwrap()["cure"];
    assert!(refusal.ends_with(cure.as_str().unwrap()), "{cure}");
}

#[test]
fn a_dead_member_of_five_is_named_with_a_command_that_drops_it() {
    let mut group = start_group(&Server::builder(), 5);
    let id = group[4].connect().info_field("lock_node_id").unwrap();
    let (name, forget) = (format!(":{}", group[4].port()), format!("LOCK.FORGET {id}"));
    group[4].kill();
    let mut c = group[0].connect();
    wait_until("it is missed", || c.info_int("lock_members_present") == 4);
    let words = ["1 more may fail", &name, &forget];
    assert_line(&doctor(&group[0]), "group", "warn", &words);
    c.ok(forget);
    wait_for_members(&group[0], 4);
    assert_findings(&group[0].url(), &group[0], &[]);
}

#[test]
fn a_pair_warns_unless_it_has_a_witness_or_its_replica_never_joins() {
    let pair = start_group(&Server::builder(), 2);
    assert_eq!(
        assert_findings(&pair[0].url(), &pair[0], &["group:warn"]),
        0
    );

    let cluster = Cluster::start_with(&Server::builder(), 2, 1);
    for node in &cluster.nodes {
        assert_eq!(assert_findings(&cluster.urls()[0], node, &[]), 0);
    }

    let reading = start_group(&Server::builder().config("replica-priority 0"), 2);
    let mut c = reading[1].connect();
    wait_until("it follows", || c.info_int("lock_following") == 1);
    assert_findings(&reading[0].url(), &reading[0], &[]);
    assert_line(&doctor(&reading[0]), "group", "ok", &["no member"]);
}

#[test]
fn replicas_that_answer_doctor_but_not_their_primary() {
    let primary = Server::start();
    let link = Proxy::start(primary.port());
    let replica = Server::builder().config(format!("replicaof 127.0.0.1 {}", link.port()));
    let replicas = [replica.clone().start(), replica.start()];
    wait_for_members(&primary, 3);
    link.stall();
    let refusal = text_for(&primary, "cannot_grant_reason", "too-few-replicas");
    let mut c = replicas[0].connect();
    wait_until("it has noticed", || c.info_int("lock_following") == 0);
    assert_line(&doctor(&primary), "grants", "FAIL", &[&refusal]);
    assert_findings(&primary.url(), &replicas[0], &["group:warn"]);
}

#[test]
fn a_replica_that_may_not_follow_is_named_at_both_ends() {
    let user = "user copier on >pw -@all +psync +replconf +ping";
    let primary = Server::builder().config(user).start();
    let replica = Server::builder().config("masteruser copier\nmasterauth pw");
    let replica = replica.replica_of(&primary).start();
    replica.wait_for_sync_with(&primary);
    let cause = text_for(&replica, "warning", "cannot-follow");
    let effect = text_for(&primary, "warning", "replica-not-joined");
    let done = doctor(&primary);
    assert_line(&done, "group", "warn", &[&replica.address(), &cause]);
    assert_line(&done, "group", "warn", &[&primary.address(), &effect]);

    primary.connect().ok("ACL SETUSER copier +lock.follow");
    wait_for_members(&primary, 2);
    assert_findings(&primary.url(), &replica, &[]);
}

#[test]
fn opting_out_warns_only_with_a_replica() {
    let primary = Server::builder().module_args("quorum-nodes 1").start();
    assert_findings(&primary.url(), &primary, &[]);
    let _replica = primary.start_replica();
    let done = doctor(&primary);
    let words = [&primary.address(), "lock.quorum-nodes 1", "second holder"];
    assert_line(&done, "group", "warn", &words);
    assert_eq!(done.code, 0);
}

#[test]
fn nodes_with_a_fixed_number_must_agree_on_their_settings() {
    let settings = "quorum-nodes 3 max-lease-ms 400 quorum-timeout-ms 500 grace-ms 1000";
    let group = start_group(&Server::builder().module_args(settings), 3);
    let (url, mut replica) = (group[0].url(), group[1].connect());
    assert_eq!(assert_findings(&url, &group[1], &[]), 0);
    for (name, other, own) in [
        ("quorum-timeout-ms", 400, 500),
        ("max-lease-ms", 300, 400),
        ("grace-ms", 2000, 1000),
        ("quorum-nodes", 0, 3),
    ] {
        replica.ok(format!("CONFIG SET lock.{name} {other}"));
        let words = format!("lock.{name} is {other} here and {own} on");
        assert_line(&doctor(&group[0]), "settings", "FAIL", &[&words]);
        replica.ok(format!("CONFIG SET lock.{name} {own}"));
    }
}

#[test]
fn without_a_grace_period_their_longest_leases_may_differ() {
    let group = start_group(&Server::builder().module_args("quorum-nodes 3"), 3);
    group[1].connect().ok("CONFIG SET lock.max-lease-ms 90000");
    for node in &group {
        assert_eq!(assert_findings(&group[0].url(), node, &[]), 0);
    }
}
