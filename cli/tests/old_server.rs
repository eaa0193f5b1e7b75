//! `holdfast doctor` on an old server. Apart from the other tests, because it installs one.

use std::process::Command;

use holdfast_testkit::{Server, installed_server};

#[test]
fn doctor_warns_that_wait_is_unsound_before_redis_7_0_12() {
    for (name, warns) in [("redis-7.0.11", true), ("redis-7.0", false)] {
        let server = Server::builder().binary(installed_server(name)).start();
        let mut doctor = Command::new(env!("CARGO_BIN_EXE_holdfast"));
        let output = doctor.args(["--url", &server.url(), "doctor"]).output();
        let report = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(report.contains("eviction"), "{report}");
        assert_eq!(report.contains("7.0.12"), warns, "{report}");
    }
}
