//! Files of format version 1, which every release must go on loading.

use std::fs;

use holdfast_testkit::{Builder, project_root};

use crate::support::*;

/// Key, then owner, token, holds, limit and deadline. tests/fixtures/write.sh has the commands.
const HOLDERS: [&str; 6] = [
    r#""\x00\xff" ["\xfe\r\n", 3786912000000003, 1, 1, 3786912004000]"#,
    r#""downgraded" ["alice", 3786912000000007, 1, 0, 3786912007000]"#,
    r#""exclusive" ["alice", 3786912000000000, 2, 1, 3786912005000]"#,
    r#""permits" ["alice", 3786912000000004, 1, 4, 3786912006000]"#,
    r#""readers" ["alice", 3786912000000001, 1, 0, 3786912002000]"#,
    r#""readers" ["bob", 3786912000000002, 1, 0, 3786912003000]"#,
];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(project_root().join("tests/fixtures/v1").join(name)).unwrap()
}

fn assert_loads(builder: Builder) {
    let server = builder.start();
    let mut c = server.connect();
    assert_eq!(stored_holders(&mut c), HOLDERS);
    assert_eq!(floor(&mut c), 4_000_000_000_000_000);
}

#[test]
fn the_rdb_file_loads() {
    assert_loads(Server::builder().file("dump.rdb", fixture("dump.rdb")));
}

#[test]
fn the_aof_loads() {
    let names = ["manifest", "2.base.aof", "2.incr.aof"]
        .map(|n| format!("appendonlydir/appendonly.aof.{n}"));
    let empty = Server::builder().config("appendonly yes");
    assert_loads(
        names
            .iter()
            .fold(empty, |builder, name| builder.file(name, fixture(name))),
    );
}

#[test]
fn the_dump_payloads_restore() {
    let (_server, mut c) = start();
    for key in ["exclusive", "readers", "permits"] {
        c.ok(args!["RESTORE", key, 0, fixture(&format!("{key}.dump"))]);
    }
    assert_eq!(stored_holders(&mut c), HOLDERS[2..]);
}
