//! Files of each format, which every release must go on loading.

use std::fs;

use holdfast_testkit::{Builder, project_root};

use crate::support::*;

struct Fixture {
    directory: &'static str,
    /// Key, then owner, token, holds, limit, deadline and weight. tests/fixtures/write.sh has the commands.
    holders: &'static [&'static str],
    /// The keys that have a DUMP payload.
    dumped: &'static [&'static str],
}

const FIXTURES: [Fixture; 2] = [
    Fixture {
        directory: "v1",
        holders: &[
            r#""\x00\xff" ["\xfe\r\n", 3786912000000003, 1, 1, 3786912004000]"#,
            r#""downgraded" ["alice", 3786912000000007, 1, 0, 3786912007000]"#,
            r#""exclusive" ["alice", 3786912000000000, 2, 1, 3786912005000]"#,
            r#""permits" ["alice", 3786912000000004, 1, 4, 3786912006000]"#,
            r#""readers" ["alice", 3786912000000001, 1, 0, 3786912002000]"#,
            r#""readers" ["bob", 3786912000000002, 1, 0, 3786912003000]"#,
        ],
        dumped: &["exclusive", "readers", "permits"],
    },
    Fixture {
        directory: "v2",
        holders: &[
            r#""\x00\xff" ["\xfe\r\n", 3786912000000005, 1, 1, 3786912004000]"#,
            r#""downgraded" ["alice", 3786912000000009, 1, 0, 3786912007000]"#,
            r#""exclusive" ["alice", 3786912000000000, 2, 1, 3786912005000]"#,
            r#""permits" ["alice", 3786912000000006, 1, 4, 3786912006000]"#,
            r#""readers" ["alice", 3786912000000001, 1, 0, 3786912002000]"#,
            r#""readers" ["bob", 3786912000000002, 1, 0, 3786912003000]"#,
            r#""remainder" ["alice", 3786912000000014, 0, 1, 3786912008000]"#,
            r#""weighted" ["alice", 3786912000000003, 0, 8, 3786912009000] x3"#,
            r#""weighted" ["alice", 3786912000000004, 1, 0, 3786912005000] x2"#,
            r#""weighted" ["bob", 3786912000000013, 1, 0, 3786912006000]"#,
        ],
        dumped: &["exclusive", "readers", "permits", "weighted", "remainder"],
    },
];

impl Fixture {
    fn read(&self, name: &str) -> Vec<u8> {
        let directory = project_root().join("tests/fixtures").join(self.directory);
        fs::read(directory.join(name)).unwrap()
    }

    fn assert_loads(&self, empty: Builder, files: &[&str]) {
        let add = |builder: Builder, name: &&str| builder.file(name, self.read(name));
        let server = files.iter().fold(empty, add).start();
        let mut c = server.connect();
        assert_eq!(stored_holders(&mut c), self.holders);
        assert_eq!(floor(&mut c), 4_000_000_000_000_000);
    }
}

#[test]
fn the_rdb_files_load() {
    for fixture in FIXTURES {
        fixture.assert_loads(Server::builder(), &["dump.rdb"]);
    }
}

#[test]
fn the_aofs_load() {
    let files = [
        "appendonlydir/appendonly.aof.manifest",
        "appendonlydir/appendonly.aof.2.base.aof",
        "appendonlydir/appendonly.aof.2.incr.aof",
    ];
    for fixture in FIXTURES {
        fixture.assert_loads(Server::builder().config("appendonly yes"), &files);
    }
}

#[test]
fn the_dump_payloads_restore() {
    for fixture in FIXTURES {
        let (_server, mut c) = start();
        for key in fixture.dumped {
            c.ok(args![
                "RESTORE",
                key,
                0,
                fixture.read(&format!("{key}.dump"))
            ]);
        }
        let mut expected = fixture.holders.to_vec();
        expected.retain(|line| fixture.dumped.iter().any(|key| line[1..].starts_with(key)));
        assert_eq!(stored_holders(&mut c), expected);
    }
}

#[test]
fn the_journal_opens() {
    let mut server = Server::start();
    delete_journal(&mut server);
    for half in ['a', 'b'] {
        let name = |port| format!("holdfast-{port}-{half}.journal");
        let fixture = project_root()
            .join("tests/fixtures/journal-1")
            .join(name(0));
        fs::copy(fixture, server.dir().join(name(server.port()))).unwrap();
    }
    server.restart();
    let mut c = server.connect();
    assert_eq!(stored_holders(&mut c), FIXTURES[1].holders);
    assert_eq!(c.call("INFO keyspace").text().matches("keys=").count(), 1);
    let token = c.call("LOCK.ACQUIRE new A 1").grant().token;
    assert_eq!(token, 4_000_000_000_000_001);
}

#[test]
fn the_history_opens() {
    let (mut server, _) = start();
    server.kill();
    let fixture = project_root().join("tests/fixtures/history-1");
    for file in fs::read_dir(fixture).unwrap().flatten() {
        fs::copy(file.path(), server.history_folder().join(file.file_name())).unwrap();
    }
    server.restart();
    let mut c = server.connect();
    for (db, key, endings) in [
        (0, "permits", &["carol broken", "bob released"][..]),
        (0, "readers", &["carol disconnected"]),
        (0, "undone", &["bob undone", "alice released"]),
        (1, "deleted", &["alice destroyed"]),
        (1, "flushed", &["alice moved"]),
        (2, "flushed", &["alice flushed"]),
    ] {
        c.ok(format!("SELECT {db}"));
        assert_eq!(c.call(["LOCK.HISTORY", key]).endings(), endings);
    }
    c.ok("SELECT 0");
    assert_eq!(
        format!("{:?}", c.call("LOCK.HISTORY remainder").field("grants")),
        r#"[["owner", "alice", "token", 3786912000000014, "limit", 1, "start-ms", 3786912000000, "end-ms", 3786912000000, "ending", "released", "by", (nil), "kept-until-ms", 3786912008000]]"#
    );
}
