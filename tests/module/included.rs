//! Where `loadmodule` may stand if the server rewrites its file, as Sentinel makes it do at a failover.

use std::fs;

use holdfast_testkit::{Builder, module_path};

use crate::support::*;

const SETTING: &str = "lock.max-lease-ms 90000";

fn loadmodule() -> String {
    format!("loadmodule {:?}", module_path())
}

/// The server has entered its `dir` when it reads the last line.
fn including(lines: &str) -> Builder {
    let server = Server::builder().without_module().file("extra.conf", lines);
    server.config("include extra.conf")
}

/// Returns the server, the token of a lock on it, and its file as it was before the rewrite.
fn rewritten(builder: Builder) -> (Server, i64, String) {
    let server = builder.start();
    let original = fs::read_to_string(server.config_file()).unwrap();
    let mut c = server.connect();
    let token = c.call("LOCK.ACQUIRE k A 90000").grant().token;
    c.ok("CONFIG REWRITE");
    (server, token, original)
}

#[track_caller]
fn assert_restarts(server: &mut Server, token: i64) {
    server.restart();
    let mut c = server.connect();
    wait_until("it grants", || c.info_int("lock_can_grant") == 1);
    assert!(c.call(format!("LOCK.CHECK k {token}")).int() > 0);
    c.call("LOCK.ACQUIRE other A 90001").expect_error("ERR");
}

#[test]
fn loadmodule_in_the_main_file_outlives_rewrites_beside_included_settings() {
    let (mut server, token, _) = rewritten(including(SETTING).config(loadmodule()));
    assert_restarts(&mut server, token);
    server.connect().ok("CONFIG REWRITE");
    assert_restarts(&mut server, token);
}

fn assert_needs_a_fresh_file(included: &str, arguments: &[&str]) {
    let with_arguments = |builder| arguments.iter().copied().fold(builder, Builder::arg);
    let (mut server, token, original) = rewritten(with_arguments(including(included)));
    server.kill();
    let file = fs::read_to_string(server.config_file()).unwrap();
    let again = with_arguments(Server::builder().without_module().config(file)).try_start();
    assert_mentions(&again.expect_err("it aborts"), "already loaded");

    fs::write(server.config_file(), original).unwrap();
    assert_restarts(&mut server, token);
}

#[test]
fn loadmodule_in_an_included_file_needs_a_fresh_main_file_at_each_start() {
    assert_needs_a_fresh_file(&format!("{}\n{SETTING}", loadmodule()), &[]);
}

#[test]
fn loadmodule_as_an_argument_needs_a_fresh_main_file_at_each_start() {
    let module = module_path().to_str().unwrap();
    assert_needs_a_fresh_file(SETTING, &["--loadmodule", module]);
}
