//! LOCK.MACQUIRE in a Cluster, where some servers route it by its first key alone.

use crate::support::{LONG, shards, two_shards};

#[test]
fn keys_of_two_slots_are_refused_in_a_transaction_and_in_a_script() {
    let cluster = two_shards(0);
    let mut c = cluster.connect(0);
    for other in ["{c}x", "{a}x"] {
        let request = format!("LOCK.MACQUIRE 3 {{b}}x {{b}}y {other} A {LONG}");
        c.call(&request).expect_error("CROSSSLOT");

        let replies = c.pipeline(["MULTI", &request, "EXEC"]);
        // A server that sees every key refuses to queue the command, and the others to run it.
        match replies[1].error_code() {
            Some(_) => replies[1].expect_error("CROSSSLOT"),
            None => replies[2].items()[0].expect_error("CROSSSLOT"),
        };

        let script = "return redis.call('LOCK.MACQUIRE', 2, KEYS[1], ARGV[1], 'A', 9000)";
        let reply = c.call(["EVAL", script, "1", "{b}x", other]);
        assert!(matches!(reply.error_code(), Some("CROSSSLOT" | "ERR")));
    }
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_transaction_and_a_script_take_keys_of_one_slot_on_its_own_node_only() {
    let cluster = two_shards(0);
    let request = "LOCK.MACQUIRE 2 {a}x {a}y A 9000";
    let script = "return redis.call('LOCK.MACQUIRE', 2, '{a}x', '{a}y', 'A', 9000)";

    let mut stranger = cluster.connect(0);
    stranger.pipeline(["MULTI", request, "EXEC"])[1].expect_error("MOVED");
    stranger.call(["EVAL", script, "0"]).expect_error("ERR");
    assert_eq!(stranger.call("DBSIZE"), 0);

    let mut c = cluster.connect(1);
    assert_eq!(c.transaction([request]).items()[0].grants().len(), 2);
    assert_eq!(c.call(["EVAL", script, "0"]).grants()[1].holds, 2);
}

#[test]
fn neither_end_of_a_slot_move_grants_a_later_key_that_the_other_end_holds() {
    let cluster = two_shards(0);
    let (mut source, mut target) = (cluster.connect(0), cluster.connect(1));
    for key in ["{b}stays", "{b}moves"] {
        let token = source.call(format!("LOCK.ACQUIRE {key} {key} {LONG}"));
        token.grant();
    }
    let slot_move = cluster.begin_move(cluster.slot_of("{b}"), 1);
    slot_move.migrate("{b}moves");

    // Each owner re-enters its own lock, and asks for the other's too.
    let reply = source.call("LOCK.MACQUIRE 2 {b}stays {b}moves {b}stays 9000");
    assert!(matches!(reply.error_code(), Some("TRYAGAIN" | "ASK")));
    let request = "LOCK.MACQUIRE 2 {b}moves {b}stays {b}moves 9000";
    target.pipeline(["ASKING", request])[1].expect_error("TRYAGAIN");
    assert_eq!(source.call("DBSIZE"), 1);
    assert_eq!(target.call("DBSIZE"), 1);

    slot_move.migrate("{b}stays");
    assert!(target.pipeline(["ASKING", request])[1].is_nil());
}

#[test]
fn the_module_and_the_server_agree_on_which_keys_share_a_slot() {
    let cluster = shards(1, 0);
    let mut c = cluster.connect(0);
    let keys = [
        "a", "{a}", "x{a}{b}", "}{a}", "{}{a}", "{a", "{{a}}", "{{a}", "a{}", "b{}",
    ];
    for (first, second) in keys.iter().flat_map(|a| keys.iter().map(move |b| (a, b))) {
        let reply = c.call(format!("LOCK.MACQUIRE 2 {first} {second} A 9000"));
        let is_refused = reply.error_code() == Some("CROSSSLOT");
        let differ = cluster.slot_of(first) != cluster.slot_of(second);
        assert_eq!(is_refused, differ, "{first} {second}: {reply:?}");
    }
}
