//! The command and every client work on each set-up in deploy/, with their defaults and as its users.
//! Apart from the other tests, because it needs the clients' drivers: `make test-manual`.

#[allow(dead_code)]
#[path = "cli/process.rs"]
mod process;

use std::env;

use holdfast_conformance::{Acquire, Connect, Driver, Failure, Order};
use holdfast_testkit::{Deployed, SentinelGroup, Server, Setup};
use process::{holdfast, run};

/// In a Cluster, these are on three primaries.
const KEYS: [&str; 3] = ["a", "b", "c"];

#[test]
fn one_server() {
    defaults_work_on(Setup::Single);
}

#[test]
fn three_nodes_under_sentinel() {
    defaults_work_on(Setup::Sentinel);
}

#[test]
fn a_cluster() {
    defaults_work_on(Setup::Cluster);
}

fn defaults_work_on(setup: Setup) {
    let drivers =
        env::var("HOLDFAST_DRIVERS").expect("HOLDFAST_DRIVERS has commands, each ended by ;");
    let deployed = setup.start(&Server::builder().passwords());
    the_command_works(&deployed);
    for command in drivers.split_terminator(';') {
        a_client_works(&deployed, command);
    }
}

fn the_command_works(deployed: &Deployed) {
    let url = |user| match deployed.sentinels.first() {
        Some(it) => it.url_of(user).replace("redis:", "redis-sentinel:") + "#locks",
        None => deployed.nodes[0].url_of(user),
    };
    let ask = |words: &str| {
        let done = holdfast(&url("oncall"), &format!("{words} --json"));
        assert_eq!(done.code, 0, "{done:?}");
        done.json()
    };
    let findings = ask("doctor");
    let is_ok = |finding: &serde_json::Value| finding["status"] == "ok";
    assert!(
        findings.as_array().unwrap().iter().all(is_ok),
        "{findings:#}"
    );
    for key in KEYS {
        let script = "echo $HOLDFAST_TOKEN >token; read line";
        let mut job = run(&url("app"), key, script);
        let token = job.line_in("token");
        assert_eq!(
            ask(&format!("show {key}"))["holders"][0]["token"].to_string(),
            token
        );
        assert_eq!(ask("ls")[0]["key"], key);
        holdfast(&url("app"), &format!("break {key}")).assert_fails(77, "NOPERM");
        job.type_in("\n");
        assert_eq!(job.finish().code, 0);
        let history = ask(&format!("history {key}"));
        assert_eq!(history["grants"][0]["token"].to_string(), token);
    }
}

fn a_client_works(deployed: &Deployed, command: &str) {
    let client = Driver::start(command);
    let connect = Connect {
        urls: Vec::from_iter(deployed.seeds().iter().map(|it| it.url_of("app"))),
        retry_ms: 5000,
        label: None,
        cluster: (deployed.setup == Setup::Cluster).then_some(true),
        service: (deployed.setup == Setup::Sentinel).then(|| SentinelGroup::SERVICE.into()),
        tls_dir: None,
    };
    client.call(Order::Connect(connect)).ok();
    for key in KEYS {
        let lock = |grant: &str, wait_ms| Acquire {
            grant: grant.into(),
            keys: vec![key.into()],
            wait_ms,
            ..Acquire::default()
        };
        let first = client.call(lock("first", 0)).ok().tokens[0];
        client.call(lock("refused", 0)).fails(Failure::Busy);
        let waiting = client.send(lock("second", 30_000));
        let primary = &deployed.nodes[deployed.group_of(key)[0]];
        primary.connect().wait_for_waiters(key, 1);
        client.call(Order::Release { grant: "first" }).ok();
        assert!(waiting.reply().ok().tokens[0] > first, "{command}");
        client.call(Order::Release { grant: "second" }).ok();
    }
}
