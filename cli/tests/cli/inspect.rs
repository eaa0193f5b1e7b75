//! `ls`, `show` and `break`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use holdfast_testkit::{Cluster, Connection, Server};
use serde_json::Value;

use crate::process::{HOLDFAST, Process, holdfast};

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let rows = list.as_array().unwrap().iter();
    rows.map(|row| row[field].as_str().unwrap()).collect()
}

fn address_of(connection: &mut Connection) -> String {
    let info = connection.call("CLIENT INFO").text();
    let address = info.split(' ').find_map(|word| word.strip_prefix("addr="));
    address.unwrap().to_owned()
}

#[test]
fn show_tells_who_holds_from_where_and_who_waits() {
    let server = Server::start();
    let (url, mut a, mut b) = (server.url(), server.connect(), server.connect());
    assert!(holdfast(&url, "show k").stdout.starts_with("k is free"));
    let addresses = [address_of(&mut a), address_of(&mut b)];
    let token = a.call("LOCK.ACQUIRE k alice 600000").grant().token;
    b.send("LOCK.ACQUIRE k bob 600000 WAIT 600000");
    a.wait_for_waiters("k", 1);

    let lock = holdfast(&url, "show k --json").json();
    assert_eq!(lock["mode"], "exclusive");
    assert_eq!(lock["holders"][0]["token"], token);
    assert_eq!(lock["holders"][0]["address"], addresses[0]);
    assert_eq!(lock["waiters"][0]["address"], addresses[1]);
    let table = holdfast(&url, "show k").stdout;
    for (owner, address) in ["alice", "bob"].iter().zip(&addresses) {
        let is_row = |line: &str| line.split_whitespace().take(2).eq([*owner, address]);
        assert!(table.lines().any(is_row), "{table}");
    }
}

#[test]
fn ls_lists_locks_alone_and_filters_them() {
    let server = Server::start();
    let (url, mut c, mut waiter) = (server.url(), server.connect(), server.connect());
    c.ok("SET job:string 1");
    c.pipeline(["job:1 A", "job:2 B", "other A"].map(|w| format!("LOCK.ACQUIRE {w} 600000")));
    waiter.send("LOCK.ACQUIRE job:2 C 600000 WAIT 600000");
    c.wait_for_waiters("job:2", 1);
    for (filter, keys) in [
        ("", &["job:1", "job:2", "other"][..]),
        ("job:*", &["job:1", "job:2"]),
        ("--owner A", &["job:1", "other"]),
        ("--min-waiters 1", &["job:2"]),
        ("--min-age 1h", &[]),
    ] {
        let list = holdfast(&url, &format!("ls --json {filter}")).json();
        assert_eq!(column(&list, "key"), keys);
    }
    assert_eq!(holdfast(&url, "ls").stdout.lines().count(), 4);
    c.pipeline((0..2500).map(|n| format!("LOCK.ACQUIRE many:{n} A 600000")));
    assert_eq!(holdfast(&url, "ls many:*").stdout.lines().count(), 2501);
    holdfast(&url, "show job:string").assert_fails(70, "WRONGTYPE");
}

#[test]
fn break_removes_the_chosen_holder_and_never_the_next() {
    let server = Server::start();
    let (url, mut c, mut next) = (server.url(), server.connect(), server.connect());
    let sharers = ["A", "B", "C", "D"].map(|o| format!("LOCK.ACQUIRE k {o} 600000 SHARED"));
    let token = c.pipeline(sharers)[1].grant().token;
    next.send("LOCK.ACQUIRE k next 600000 WAIT 600000");
    c.wait_for_waiters("k", 1);

    holdfast(&url, "break k").assert_fails(64, "k has 4 holders");
    holdfast(&url, "break k --owner Z").assert_fails(1, "no such holder");
    let removed = |choice: &str| holdfast(&url, &format!("break k --json {choice}")).json();
    assert_eq!(column(&removed("--owner A"), "owner"), ["A"]);
    assert_eq!(
        column(&removed(&format!("--token {token}")), "owner"),
        ["B"]
    );
    assert_eq!(column(&removed("--all"), "owner"), ["C", "D"]);
    assert_eq!(c.lock_info("k").owners(), ["next"]);
    assert!(holdfast(&url, "break k").stdout.starts_with("removed next"));
    holdfast(&url, "break k").assert_fails(1, "k is not held");
}

#[test]
fn control_bytes_in_keys_and_owners_stay_text() {
    let server = Server::start();
    let name = ["é's\x1b[2J\n\t\x7f\u{9b}\u{202e}\\".as_bytes(), b"\xff"].concat();
    let shown = r"é's\u{1b}[2J\n\t\u{7f}\u{9b}\u{202e}\\\xff";
    let acquire: [&[u8]; 4] = [b"LOCK.ACQUIRE", &name, &name, b"600000"];
    server.connect().call(acquire).grant();
    let with_name = |line: &str| {
        let bytes = |word| {
            if word == "NAME" {
                &name[..]
            } else {
                str::as_bytes(word)
            }
        };
        let words = line.split(' ').map(bytes).map(OsStr::from_bytes);
        Process::start(&server.url(), HOLDFAST, words).finish()
    };
    let lock = with_name("show NAME --json").json();
    let in_json = name.escape_ascii().to_string();
    assert_eq!([&lock["key"], &lock["holders"][0]["owner"]], [&in_json; 2]);
    let flags = [&lock["key_escaped"], &lock["holders"][0]["owner_escaped"]];
    assert_eq!(flags, [true; 2]);
    let lookalike = Process::start(&server.url(), HOLDFAST, ["show", "--json", &in_json]).finish();
    assert_eq!(lookalike.json()["key"], in_json);
    assert_eq!(lookalike.json().get("key_escaped"), None);
    for line in [
        "ls",
        "top -n 1 -d 100ms",
        "show NAME",
        "run NAME -n -- true",
        "ls x NAME",
        "break NAME",
    ] {
        let done = with_name(line);
        let output = done.stdout + &done.stderr;
        assert!(output.contains(shown), "{line}: {output}");
        assert!(!output.contains(|c: char| c.is_control() && c != '\n'));
    }
}

#[test]
fn text_is_itself_in_json_and_finds_its_lock_again() {
    let server = Server::start();
    let json = |words: &[&str]| {
        let done = Process::start(&server.url(), HOLDFAST, [words, &["--json"]].concat()).finish();
        assert!(
            !done.stdout.contains(['\x1b', '\x7f', '\u{9b}', '\u{202e}']),
            "{done:?}"
        );
        done.json()
    };
    for name in [
        r"App\Jobs\Mail",
        "é's \"x\"\n\x1b[2J\x7f\u{9b}\u{202e}\u{e0001}🔒",
    ] {
        server
            .connect()
            .call(["LOCK.ACQUIRE", name, name, "600000"])
            .grant();
        assert_eq!(json(&["ls"])[0]["key"], name);
        assert_eq!(json(&["show", name])["holders"][0]["owner"], name);
        assert_eq!(
            json(&["top", "-n", "1", "-d", "100ms"])["longest"][0]["key"],
            name
        );
        assert_eq!(json(&["break", name, "--owner", name])[0]["owner"], name);
    }
}

#[test]
fn every_node_of_a_cluster_is_covered_and_a_dead_one_is_reported() {
    let mut cluster = Cluster::start();
    let url = cluster.urls().remove(0);
    // These three are on three nodes.
    let keys = ["a", "b", "c"];
    for key in keys {
        let mut job = crate::process::run(&url, &format!("{key} --min-time 1h"), "");
        assert_eq!(job.finish().code, 0);
        let shown = holdfast(&url, &format!("show {key} --json")).json();
        let node = &cluster.nodes[cluster.owner_of(cluster.slot_of(key))];
        assert_eq!(shown["node"], format!("127.0.0.1:{}", node.port()));
    }
    assert_eq!(column(&holdfast(&url, "ls --json").json(), "key"), keys);
    let findings = holdfast(&url, "doctor --json").json();
    let checks = column(&findings, "check");
    assert_eq!(checks.iter().filter(|&&check| check == "module").count(), 6);

    assert_eq!(holdfast(&url, "break c").code, 0);
    let dead = cluster.owner_of(cluster.slot_of("a"));
    cluster.nodes[dead].kill();
    let partial = holdfast(&url, "ls --json");
    partial.assert_fails(69, &cluster.nodes[dead].port().to_string());
    assert_eq!(column(&partial.json(), "key"), ["b"]);
}
