//! The settings that `lock.quorum-nodes` depends on.

use holdfast_testkit::Server;

use crate::support::wait_for_reason;

#[test]
fn settings_that_disagree_stop_the_start_and_name_a_value_that_would_do() {
    for (settings, advice) in [
        ("quorum-nodes 3 grace-ms 9000", "15000 and 16000"),
        (
            "quorum-nodes 3 max-lease-ms 1000 grace-ms 1499",
            "at least 1500",
        ),
    ] {
        let words = Vec::from_iter(settings.split(' '));
        let lines = words
            .chunks(2)
            .map(|pair| format!("lock.{}\n", pair.join(" ")));
        let in_file = Server::builder().config(String::from_iter(lines));
        for server in [in_file, Server::builder().module_args(settings)] {
            let log = server.try_start().unwrap_err();
            assert!(log.contains(advice), "{log}");
        }
    }
}

#[test]
fn config_set_takes_the_settings_together_in_any_order_and_refuses_them_together() {
    let server = Server::start();
    let mut c = server.connect();
    let mut settings = [
        "lock.quorum-nodes 3",
        "lock.grace-ms 1100",
        "lock.max-lease-ms 1000",
        "lock.quorum-timeout-ms 100",
    ];
    for _ in 0..settings.len() {
        settings.rotate_left(1);
        c.ok(format!("CONFIG SET {}", settings.join(" ")));
        wait_for_reason(&server, "too-few-replicas");
        let refused = c.call("CONFIG SET lock.quorum-nodes 5 lock.max-lease-ms 2000");
        assert!(refused.expect_error("ERR").contains("at least 2100"));
        assert_eq!(c.info_int("lock_quorum_nodes"), 3);
        assert_eq!(c.call("CONFIG GET lock.max-lease-ms").texts()[1], "1000");
        c.ok("CONFIG SET lock.grace-ms 0 lock.max-lease-ms 9000 lock.quorum-nodes 0");
        wait_for_reason(&server, "none");
    }
}
