//! A panic while saving must not leave a file that passes for good.

use holdfast_testkit::build_debug_module;

use crate::support::*;

/// Every later save of this server panics.
fn start_panicking(config: &str, module_args: &str) -> (Server, Connection) {
    let builder = Server::builder().module(build_debug_module()).may_panic();
    let server = builder.config(config).module_args(module_args).start();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 900000").grant();
    c.save();
    c.ok("LOCK.PANIC SAVES");
    (server, c)
}

#[test]
fn a_panic_fails_a_save_and_leaves_the_last_good_file() {
    // The first panics while it saves the floor, with no lock left, and the second while it saves a lock.
    for (module_args, command) in [("", "DEL k"), ("save-token-floor no", "PING")] {
        let (mut server, mut c) = start_panicking("", module_args);
        c.call(command);
        c.call("SAVE").expect_error("ERR");
        c.call("BGSAVE").text();
        wait_until("the save has failed", || {
            c.info_field("rdb_last_bgsave_status").unwrap() == "err"
        });
        restart_from_own_files(&mut server);
        assert_lock(&mut server.connect(), "k", &["A"], &[]);
    }
}

#[test]
fn a_panic_fails_a_rewrite_and_leaves_the_old_aof() {
    for preamble in ["yes", "no"] {
        let config = format!("{DURABLE}\naof-use-rdb-preamble {preamble}");
        let (mut server, mut c) = start_panicking(&config, "");
        c.call("BGREWRITEAOF").text();
        wait_until("the rewrite has failed", || {
            c.info_field("aof_last_bgrewrite_status").unwrap() == "err"
        });
        restart_from_own_files(&mut server);
        assert_lock(&mut server.connect(), "k", &["A"], &[]);
    }
}

#[test]
fn a_dump_that_panicked_cannot_be_restored() {
    let (_server, mut c) = start_panicking("", "");
    let payload = c.call("DUMP k");
    c.call(args!["RESTORE", "copy", 0, payload.bytes()])
        .expect_error("ERR");
}
