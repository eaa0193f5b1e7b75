//! What the server can say about the commands and the data type.

use std::collections::HashSet;

use crate::support::*;

/// Each public command, the keywords of its syntax, and a flag that it must have.
const COMMANDS: [(&str, &str, &str); 15] = [
    (
        "lock.acquire",
        "WAIT KEEP DETECT HOLDS TOKEN SHARED LIMIT WEIGHT EPHEMERAL CLAMP ORFAIL",
        "write",
    ),
    ("lock.renew", "TOKEN CLAMP", "write"),
    ("lock.release", "HOLDS TOKEN AFTER BAR", "write"),
    (
        "lock.macquire",
        "WAIT KEEP DETECT HOLDS SHARED EPHEMERAL CLAMP ORFAIL",
        "write",
    ),
    ("lock.downgrade", "TOKEN", "write"),
    ("lock.check", "", "readonly"),
    ("lock.observe", "WAIT SEEN", "readonly"),
    ("lock.info", "OWNER COUNT", "readonly"),
    ("lock.history", "FROM TO BEFORE COUNT", "readonly"),
    ("lock.shardhistory", "FROM TO BEFORE COUNT", "readonly"),
    ("lock.newowner", "", "fast"),
    ("lock.break", "TOKEN OWNER ALL", "admin"),
    ("lock.scan", "MATCH OWNER MINWAITERS MINAGE COUNT", "admin"),
    ("lock.contended", "COUNT", "admin"),
    ("lock.tokenfloor", "", "admin"),
];

fn keywords(docs: &Reply) -> Vec<String> {
    let own = docs.get("token").map(Reply::text);
    let nested = docs.get("arguments").map_or(&[][..], Reply::items);
    let all = own.into_iter().chain(nested.iter().flat_map(keywords));
    all.flat_map(|token| token.split(' ').next().map(str::to_owned))
        .collect()
}

#[test]
fn command_docs_give_each_commands_syntax() {
    let (_server, mut c) = start();
    for (name, expected, flag) in COMMANDS {
        let docs = &c.call(["COMMAND", "DOCS", name]).items()[1].clone();
        assert!(!docs.field("summary").text().is_empty());
        assert_eq!(docs.field("module"), &"lock");
        assert_eq!(keywords(docs).join(" "), expected, "{name}");
        let flags = c.call(["COMMAND", "INFO", name]).items()[0].items()[2].texts();
        assert!(flags.iter().any(|f| f == flag), "{name}: {flags:?}");
    }
}

#[test]
fn key_specs_find_the_keys_and_say_whether_they_are_written() {
    let (_server, mut c) = start();
    for (command, keys, access) in [
        ("LOCK.ACQUIRE k A 1 WAIT 5", "k", "RW"),
        ("LOCK.RENEW k A 1", "k", "RW"),
        ("LOCK.RELEASE k A", "k", "RW"),
        ("LOCK.DOWNGRADE k A", "k", "RW"),
        ("LOCK.BREAK k ALL", "k", "RW"),
        ("LOCK.CHECK k 1", "k", "RO"),
        ("LOCK.OBSERVE k WAIT 5", "k", "RO"),
        ("LOCK.INFO k COUNT 1", "k", "RO"),
        ("LOCK.HISTORY k COUNT 1", "k", "RO"),
        ("LOCK.MACQUIRE 1 x A 1", "x", "RW"),
        ("LOCK.MACQUIRE 3 x y z A 1 WAIT 5", "x y z", "RW"),
    ] {
        assert_eq!(
            c.call(format!("COMMAND GETKEYS {command}"))
                .texts()
                .join(" "),
            keys
        );
        for key in c.call(format!("COMMAND GETKEYSANDFLAGS {command}")).items() {
            assert_eq!(key.items()[1].texts()[0], access, "{command}");
        }
    }
    for keyless in ["LOCK.SCAN 0 MATCH k", "LOCK.TOKENFLOOR 5"] {
        c.call(format!("COMMAND GETKEYS {keyless}"))
            .expect_error("ERR");
    }
}

#[test]
fn the_module_and_its_type_have_their_names_and_the_packages_version() {
    let (_server, mut c) = start();
    let modules = c.call("MODULE LIST");
    let ours = (modules.items().iter()).find(|it| it.field("name") == &"lock");
    let number = ours.unwrap().field("ver").int();
    let version = format!(
        "{}.{}.{}",
        number / 10_000,
        number / 100 % 100,
        number % 100
    );
    assert_eq!(version, env!("CARGO_PKG_VERSION"));
    c.call("LOCK.ACQUIRE k A 90000").grant();
    assert_eq!(c.call("TYPE k"), "hold-fast");
    c.call("MODULE UNLOAD lock").expect_error("ERR");
}

#[test]
fn memory_usage_grows_with_owners_and_holders() {
    let (_server, mut c) = start();
    c.call("LOCK.ACQUIRE a A 90000").grant();
    c.call(format!("LOCK.ACQUIRE b {} 90000", "x".repeat(500)))
        .grant();
    c.pipeline((0..100).map(|n| format!("LOCK.ACQUIRE c {n:0100} 90000 SHARED")));
    let [small, long, many] = ["a", "b", "c"].map(|key| c.call(["MEMORY", "USAGE", key]).int());
    assert!(
        small > 0 && long >= small + 450 && many >= 100 * 100,
        "{small} {long} {many}"
    );
}

#[test]
fn the_digest_tells_every_stored_difference() {
    let (_server, mut c) = start();
    let mut seen = HashSet::new();
    for change in [
        "LOCK.ACQUIRE k A 90000",
        "LOCK.ACQUIRE k A 1",
        "LOCK.RENEW k A 200000",
        "LOCK.DOWNGRADE k A",
        "LOCK.ACQUIRE k B 90000 SHARED",
    ] {
        assert_eq!(c.call(change).error_code(), None);
        let digest = c.call("DEBUG DIGEST-VALUE k").texts();
        c.ok("DEBUG RELOAD");
        assert_eq!(c.call("DEBUG DIGEST-VALUE k").texts(), digest);
        assert!(seen.insert(digest), "{change}");
    }
}

#[test]
fn the_slow_log_monitors_and_statistics_see_the_clients_command_and_not_its_record() {
    let (server, mut c) = start_with("appendonly yes\nslowlog-log-slower-than 0");
    let mut monitor = server.connect();
    monitor.ok("MONITOR");
    let commands = ["LOCK.ACQUIRE k A 90000 HOLDS 1", "LOCK.RENEW k A 200000"];
    for command in commands {
        assert_eq!(c.call(command).error_code(), None);
        assert_eq!(
            c.call("SLOWLOG GET 1").items()[0].items()[3]
                .texts()
                .join(" "),
            command
        );
    }
    let lines = std::iter::repeat_with(|| monitor.receive().text().replace('"', ""));
    for (command, line) in commands
        .iter()
        .zip(lines.filter(|line| !line.contains("SLOWLOG")))
    {
        assert!(line.ends_with(command), "{line}");
    }
    assert!(
        c.info_field("cmdstat_lock.renew")
            .unwrap()
            .starts_with("calls=1,")
    );
    assert_eq!(c.info_field("cmdstat_lock.apply"), None);
}
