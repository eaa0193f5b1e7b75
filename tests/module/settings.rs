//! The `lock.*` settings.

use crate::support::*;

const DEFAULTS: [&str; 4] = ["31622400000", "no", "0", "yes"];

fn settings(server: &Server) -> [String; 4] {
    let all = server.connect().call("CONFIG GET lock.*");
    [
        "max-lease-ms",
        "allow-eviction",
        "grace-ms",
        "save-token-floor",
    ]
    .map(|name| all.field(&format!("lock.{name}")).text())
}

#[test]
fn settings_come_from_the_defaults_the_config_file_or_the_load_arguments() {
    assert_eq!(settings(&Server::start()), DEFAULTS);
    let pairs = [
        "max-lease-ms 5000",
        "allow-eviction yes",
        "grace-ms 7",
        "save-token-floor no",
    ];
    for builder in [
        Server::builder().config(pairs.map(|pair| format!("lock.{pair}")).join("\n")),
        Server::builder().module_args(pairs.join(" ")),
        Server::builder().module_args(pairs.join(" ").to_uppercase()),
    ] {
        assert_eq!(settings(&builder.start()), ["5000", "yes", "7", "no"]);
    }
}

#[test]
fn a_bad_load_argument_stops_the_server_and_is_named() {
    for arguments in [
        "max-lease 5",
        "max-lease-ms",
        "max-lease-ms 0",
        "grace-ms soon",
        "allow-eviction maybe",
    ] {
        let log = Server::builder()
            .module_args(arguments)
            .try_start()
            .expect_err(arguments);
        assert_mentions(&log, arguments.split(' ').next().unwrap());
        assert!(!log.contains("BUG REPORT"), "{log}");
    }
}

#[test]
fn config_set_refuses_bad_values_and_the_load_time_setting() {
    let (server, mut c) = start();
    for bad in [
        "max-lease-ms 0",
        "max-lease-ms 31622400001",
        "grace-ms -1",
        "allow-eviction 2",
        "save-token-floor no",
    ] {
        c.call(format!("CONFIG SET lock.{bad}")).expect_error("ERR");
    }
    assert_eq!(settings(&server), DEFAULTS);
}

#[test]
fn a_rewritten_config_file_keeps_what_was_set() {
    for arguments in ["", "max-lease-ms 7000"] {
        let mut server = Server::builder().module_args(arguments).start();
        server
            .connect()
            .ok("CONFIG SET lock.max-lease-ms 5000 lock.allow-eviction yes");
        server.connect().ok("CONFIG REWRITE");
        server.restart();
        assert_eq!(
            settings(&server),
            ["5000", "yes", "0", "yes"],
            "{arguments}"
        );
    }
}

#[test]
fn a_lease_above_the_maximum_is_refused_and_existing_ones_stand() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE k A 900000").grant();
    c.ok("CONFIG SET lock.max-lease-ms 90000");
    for command in ["ACQUIRE j", "ACQUIRE k", "RENEW k", "MACQUIRE 1 j"] {
        let text = c
            .call(format!("LOCK.{command} A 90001"))
            .expect_error("ERR");
        assert_mentions(&text, "lease-ms");
        assert_mentions(&text, "90000");
    }
    c.call("LOCK.ACQUIRE j A 90000").grant();
    c.ok("DEBUG RELOAD");
    assert_fresh(c.call("LOCK.RENEW k A 90000").int(), 900_000);
}
