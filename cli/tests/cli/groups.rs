//! `holdfast run` and `holdfast break` on a primary that cannot confirm.

use holdfast_testkit::{Server, start_group, wait_until};

use crate::process::{HOLDFAST, Process, holdfast, run};

#[test]
fn run_waits_for_a_majority_and_exits_with_69_if_none_comes() {
    let group = start_group(&Server::builder(), 3);
    let (url, mut c) = (group[0].url(), group[0].connect());
    group[1..].iter().for_each(Server::pause);
    let refused = run(&url, "--wait 0s k", "echo ran").finish();
    assert_eq!((refused.code, refused.stdout.as_str()), (69, ""));
    assert!(refused.stderr.contains("NOQUORUM"), "{refused:?}");

    let mut patient = run(&url, "--wait 50s k", "echo ran");
    wait_until("it waits", || c.info_int("lock_waiters") == 1);
    group[1].resume();
    let done = patient.finish();
    assert_eq!((done.code, done.stdout.as_str()), (0, "ran\n"));
}

#[test]
fn a_release_and_a_break_are_resent_until_they_are_confirmed() {
    let group = start_group(&Server::builder(), 2);
    let (url, mut c) = (group[0].url(), group[0].connect());
    let patient = "--connect-timeout 50s";
    let mut job = run(&url, &format!("{patient} k"), "echo > ready; read line");
    job.line_in("ready");
    c.call("LOCK.ACQUIRE stuck other 600000").grant();
    group[1].pause();
    job.type_in("\n");
    let mut breaking = Process::start(&url, HOLDFAST, format!("break stuck {patient}").split(' '));
    wait_until("both are sent again", || {
        let stats = c.call("INFO commandstats").text();
        ["release", "break"].iter().all(|name| {
            let line = format!("cmdstat_lock.{name}:calls=");
            stats.contains(&line) && !stats.contains(&format!("{line}1,"))
        })
    });
    group[1].resume();
    for done in [job.finish(), breaking.finish()] {
        assert_eq!((done.code, done.stderr.as_str()), (0, ""));
    }
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_release_or_a_break_that_is_never_confirmed_is_reported() {
    let group = start_group(&Server::builder(), 2);
    let (url, mut c) = (group[0].url(), group[0].connect());
    let script = "echo > ready; read line; exit 7";
    let mut job = run(&url, "--connect-timeout 3s k", script);
    job.line_in("ready");
    c.call("LOCK.ACQUIRE stuck other 600000").grant();
    group[1].pause();
    job.type_in("\n");
    holdfast(&url, "break stuck --connect-timeout 3s").assert_fails(69, "NOQUORUM");
    let done = job.finish();
    done.assert_fails(7, "may stay held until its lease ends");
}
