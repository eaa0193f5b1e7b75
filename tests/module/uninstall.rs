//! Taking the module out again, as docs/operations.md describes.

use crate::support::*;

pub fn documented_removal_script() -> &'static str {
    let page = include_str!("../../docs/operations.md");
    let (_, section) = page.split_once("## Uninstalling").unwrap();
    let (_, script) = section.split_once("redis-cli EVAL '").unwrap();
    script.split_once('\'').unwrap().0
}

fn uninstall(config: &str, write_out: fn(&mut Connection)) {
    let (mut server, mut c) = start_with(config);
    c.ok("SET data kept");
    make_every_kind_of_change(&mut c);
    write_out(&mut c);

    server.restart_with(|b| b.module_args("save-token-floor no"));
    let mut c = server.connect();
    for db in [0, 3] {
        c.ok(format!("SELECT {db}"));
        assert!(c.call(["EVAL", documented_removal_script(), "0"]).is_nil());
    }
    write_out(&mut c);
    server.shut_down();

    server.restart_with(|b| b.without_module());
    assert_eq!(server.connect().call("GET data"), "kept");
    assert_eq!(server.connect().call("DBSIZE"), 1);
}

#[test]
fn a_server_without_the_module_opens_the_rdb_file() {
    uninstall("", Connection::save);
}

#[test]
fn a_server_without_the_module_opens_the_aof() {
    for preamble in ["yes", "no"] {
        uninstall(
            &format!("{DURABLE}\naof-use-rdb-preamble {preamble}"),
            rewrite_aof,
        );
    }
}

#[test]
fn a_file_that_holds_the_floor_does_not_open_without_the_module() {
    let (mut server, mut c) = start();
    c.pipeline(["LOCK.ACQUIRE k A 90000", "LOCK.RELEASE k A"]);
    c.save();
    let log = server.try_restart_with(|b| b.without_module()).unwrap_err();
    assert_mentions(&log, "hold-fast");
}
