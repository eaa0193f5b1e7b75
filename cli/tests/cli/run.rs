//! `holdfast run`, away from any terminal.

use std::thread::sleep;
use std::time::Duration;

use holdfast_testkit::{Server, wait_until};
use nix::sys::signal::Signal::*;

use crate::process::{HOLDFAST, Process, holdfast, is_alive, run};

/// A job with a child, of which neither heeds SIGTERM.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $! > child; wait";

#[test]
fn the_command_gets_its_token_and_input_and_its_exit_code_is_ours() {
    let server = Server::start();
    let script = "echo $HOLDFAST_TOKEN > token; read line; echo got $line; exit 3";
    let mut job = run(&server.url(), "k", script);
    let (token, mut c) = (job.line_in("token"), server.connect());
    assert_eq!(c.lock_info("k").holders[0].token.to_string(), token);
    job.type_in("hello\n");
    let done = job.finish();
    assert_eq!(
        (done.code, &*done.stdout, &*done.stderr),
        (3, "got hello\n", "")
    );
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn it_waits_its_turn_unless_told_otherwise() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    c.call("LOCK.ACQUIRE k A 600000").grant();
    holdfast(&url, "run k -n -- true").assert_fails(75, "k is busy");
    holdfast(&url, "run --wait 0.2 k -- true").assert_fails(75, "k is busy");
    let quiet = holdfast(&url, "run k -nE0 -- false");
    assert_eq!((quiet.code, &*quiet.stderr), (0, ""));
    let mut job = run(&url, "k", "echo ran");
    c.wait_for_waiters("k", 1);
    c.call("LOCK.RELEASE k A");
    assert_eq!(job.finish().stdout, "ran\n");
}

#[test]
fn as_with_flock_a_script_needs_no_dashes_before_it_and_no_first_line() {
    let server = Server::start();
    let script = r#"echo 'echo "$@"' > job; chmod +x job; "$HOLDFAST" run k -n ./job -w '$a  b'"#;
    let done = Process::start(&server.url(), "sh", ["-c", script]).finish();
    assert_eq!(done.stdout, "-w $a  b\n");
    let misplaced = format!("run k redis://:secret@127.0.0.1:{} -- true", server.port());
    holdfast(&server.url(), &misplaced).assert_fails(127, "cannot run <URL>:");
}

#[test]
fn sharers_run_together_up_to_their_limit() {
    let server = Server::start();
    let url = server.url();
    server.connect().call("LOCK.ACQUIRE k A 600000 SHARED");
    for (options, code) in [
        ("--shared", 0),
        ("--limit 2", 0),
        ("--limit 1", 75),
        ("", 75),
    ] {
        assert_eq!(
            run(&url, &format!("k -n {options}"), "").finish().code,
            code
        );
    }
}

#[test]
fn a_command_that_cannot_start_leaves_no_lock() {
    let server = Server::start();
    let url = server.url();
    holdfast(&url, "run k -- ./missing").assert_fails(127, "cannot run ./missing");
    holdfast(&url, "run k -- ./stdout").assert_fails(126, "cannot run ./stdout");
    assert_eq!(server.connect().call("DBSIZE"), 0);
}

#[test]
fn signals_reach_the_whole_group_and_the_lock_is_released() {
    let server = Server::start();
    for (signal, code) in [(SIGTERM, 143), (SIGHUP, 129), (SIGUSR1, 138), (SIGINT, -2)] {
        let script = "sh -c 'echo $$ > child; exec sleep 600'; true";
        let mut job = run(&server.url(), "k", script);
        let child = job.line_in("child");
        job.signal(signal);
        assert_eq!(job.finish().code, code);
        wait_until("the job's child has ended", || !is_alive(&child));
        assert_eq!(server.connect().call("DBSIZE"), 0);
    }
}

#[test]
fn a_command_that_dies_of_a_real_time_signal_gives_128_plus_its_number() {
    let server = Server::start();
    let done = run(&server.url(), "k", "kill -40 $$").finish();
    assert_eq!((done.code, &*done.stderr), (168, ""));
    assert_eq!(server.connect().call("DBSIZE"), 0);
}

#[test]
fn the_command_inherits_nohup_but_not_our_own_signal_settings() {
    let server = Server::start();
    let words = [HOLDFAST, "run", "k", "--", "cat", "/proc/self/status"];
    let status = Process::start(&server.url(), "nohup", words)
        .finish()
        .stdout;
    // Above the 31 ordinary signals are some that the C library keeps for itself.
    let mask = |name| {
        let digits = status.lines().find_map(|line| line.strip_prefix(name));
        u64::from_str_radix(digits.unwrap(), 16).unwrap() & 0x7fff_ffff
    };
    assert_eq!((mask("SigIgn:\t"), mask("SigBlk:\t")), (1, 0));
}

#[test]
fn an_interrupted_wait_runs_nothing_and_leaves_nothing() {
    let server = Server::start();
    let mut c = server.connect();
    c.call("LOCK.ACQUIRE k A 600000").grant();
    for (signal, code) in [(SIGINT, -2), (SIGTERM, 143), (SIGHUP, -1)] {
        let mut job = run(&server.url(), "k", "echo ran");
        c.wait_for_waiters("k", 1);
        job.signal(signal);
        let done = job.finish();
        assert_eq!((done.code, &*done.stdout), (code, ""));
        c.wait_for_waiters("k", 0);
    }
    c.call("LOCK.RELEASE k A");
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_job_that_runs_for_five_leases_keeps_its_lock() {
    let server = Server::start();
    let done = run(&server.url(), "k --lease 3s", "sleep 15").finish();
    assert_eq!((done.code, &*done.stderr), (0, ""));
    assert_eq!(server.connect().info_int("lock_releases"), 1);
}

#[test]
fn with_the_server_stopped_the_group_is_dead_before_the_lease_is_over() {
    let server = Server::start();
    let mut job = run(&server.url(), "k --lease 12s", STUBBORN);
    let child = job.line_in("child");
    server.pause();
    wait_until("the job's child has ended", || !is_alive(&child));
    server.resume();
    job.finish().assert_fails(74, "not renewed: cannot reach");
    // Only a grant that is still alive can be released.
    assert_eq!(server.connect().info_int("lock_releases"), 1);
}

#[test]
fn a_broken_lock_gives_the_command_time_to_clean_up() {
    let server = Server::start();
    let script = "trap 'echo cleaned; exit 0' TERM; sleep 600 & echo > ready; wait";
    let mut job = run(&server.url(), "k --lease 6s", script);
    job.line_in("ready");
    server.connect().call("LOCK.BREAK k ALL");
    let done = job.finish();
    done.assert_fails(74, "broken");
    assert_eq!(done.stdout, "cleaned\n");
}

#[test]
fn a_loss_that_only_the_release_reveals_is_reported() {
    let server = Server::start();
    let mut job = run(&server.url(), "k --lease 1h", "echo > ready; read line");
    job.line_in("ready");
    server.connect().call("LOCK.BREAK k ALL");
    job.type_in("\n");
    job.finish().assert_fails(74, "while the command ran");
}

#[test]
fn the_command_does_not_outlive_a_killed_holdfast() {
    let server = Server::start();
    let script = "trap '' USR1; sleep 600 & trap 'echo > seen' USR1; echo $! > child; wait; wait";
    let job = run(&server.url(), "k --lease 1h", script);
    let child = job.line_in("child");
    // A forwarded signal shows that holdfast has finished starting the job.
    job.signal(SIGUSR1);
    job.line_in("seen");
    job.signal(SIGKILL);
    wait_until("the job's child has ended", || !is_alive(&child));
}

#[test]
fn five_runs_started_200_ms_apart_with_a_minimum_time_run_the_job_once() {
    let server = Server::start();
    let start = |_| {
        sleep(Duration::from_millis(200));
        run(&server.url(), "k --min-time 10m", "echo ran")
    };
    let jobs: Vec<_> = (0..5).map(start).collect();
    let finish = |mut job: Process| job.finish();
    let mut done: Vec<_> = jobs.into_iter().map(finish).collect();
    done.sort_by_key(|done| done.code);
    let outcomes: Vec<_> = done.iter().map(|done| (done.code, &*done.stdout)).collect();
    assert_eq!(outcomes[0], (0, "ran\n"));
    assert_eq!(outcomes[1..], [(75, ""); 4]);
}

#[test]
fn times_are_read_as_people_type_them_and_a_minimum_does_not_last_the_whole_lease() {
    let server = Server::start();
    let mut c = server.connect();
    for time in [
        "90",
        "90s",
        "1.5m",
        "1m30s",
        "1M30S",
        "90000ms",
        "90seconds",
    ] {
        let options = format!("{time} --lease 1h --min-time {time}");
        assert_eq!(run(&server.url(), &options, "").finish().code, 0);
        let left = c.lock_info(time).holders[0].ttl_ms;
        assert!((61_000..=90_000).contains(&left), "{time}: {left}");
    }
    for time in ["soon", "-1", "inf", "nan", "400d", ""] {
        let done = holdfast(&server.url(), &format!("run k --lease={time} -- true"));
        assert!(
            done.code == 64 && done.stderr.contains("such as 500ms"),
            "{done:?}"
        );
    }
    holdfast(&server.url(), "run k --lease 0 -- true").assert_fails(64, "lease");
    holdfast(&server.url(), "run k --kill-after 1m -- true").assert_fails(64, "--kill-after");
}

#[test]
fn it_sees_the_job_end_although_its_parent_ignores_sigchld() {
    let server = Server::start();
    let words = [
        "--ignore-signal=CHLD",
        HOLDFAST,
        "run",
        "k",
        "sh",
        "-c",
        "exit 3",
    ];
    assert_eq!(Process::start(&server.url(), "env", words).finish().code, 3);
    assert_eq!(server.connect().call("DBSIZE"), 0);
}
