//! `holdfast watch`.

use holdfast_testkit::{Server, wait_until};
use serde_json::{Value, json};

use crate::process::{HOLDFAST, Process};

#[test]
fn each_change_of_holder_is_a_line_through_a_restart() {
    let mut server = Server::start();
    let start = |words: &[&str]| Process::start(&server.url(), HOLDFAST, words);
    let (text, json) = (start(&["watch", "k\n"]), start(&["watch", "k\n", "--json"]));
    let printed = |count| {
        let has_them = |process: &&Process| process.read("stdout").matches('\n').count() == count;
        wait_until("the change is printed", || {
            [&text, &json].iter().all(has_them)
        });
    };
    printed(1);
    let mut acquire = redis::cmd("LOCK.ACQUIRE");
    acquire.arg(("k\n", "a\x1b", 600_000));
    let mut c = redis::Client::open(server.url()).unwrap();
    let token = acquire.query::<Vec<u64>>(&mut c).unwrap()[0];
    printed(2);
    server.kill();
    server.restart();
    assert_eq!(server.connect().call(["LOCK.RELEASE", "k\n", "a\x1b"]), 0);
    printed(3);

    let held = format!(r"k\n is held by a\u{{1b}} (token {token})");
    let free = r"k\n has no holder";
    let text = text.read("stdout");
    let after_time = text.lines().map(|line| line.split_once(' ').unwrap().1);
    assert_eq!(Vec::from_iter(after_time), [free, &held, free]);
    let fields = |line| {
        let change: Value = serde_json::from_str(line).unwrap();
        json!([change["key"], change["owner"], change["token"]])
    };
    let (held, free) = (json!(["k\n", "a\x1b", token]), json!(["k\n", null, null]));
    let json = json.read("stdout");
    assert_eq!(
        Vec::from_iter(json.lines().map(fields)),
        [free.clone(), held, free]
    );
}
