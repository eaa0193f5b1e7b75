//! Servers that are too old for the module. Apart from the other tests, because it installs them:
//! `cargo test --test old_server`.

use std::env;
use std::path::PathBuf;

use holdfast_testkit::{Server, installed_server, module_path, start_group};

fn redis_6() -> PathBuf {
    env::var_os("HOLDFAST_OLD_SERVER").map_or_else(|| installed_server("redis-6.2"), PathBuf::from)
}

#[test]
fn redis_6_is_refused_with_a_log_line_that_names_the_version_needed() {
    let log = Server::builder().binary(redis_6()).try_start().unwrap_err();
    let explains = |line: &str| line.contains("needs") && line.contains("7.0");
    assert!(log.lines().any(explains), "{log}");
    assert!(!log.contains("BUG REPORT"), "{log}");
}

#[test]
fn a_running_redis_6_survives_the_attempt() {
    let server = Server::builder().binary(redis_6()).without_module().start();
    let mut c = server.connect();
    c.call(["MODULE", "LOAD", module_path().to_str().unwrap()])
        .expect_error("ERR");
    c.call("LOCK.ACQUIRE k A 90000").expect_error("ERR");
    assert_eq!(c.call("PING"), "PONG");
}

#[test]
fn redis_7_0_4_is_refused_with_a_log_line_that_names_a_function_it_lacks() {
    let builder = Server::builder().binary(installed_server("redis-7.0.4"));
    let log = builder.try_start().unwrap_err();
    let explains = |line: &str| line.contains("7.0.5") && line.contains("GetAbsExpire");
    assert!(log.lines().any(explains), "{log}");
    assert!(!log.contains("BUG REPORT"), "{log}");
}

#[test]
fn redis_7_0_11_keeps_a_lock_through_a_failover() {
    let node = Server::builder().binary(installed_server("redis-7.0.11"));
    let mut pair = start_group(&node.module_args("quorum-timeout-ms 40000"), 2);
    let grant = pair[0].connect().call("LOCK.ACQUIRE k A 90000").grant();
    pair[0].kill();
    let mut c = pair[1].connect();
    c.ok("REPLICAOF NO ONE");
    assert!(c.call(format!("LOCK.CHECK k {}", grant.token)).int() > 0);
}
