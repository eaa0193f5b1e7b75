//! `holdfast top`.

use std::time::Instant;

use holdfast_testkit::{Cluster, Connection, SentinelGroup, Server};
use holdfast_testkit::{wait_for, wait_until};
use serde_json::{Value, json};

use crate::process::{Finished, HOLDFAST, Process, holdfast};

/// A `holdfast top --json` that keeps running.
struct Top {
    process: Process,
    seen: usize,
}

impl Top {
    /// Returns once it has printed a refresh.
    fn start(url: &str, options: &str) -> Self {
        let words = format!("top --json -d 100ms {options}");
        let process = Process::start(url, HOLDFAST, words.split_whitespace());
        let mut top = Self { process, seen: 0 };
        top.next();
        top
    }

    #[track_caller]
    fn next(&mut self) -> Value {
        self.seen += 1;
        wait_for("top has refreshed", || {
            let output = self.process.read("stdout");
            let line = output.split_inclusive('\n').nth(self.seen - 1)?;
            Some(serde_json::from_str(line.strip_suffix('\n')?).unwrap())
        })
    }

    #[track_caller]
    fn until(&mut self, what: &str, mut shows: impl FnMut(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.next()).filter(&mut shows))
    }
}

fn once(url: &str, options: &str) -> Finished {
    holdfast(url, &format!("top -n 1 -d 100ms {options}"))
}

/// These fields of each row.
fn columns(rows: &Value, fields: &[&str]) -> Value {
    let row = |row: &Value| Value::from_iter(fields.iter().map(|&field| row[field].clone()));
    rows.as_array().unwrap().iter().map(row).collect()
}

/// Takes a lock, and lets it grow older than any that is taken later.
fn hold(c: &mut Connection, key: &str, owner_and_options: &str) {
    let (owner, options) = owner_and_options
        .split_once(' ')
        .unwrap_or((owner_and_options, ""));
    c.call(format!("LOCK.ACQUIRE {key} {owner} 600000 {options}"))
        .grant();
    wait_until("it has aged", || c.lock_info(key).holders[0].age_ms >= 200);
}

fn queue(connect: impl Fn() -> Connection, key: &str, count: i64) -> Vec<Connection> {
    let waiters = Vec::from_iter((0..count).map(|n| {
        let mut waiter = connect();
        waiter.send(format!("LOCK.ACQUIRE {key} W{n} 600000 WAIT 600000"));
        waiter
    }));
    connect().wait_for_waiters(key, count);
    waiters
}

#[test]
fn the_tables_have_the_longest_queues_and_holds_first() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    c.ok("SET string 1");
    hold(&mut c, "z", "A SHARED");
    hold(&mut c, "z", "B SHARED");
    hold(&mut c, "kept", "C");
    assert_eq!(c.call("LOCK.RELEASE kept C AFTER 600000"), 0);
    hold(&mut c, "a", "D");
    let _waiters = [("a", 2), ("z", 1)].map(|(key, n)| queue(|| server.connect(), key, n));
    wait_until("their arrivals are no longer conflicts", || {
        c.lock_info("z").waiters[0].waited_ms >= 2000
    });
    let mut top = Top::start(&url, "");
    let view = top.next();
    let contended = columns(&view["contended"], &["key", "waiter_count"]);
    assert_eq!(contended, json!([["a", 2], ["z", 1]]));
    let longest = columns(
        &view["longest"],
        &["key", "owner", "holder_count", "minimum_hold"],
    );
    assert_eq!(
        longest,
        json!([
            ["z", "A", 2, false],
            ["kept", "C", 1, true],
            ["a", "D", 1, false]
        ])
    );
    assert_eq!(view["longest_complete"], true);

    let text = once(&url, "--rows 2").stdout;
    let lines = Vec::from_iter(
        text.lines()
            .map(|line| Vec::from_iter(line.split_whitespace()).join(" ")),
    );
    assert!(lines[0].ends_with("Z grants a second: 0"), "{text}");
    assert_eq!(
        lines[3],
        format!("127.0.0.1:{} 0 0 0 0 3 yes", server.port())
    );
    assert_eq!(
        lines[5..8],
        ["MOST CONTENDED WAITERS CONFLICTS/S", "a 2 0", "z 1 0"]
    );
    assert_eq!(lines[9], "LONGEST HELD HELD LEFT WAITERS OWNER");
    assert!(
        lines[10].starts_with("z ") && lines[10].ends_with(" 1 A (+1)"),
        "{text}"
    );
    assert!(lines[11].ends_with(" 0 C (minimum hold)"), "{text}");
    assert_eq!(lines[12..], [""]);

    top.until("a key that is polled comes first", |view| {
        c.pipeline(["LOCK.ACQUIRE kept E 600000"; 5]);
        let first = &view["contended"][0];
        first["key"] == "kept" && first["conflicts_per_second"].as_u64() >= Some(3)
    });
    c.pipeline(["DEL kept", "SET kept string"]);
    top.until("a lock that has gone leaves the table", |view| {
        columns(&view["longest"], &["key"]) == json!([["z"], ["a"]])
    });
    let elsewhere = once(&format!("{url}?db=1"), "--json").json();
    assert_eq!(
        [&elsewhere["contended"], &elsewhere["longest"]],
        [&json!([]); 2]
    );
}

#[test]
fn a_rate_is_the_rise_since_the_last_refresh() {
    let server = Server::start();
    let mut c = server.connect();
    c.pipeline((0..500).map(|n| format!("LOCK.ACQUIRE before{n} A 600000")));
    let began = Instant::now();
    let mut top = Top::start(&server.url(), "");
    let calls = (0..300).map(|n| format!("LOCK.ACQUIRE k{} {n} 600000", n % 100));
    c.transaction(calls);
    let view = top.until("the grants show", |view| view["grants_per_second"] != 0.0);
    let rate = view["grants_per_second"].as_f64().unwrap();
    assert!(rate > 100.0 / began.elapsed().as_secs_f64(), "{view}");
    let rates = ["grants", "refusals", "timeouts", "lapses"];
    let rates = rates.map(|name| {
        view["nodes"][0][format!("{name}_per_second")]
            .as_f64()
            .unwrap()
    });
    assert_eq!(
        rates.map(|it| (100.0 * it / rate).round()),
        [100.0, 200.0, 0.0, 0.0]
    );
    assert_eq!(top.next()["grants_per_second"], 0.0);

    c.ok("CONFIG RESETSTAT");
    let view = top.until("the reset shows", |view| view["grants_per_second"] != 0.0);
    assert_eq!(view["grants_per_second"], Value::Null);
    assert_eq!(top.next()["grants_per_second"], 0.0);
}

#[test]
fn among_many_keys_each_refresh_does_bounded_work_and_the_oldest_are_found_in_the_end() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    let oldest = ["old1", "old2", "old3", "old4", "old5"];
    oldest.iter().for_each(|key| hold(&mut c, key, "A"));
    c.ok("DEBUG POPULATE 50000");
    c.pipeline((0..2000).map(|n| format!("LOCK.ACQUIRE new{n} A 600000")));

    assert!(once(&url, "").stdout.contains("\nLONGEST HELD SO FAR "));
    let scans = c.info_field("cmdstat_lock.scan").unwrap();
    assert!(scans.starts_with("calls=80,"), "{scans}");
    let view = Top::start(&url, "").until("the oldest are found", |view| {
        columns(&view["longest"], &["key"]) == json!(oldest.map(|key| [key]))
    });
    assert_eq!(view["longest_complete"], false);
}

#[test]
fn a_cluster_is_added_up_and_followed_through_a_failover() {
    let mut cluster = Cluster::start();
    let url = cluster.urls().remove(0);
    // These three are on three nodes.
    let _waiters = [("b", 1), ("c", 9), ("a", 4)].map(|(key, count)| {
        hold(&mut cluster.connect_for(key), key, "A");
        queue(|| cluster.connect_for(key), key, count)
    });
    let mut top = Top::start(&url, "--rows 2");
    let view = top.until("the queues are ranked", |view| {
        columns(&view["contended"], &["key"]) == json!([["c"], ["a"]])
    });
    assert_eq!(columns(&view["longest"], &["key"]), json!([["b"], ["c"]]));
    wait_until("the nodes' rates show together", || {
        for key in ["{a}x", "{b}x", "{c}x"] {
            let calls = [format!("LOCK.ACQUIRE {key} A 9000"), format!("DEL {key}")];
            cluster.connect_for(key).pipeline(calls);
        }
        let view = top.next();
        let rates = [0, 1, 2].map(|n| view["nodes"][n]["grants_per_second"].as_f64().unwrap());
        let total = view["grants_per_second"].as_f64().unwrap();
        assert!((total - rates.iter().sum::<f64>()).abs() < 1e-6, "{view}");
        !rates.contains(&0.0)
    });

    let old = cluster.owner_of(cluster.slot_of("b"));
    let new = cluster.replicas_of(old)[0];
    cluster.fail_over(new);
    let address = format!("127.0.0.1:{}", cluster.nodes[new].port());
    top.until("the new primary shows", |view| {
        view["longest"][0]["node"] == address && view["errors"] == json!([])
    });

    let dead = cluster.owner_of(cluster.slot_of("a"));
    for replica in cluster.replicas_of(dead) {
        cluster.nodes[replica].kill();
    }
    cluster.nodes[dead].kill();
    let (port, url) = (cluster.nodes[dead].port(), cluster.nodes[new].url());
    let partial = once(&url, "--json");
    partial.assert_fails(69, &port.to_string());
    let view = partial.json();
    assert_eq!(view["nodes"].as_array().unwrap().len(), 2);
    assert!(
        view["errors"][0]
            .as_str()
            .unwrap()
            .contains(&port.to_string())
    );
}

#[test]
fn the_primary_that_the_sentinels_name_is_followed() {
    let group = SentinelGroup::start_with(&Server::builder(), 1);
    let (sentinel, service) = (group.sentinels[0].url(), SentinelGroup::SERVICE);
    let options = format!("--sentinel {sentinel} --service {service}");
    let mut top = Top::start(&group.nodes[0].url(), &options);
    let only = |node: usize| json!([[format!("127.0.0.1:{}", group.links[node].port())]]);
    assert_eq!(columns(&top.next()["nodes"], &["node"]), only(0));
    let new = group.fail_over();
    top.until("the new primary shows", |view| {
        columns(&view["nodes"], &["node"]) == only(new)
    });
}

#[test]
fn a_node_of_a_cluster_that_is_down_still_has_its_line() {
    let cluster = Cluster::start_with(&Server::builder(), 1, 0);
    let mut c = cluster.connect(0);
    hold(&mut c, "k", "A");
    c.ok("CONFIG SET cluster-require-full-coverage yes");
    c.ok("CLUSTER DELSLOTS 1");
    wait_until("it is down", || c.info_int("lock_can_grant") == 0);
    let done = once(&cluster.nodes[0].url(), "");
    done.assert_fails(69, "CLUSTERDOWN");
    assert!(done.stdout.contains("  no: writes-refused\n"), "{done:?}");

    c.ok("FLUSHALL");
    c.ok("CLUSTER FLUSHSLOTS");
    once(&cluster.nodes[0].url(), "").assert_fails(69, "no node of the cluster has a slot");
}

#[test]
fn it_outlasts_its_server_and_says_why_one_cannot_grant() {
    let mut server = Server::start();
    let mut top = Top::start(&server.url(), "--connect-timeout 1s");
    server.kill();
    let view = top.until("the outage shows", |view| view["nodes"] == json!([]));
    assert_eq!(view["errors"].as_array().unwrap().len(), 1);
    server.restart_with(|it| it.config("maxmemory 1gb\nmaxmemory-policy allkeys-lru"));
    let view = top.until("it is back", |view| view["errors"] == json!([]));
    let node = columns(
        &view["nodes"],
        &["grants_per_second", "cannot_grant_reason"],
    );
    assert_eq!(node, json!([[null, "eviction"]]));
    assert!(once(&server.url(), "").stdout.contains("  no: eviction\n"));
}

#[test]
fn on_a_terminal_each_refresh_replaces_the_last() {
    let server = Server::start();
    let words = ["-qefc", "$HOLDFAST top -n 3 -d 100ms", "/dev/null"];
    let done = Process::start(&server.url(), "script", words).finish();
    let screens = Vec::from_iter(done.stdout.split("\x1b[H\x1b[J"));
    let tables = screens
        .iter()
        .map(|it| it.matches("MOST CONTENDED").count());
    assert_eq!((done.code, Vec::from_iter(tables)), (0, vec![0, 1, 1, 1]));
}

#[test]
fn the_sample_on_call_user_may_run_it_and_the_applications_may_not() {
    let server = Server::builder().passwords().start();
    hold(&mut server.connect(), "k", "A");
    let url = |user| server.url_of(user);
    assert_eq!(
        once(&url("oncall"), "--json").json()["longest"][0]["key"],
        "k"
    );
    once(&url("app"), "").assert_fails(77, "lock.contended");
}

#[test]
fn a_senseless_option_is_refused_by_name() {
    let server = Server::start();
    for (option, name) in [
        ("-d 0", "at least 100ms"),
        ("-d soon", "--interval"),
        ("-n 0", "--iterations"),
        ("--rows 0", "--rows"),
        ("--rows 1001", "--rows"),
    ] {
        let done = holdfast(&server.url(), &format!("top {option}"));
        assert!(done.code == 64 && done.stderr.contains(name), "{done:?}");
    }
}
