//! LOCK.SCAN on a cluster node.

use holdfast_testkit::Reply;

use crate::support::{LONG, two_shards};

#[test]
fn a_scan_in_a_transaction_or_a_script_finds_every_slots_locks_or_is_refused() {
    let cluster = two_shards(0);
    let mut c = cluster.connect(0);
    for key in ["{b}x", "{c}x"] {
        c.call(format!("LOCK.ACQUIRE {key} A {LONG}")).grant();
    }
    let found = |page: &Reply| page.items()[1].items().len();
    assert_eq!(found(&c.call("LOCK.SCAN 0 COUNT 1000")), 2);

    let in_multi = c.transaction(["LOCK.INFO {b}x", "LOCK.SCAN 0 COUNT 1000"]);
    let script = "return redis.call('LOCK.SCAN', 0, 'COUNT', 1000)";
    for page in [&in_multi.items()[1], &c.call(["EVAL", script, "1", "{b}x"])] {
        if cluster.nodes[0].version() < (7, 4) {
            assert_eq!(found(page), 2);
        } else {
            assert!(page.expect_error("ERR").contains("send it alone"));
        }
    }
}
