//! MODULE LOAD on a running server, when it succeeds and when it is refused.
//!
//! A refused load leaks a little, so those tests kill their server before `make memcheck` can look.

use std::time::Instant;

use holdfast_testkit::module_path;

use crate::support::*;

fn load(c: &mut Connection, arguments: &str) -> Reply {
    let command = ["MODULE", "LOAD", module_path().to_str().unwrap()].into_iter();
    c.call(Vec::from_iter(command.chain(arguments.split_whitespace())))
}

/// On musl, a refused library stays in memory with its statics. Preloading has the same effect.
fn server_that_keeps_the_library() -> Server {
    let builder = Server::builder().without_module();
    builder.env("LD_PRELOAD", module_path()).start()
}

#[test]
fn the_module_loads_into_a_running_server() {
    let server = Server::builder().without_module().start();
    let mut c = server.connect();
    assert_eq!(load(&mut c, "max-lease-ms 90000"), "OK");
    load(&mut c, "").expect_error("ERR");
    c.call("LOCK.ACQUIRE k A 90001").expect_error("ERR");
    c.call("LOCK.ACQUIRE k A 20").grant();
    c.call("LOCK.ACQUIRE k B 90000 WAIT 50000").grant();
}

#[test]
fn a_server_that_has_one_of_the_commands_already_refuses_the_module_and_runs_on() {
    for arguments in ["", "quorum-nodes 3 max-lease-ms 1000 grace-ms 2000"] {
        let builder = Server::builder().without_module();
        let mut server = builder.config("rename-command ECHO lock.renew").start();
        let mut c = server.connect();
        load(&mut c, arguments).expect_error("ERR");
        assert_mentions(&server.log(), "refused to register lock.renew");
        let_pass(&mut c, A_FEW_TICKS_MS);
        assert_eq!(server.connect().call("LOCK.RENEW hello"), "hello");
        c.call("LOCK.ACQUIRE k A 1000").expect_error("ERR");
        server.kill();
    }
}

#[test]
fn the_next_load_inherits_no_setting_from_a_refused_one() {
    let mut server = server_that_keeps_the_library();
    let mut c = server.connect();
    load(&mut c, "allow-eviction yes max-lease-ms 5 grace-ms soon").expect_error("ERR");
    assert_eq!(load(&mut c, ""), "OK");
    let settings = c.call("CONFIG GET lock.*");
    assert_eq!(settings.field("lock.allow-eviction"), &"no");
    assert_eq!(
        settings.field("lock.max-lease-ms").text(),
        MAX_MS.to_string()
    );
    server.kill();
}

#[test]
fn the_grace_period_starts_at_the_load_that_succeeds() {
    let mut server = server_that_keeps_the_library();
    let mut c = server.connect();
    load(&mut c, "quorum-nodes 3 grace-ms 1").expect_error("ERR");
    let_pass(&mut c, A_FEW_TICKS_MS);
    let before = Instant::now();
    assert_eq!(load(&mut c, "quorum-nodes 0 grace-ms 90000"), "OK");
    let left = c.info_int("lock_grace_left_ms");
    assert!(
        left + before.elapsed().as_millis() as i64 >= 90_000,
        "{left}"
    );
    server.kill();
}
