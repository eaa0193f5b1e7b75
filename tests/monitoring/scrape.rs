//! What reaches Prometheus is what INFO says.

use std::collections::BTreeMap;

use holdfast_testkit::{Cluster, Connection, Server, password_of};

use crate::stack::{Daemon, MANUAL, Stack, lock_and_release, node, repeat_until};

/// Leaves a different count in most counters, and a time in the histograms of waits and holds.
fn use_locks(server: &Server, c: &mut Connection) {
    c.call("LOCK.ACQUIRE k A 600000").grant();
    let mut waiter = server.connect();
    waiter.send("LOCK.ACQUIRE k B 600000 WAIT 600000");
    c.wait_for_waiters("k", 1);
    c.call("LOCK.RELEASE k A");
    waiter.receive().grant();
    c.pipeline(["LOCK.ACQUIRE k B 600000"; 3]);
    c.pipeline(["LOCK.ACQUIRE k C 600000"; 4]);
    c.pipeline(["LOCK.RENEW k B 600000"; 5]);
    c.pipeline(["LOCK.RENEW k C 600000"; 6]);
}

/// Every number of `INFO lock`, under the name that the manual gives it in Prometheus.
fn expected_series(c: &mut Connection) -> BTreeMap<String, f64> {
    let table = |heading| MANUAL.split(heading).nth(1)?.split("\n\n").next();
    let [counters, texts] = ["| Counter |", "| Text |"].map(|it| table(it).unwrap());
    let info = c.call("INFO lock").text();
    let fields = (info.lines()).filter_map(|line| line.strip_prefix("lock_")?.split_once(':'));
    let mut series = BTreeMap::new();
    for (name, value) in fields {
        let mut add = |name: String, value: &str, per_unit: f64| {
            series.insert(name, value.parse::<f64>().unwrap() / per_unit);
        };
        if let Some(name) = name.strip_suffix("_histogram_us") {
            for (part, value) in value.split(',').map(|pair| pair.split_once('=').unwrap()) {
                let bucket = |bound: f64| format!("{name}_seconds_bucket le={bound}");
                match part {
                    "sum" => add(format!("{name}_seconds_sum"), value, 1e6),
                    "count" => {
                        add(format!("{name}_seconds_count"), value, 1.0);
                        add(bucket(f64::INFINITY), value, 1.0);
                    }
                    _ => add(bucket(part[3..].parse::<f64>().unwrap() / 1e6), value, 1.0),
                }
            }
        } else if let Some(name) = name.strip_suffix("_ms") {
            add(format!("{name}_seconds"), value, 1e3);
        } else if counters.contains(&format!("`{name}`")) {
            add(format!("{name}_total"), value, 1.0);
        } else if !name.ends_with("_us") && !texts.contains(&format!("`{name}`")) {
            assert!(MANUAL.contains(&format!("`{name}`")), "{name}");
            add(name.into(), value, 1.0);
        }
    }
    series.insert("primary".into(), 1.0);
    series.insert("max_clients".into(), c.info_int("maxclients") as f64);
    series
}

fn scraped_series(stack: &Stack) -> BTreeMap<String, f64> {
    let series = stack.query(r#"{__name__=~"holdfast_.+"}"#).into_iter();
    let named = series.map(|(labels, value)| {
        let name = &labels["__name__"].as_str().unwrap()["holdfast_".len()..];
        assert!(labels["key"].is_null() && labels["group"] == "locks");
        match labels["le"].as_str().map(|le| le.parse::<f64>().unwrap()) {
            Some(bound) => (format!("{name} le={bound}"), value),
            None => (name.into(), value),
        }
    });
    named.collect()
}

#[test]
fn every_field_arrives_exactly_and_follows_resetstat() {
    let server = node().start();
    let mut c = server.connect();
    use_locks(&server, &mut c);
    let stack = Stack::watch([&server], || {});
    let agrees_on_renewals = |c: &mut Connection, count: f64| {
        let mut scraped = BTreeMap::new();
        repeat_until("the count has arrived", || {
            scraped = scraped_series(&stack);
            scraped.get("renewals_total") == Some(&count)
        });
        assert_eq!(scraped, expected_series(c));
        ["wait", "hold"].map(|name| scraped[&format!("{name}_seconds_count")])
    };
    assert_eq!(agrees_on_renewals(&mut c, 5.0), [1.0, 1.0]);
    c.ok("CONFIG RESETSTAT");
    assert_eq!(agrees_on_renewals(&mut c, 0.0), [0.0, 0.0]);

    let examples = MANUAL.split("```promql\n").nth(1).unwrap();
    for query in examples.lines().take_while(|line| *line != "```") {
        repeat_until(query, || stack.query(query).len() == 1);
    }
}

/// Scrapes once, and asserts that the server is up and gives this reason.
#[track_caller]
fn assert_reason(exporter: &Daemon, reason: &str) {
    let page = exporter.get("metrics", &[]);
    let result = format!("holdfast_cannot_grant reason={reason}\"");
    assert!(page.contains("\nredis_up 1\n"), "{}", exporter.log());
    assert!(page.contains(&result), "{page}");
}

#[test]
fn a_server_in_trouble_is_still_scraped() {
    let (server, mut primary) = (node().start(), node().start());
    let (exporter, mut c) = (Daemon::exporter(&server), server.connect());
    lock_and_release(&mut c);
    for (fault, cure) in [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        ("CLIENT PAUSE 600000 WRITE", "CLIENT UNPAUSE"),
        (
            "CONFIG SET min-replicas-to-write 1",
            "CONFIG SET min-replicas-to-write 0",
        ),
    ] {
        c.ok(fault);
        assert_reason(&exporter, "writes-refused");
        c.ok(cure);
    }
    primary.kill();
    c.ok("CONFIG SET replica-serve-stale-data no");
    c.ok(format!("REPLICAOF 127.0.0.1 {}", primary.port()));
    assert_reason(&exporter, "replica");
    assert!(
        !exporter.log().contains("level=error"),
        "{}",
        exporter.log()
    );
}

#[test]
fn the_exporter_gives_its_password_to_no_other_server_page_or_log() {
    let (mut server, other) = (node().start(), node().start());
    let exporter = Daemon::exporter(&server);
    let mut c = other.connect();
    exporter.get("scrape", &[("target", &other.address())]);
    assert!(c.info_int("total_connections_received") > 1);
    assert_eq!(c.info_field("cmdstat_auth"), None);

    let mut shown = exporter.get("metrics", &[]);
    assert!(shown.contains("\nredis_up 1\n"), "{}", exporter.log());
    server.kill();
    shown += &exporter.get("metrics", &[]);
    shown += &exporter.log();
    assert!(!shown.contains(&password_of("exporter")), "{shown}");
}

#[test]
fn a_cluster_node_is_scraped_while_its_cluster_is_down() {
    let cluster = Cluster::start_with(&node(), 1, 1);
    let [primary, replica] = [0, 1].map(|node| Daemon::exporter(&cluster.nodes[node]));
    assert_reason(&replica, "replica");
    let mut c = cluster.connect(0);
    c.ok("CONFIG SET cluster-require-full-coverage yes");
    c.ok("CLUSTER DELSLOTS 0");
    repeat_until("the cluster is down", || {
        c.call("CLUSTER INFO").text().contains("cluster_state:fail")
    });
    assert_reason(&primary, "writes-refused");
    assert!(!primary.log().contains("level=error"), "{}", primary.log());
}
