//! How long `holdfast run` keeps its lock, and what it says when it has not.

use holdfast_testkit::{SentinelGroup, Server, wait_until};
use nix::sys::signal::Signal::*;

use crate::process::{holdfast, is_alive, run};

#[test]
fn after_a_signal_the_lock_is_kept_until_the_whole_group_has_gone() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    let worker = r#"trap "echo > cleaning; read line; exit" TERM; echo > ready; while sleep 0.1; do :; done; sleep 600"#;
    let mut job = run(
        &url,
        "k",
        &format!("echo $$ > shell; sh -c '{worker}'; echo done"),
    );
    job.line_in("ready");
    job.signal(SIGTERM);
    job.line_in("cleaning");
    wait_until("the shell has ended", || !is_alive(&job.line_in("shell")));
    holdfast(&url, "run -w 1 k true").assert_fails(75, "busy");
    job.type_in("\n");
    assert_eq!(job.finish().code, 143);
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn the_default_lease_and_a_long_minimum_work_under_a_short_longest_lease() {
    let server = Server::builder().module_args("max-lease-ms 5000").start();
    let done = run(&server.url(), "k --min-time 10m", "sleep 6").finish();
    assert_eq!((done.code, &*done.stderr), (0, ""));
    let holder = server.connect().lock_info("k").holders.remove(0);
    assert_eq!(holder.holds, 0);
    assert!(
        (500_000..=594_000).contains(&holder.ttl_ms),
        "{}",
        holder.ttl_ms
    );
    let lock = holdfast(&server.url(), "show k --json").json();
    assert_eq!(lock["holders"][0]["minimum_hold"], true);
    for action in ["ls", "show k"] {
        assert!(
            holdfast(&server.url(), action)
                .stdout
                .contains("(minimum hold)")
        );
    }
}

#[test]
fn a_grace_period_is_not_busy() {
    let server = Server::builder().module_args("grace-ms 600000").start();
    let (url, mut c) = (server.url(), server.connect());
    for options in ["-n", "-n --limit 2", "-w 0.1 --min-time 5s"] {
        let done = run(&url, &format!("k -E 0 {options}"), "echo ran").finish();
        done.assert_fails(69, "grace period");
    }
    let mut jobs = [(); 3].map(|()| run(&url, "k --min-time 10m -E 0", "echo ran"));
    c.wait_for_waiters("k", 3);
    assert_eq!(c.call("LOCK.RECOVER FORCE"), 1);
    let done = jobs.each_mut().map(|job| job.finish());
    assert!(done.iter().all(|done| done.code == 0), "{done:?}");
    assert_eq!(done.map(|done| done.stdout).concat(), "ran\n");
}

#[test]
fn a_stated_wait_outlasts_a_server_that_is_down_at_the_start() {
    let mut server = Server::start();
    server.kill();
    let mut job = run(&server.url(), "k -w 10m --connect-timeout 2s", "echo ran");
    assert!(job.line_in("stderr").contains("until --wait is over"));
    server.restart();
    assert_eq!(job.finish().stdout, "ran\n");
}

#[test]
fn silent_sentinels_leave_time_for_the_last() {
    let group = SentinelGroup::start_with(&Server::builder(), 1);
    group.sentinels[..2].iter().for_each(Server::pause);
    let sentinels = group.sentinel_urls().join(" --sentinel ");
    let options = format!(
        "k -n --sentinel {sentinels} --service {}",
        SentinelGroup::SERVICE
    );
    assert_eq!(
        run(&group.nodes[0].url(), &options, "echo ran")
            .finish()
            .stdout,
        "ran\n"
    );
}

#[test]
fn a_weight_takes_that_many_permits_and_is_shown() {
    let server = Server::start();
    let url = server.url();
    let job = run(&url, "k --limit 8 --weight 5", "echo > ready; read line");
    job.line_in("ready");
    assert_eq!(holdfast(&url, "run -n --limit 8 --weight 3 k true").code, 0);
    assert_eq!(
        holdfast(&url, "run -n --limit 8 --weight 4 k true").code,
        75
    );
    assert_eq!(holdfast(&url, "run --weight 4 k true").code, 64);
    assert_eq!(
        holdfast(&url, "ls --json").json()[0]["holders"][0]["weight"],
        5
    );
    for action in ["ls", "show k"] {
        let table = holdfast(&url, action).stdout;
        assert!(
            table.contains("WEIGHT\n") && table.ends_with(" 5\n"),
            "{table}"
        );
    }
}

#[test]
fn a_maximum_time_ends_the_command_and_leaves_only_the_minimum() {
    let server = Server::start();
    let mut c = server.connect();
    for (options, keys) in [("", 0), ("--min-time 10m", 1)] {
        let done = run(
            &server.url(),
            &format!("k --max-time 1s {options}"),
            "sleep 600",
        )
        .finish();
        done.assert_fails(74, "--max-time");
        assert_eq!(c.call("DBSIZE"), keys);
    }
}

#[test]
fn an_ephemeral_lock_outlives_a_killed_holdfast_by_ten_seconds() {
    let server = Server::start();
    let mut c = server.connect();
    let job = run(
        &server.url(),
        "--lease 1h --ephemeral k",
        "echo > ready; read line",
    );
    job.line_in("ready");
    assert!(c.lock_info("k").holders[0].ephemeral);
    wait_until("it is renewed", || c.info_int("lock_reentries") > 0);
    assert_eq!(c.info_int("lock_shortest_lease_ms"), 10_000);
    job.signal(SIGKILL);
    wait_until("the lock is free", || c.call("DBSIZE") == 0);
}
