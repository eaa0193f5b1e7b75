//! URLs, passwords, TLS and Sentinel.

use std::process::Command;

use holdfast_conformance::{SECRET, Urls};
use holdfast_testkit::{Cluster, Port, SentinelGroup, Server, user_line};
use tempfile::TempDir;

use crate::process::holdfast;

const ACTIONS: [&str; 6] = [
    "run k -- true",
    "ls",
    "top -n 1 -d 100ms",
    "show k",
    "break k",
    "doctor",
];

#[test]
fn a_wrong_url_password_or_server_gives_one_line_and_no_password() {
    let config = "requirepass right-secret";
    let server = Server::builder().without_module().config(config).start();
    let (port, closed) = (server.port(), Port::reserve());
    let at = |password: &str, port: u16| format!("redis://{password}127.0.0.1:{port}");
    let briefly = "--connect-timeout 1s";
    for (url, option, code, cause) in [
        (
            at(":secret@", port).replace("redis", "http"),
            "",
            64,
            "URL is not valid",
        ),
        (at(":secret@", port) + "/x", "", 64, "database"),
        (
            format!("redis://localhost:{port}#secret@127.0.0.1"),
            "",
            64,
            "percent-encode",
        ),
        (at(":secret@", closed.number()), briefly, 69, "refused"),
        (at(":wrong-secret@", port), "", 77, "password"),
        (at("", port), "", 77, "password"),
        (
            at(":right-secret@", port),
            "",
            70,
            "not loaded the lock module",
        ),
    ] {
        for action in ACTIONS {
            let done = holdfast(&url, &format!("{option} {action}"));
            assert!(!format!("{done:?}").contains("secret"), "{done:?}");
            if action == "doctor" && code == 70 {
                assert!(done.code == 1 && done.stdout.contains("module is not loaded"));
            } else {
                done.assert_fails(code, cause);
            }
        }
    }
}

#[test]
fn help_and_usage_errors_show_no_password() {
    let closed = Port::reserve();
    let url = format!("redis://user:secret@127.0.0.1:{}", closed.number());
    for (line, code) in [
        ("--help", 0),
        ("run -h", 0),
        ("help doctor", 0),
        ("URL ls", 64),
        ("doctor URL", 64),
        ("show URL", 64),
        ("run URL -- true", 64),
        ("ls --uri=URL", 64),
        ("ls --json=URL", 64),
        ("ls -xURL", 64),
        ("ls --password secret", 64),
        ("run k --wait URL -- true", 64),
        ("run k --url URL", 64),
        ("ls --sentinel URL", 64),
        ("show redis-sentinel://:secret@host#name", 64),
        ("show unix:///socket?password=secret", 64),
    ] {
        let done = holdfast(&url, &line.replace("URL", &url));
        assert_eq!(done.code, code, "{line}: {done:?}");
        assert!(!format!("{done:?}").contains("secret"), "{line}: {done:?}");
    }
}

#[test]
fn the_sample_acl_lets_each_user_do_its_work() {
    let users = ["app", "oncall"].map(|user| user_line(user) + " >p/w@");
    let server = Server::builder().config(users.join("\n")).start();
    let url = |user| format!("redis://{user}:p%2Fw%40@127.0.0.1:{}", server.port());
    let done = holdfast(&url("app"), "run lock:k --min-time 1h -- true");
    assert_eq!((done.code, &*done.stderr), (0, ""));
    assert_eq!(holdfast(&url("app"), "show lock:k").code, 0);
    holdfast(&url("app"), "break lock:k").assert_fails(77, "NOPERM");
    for action in ["ls", "show lock:k", "doctor", "break lock:k"] {
        // The option wins over REDIS_URL.
        let done = holdfast(&url("app"), &format!("{action} --url {}", url("oncall")));
        assert_eq!(done.code, 0, "{done:?}");
    }
}

#[test]
fn tls_checks_the_server_and_presents_a_certificate() {
    let dir = TempDir::new().unwrap();
    let new_certificate = |name: &str, options: &str| {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
             -keyout {name}.key -out {name}.crt {options}"
        );
        let mut openssl = Command::new("openssl");
        let made = openssl.args(words.split_whitespace()).current_dir(&dir);
        let made = made.output().expect("openssl is installed");
        assert!(made.status.success(), "{made:?}");
    };
    new_certificate("ca", "");
    new_certificate("stranger", "");
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    new_certificate("leaf", &format!("-CA ca.crt -CAkey ca.key {leaf}"));
    let (dir, port) = (dir.path().display(), Port::reserve());
    let server = Server::builder().config(format!(
        "tls-port {}\ntls-cert-file {dir}/leaf.crt\ntls-key-file {dir}/leaf.key\n\
         tls-ca-cert-file {dir}/ca.crt",
        port.number()
    ));
    let server = server.start();
    let url = format!("rediss://127.0.0.1:{}", port.number());
    let trusting =
        |ca| format!("--cacert {dir}/{ca}.crt --cert {dir}/leaf.crt --cert-key {dir}/leaf.key");

    let with = |ca, action| holdfast(&url, &format!("{} {action}", trusting(ca)));
    assert_eq!(
        with("ca", "run k --min-time 1h -- echo ran").stdout,
        "ran\n"
    );
    assert_eq!(with("ca", "ls --json").json()[0]["key"], "k");
    with("stranger", "ls").assert_fails(69, "certificate");
    with("missing", "ls").assert_fails(64, "missing.crt");
    let in_clear = holdfast(&server.url(), &format!("{} ls", trusting("ca")));
    in_clear.assert_fails(64, "rediss://");
}

#[test]
fn sentinels_lead_to_the_primary() {
    let group = SentinelGroup::start_with(&Server::builder(), 1);
    let (closed, sentinel) = (Port::reserve(), group.sentinels[0].url());
    let dead = format!("redis://127.0.0.1:{}", closed.number());
    let service = SentinelGroup::SERVICE;
    let options = format!("--sentinel {dead} --sentinel {sentinel} --service {service}");
    let with = |action| holdfast(&dead, &format!("{options} {action}"));
    assert_eq!(with("run k --min-time 1h -- true").code, 0);
    assert_eq!(group.nodes[group.primary()].connect().call("EXISTS k"), 1);
    assert_eq!(with("ls --json").json()[0]["key"], "k");
    holdfast(&sentinel, "show k").assert_fails(64, "is a Sentinel");

    let of_celery = sentinel.replace("redis", "sentinel");
    let listed = holdfast(&of_celery, &format!("ls --json --service {service}"));
    assert_eq!(listed.json()[0]["key"], "k");
}

#[test]
fn each_url_means_what_the_table_says() {
    for urls in [Urls::Servers, Urls::UnixSockets, Urls::Sentinels] {
        urls.check(|url, key| {
            let done = holdfast(url, &format!("run {key} --min-time 1h -- true"));
            if done.code != 0 {
                assert!([64, 70, 77].contains(&done.code), "{url}: {done:?}");
                return Err(done.stderr);
            }
            let listed = holdfast(url, &format!("ls --json {key}"));
            assert_eq!(listed.json()[0]["key"], key, "{url}");
            let examined = holdfast(url, "doctor --connect-timeout 20s");
            assert!(
                examined.stdout.contains("can grant now"),
                "{url}: {examined:?}"
            );
            assert!(!format!("{examined:?}").contains(SECRET), "{examined:?}");
            Ok(())
        });
    }
}

#[test]
fn a_sentinel_that_names_a_deposed_primary_is_outvoted() {
    let mut cut_off = SentinelGroup::start_with(&Server::builder(), 1);
    let real = SentinelGroup::start_with(&Server::builder(), 0);
    cut_off.nodes[1].kill();
    let sentinels = [
        &cut_off.sentinels[0],
        &real.sentinels[0],
        &real.sentinels[1],
    ];
    let (hosts, service) = (
        sentinels.map(Server::address).join(","),
        SentinelGroup::SERVICE,
    );
    let url = format!("redis-sentinel://{hosts}#{service}");
    assert_eq!(holdfast(&url, "run -w 10s --min-time 1h k -- true").code, 0);
    assert_eq!(real.nodes[0].connect().call("EXISTS k"), 1);
    assert_eq!(holdfast(&url, "show k --json").json()["holder_count"], 1);
    assert_eq!(holdfast(&url, "ls --json").json()[0]["key"], "k");
}

#[test]
fn a_cluster_that_prefers_host_names_is_reached_by_them() {
    let node = Server::builder()
        .config("cluster-preferred-endpoint-type hostname\ncluster-announce-hostname localhost")
        .config("cluster-node-timeout 600000");
    let cluster = Cluster::start_with(&node, 2, 0);
    cluster.hide_address(1);
    let url = cluster.nodes[0].url();
    assert_eq!(holdfast(&url, "run a --min-time 1h -- true").code, 0);
    let listed = holdfast(&url, "ls --json");
    let node = format!("localhost:{}", cluster.nodes[1].port());
    assert!(
        listed.code == 0 && listed.json()[0]["node"] == node,
        "{listed:?}"
    );
}
