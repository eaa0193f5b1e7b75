//! What users of flock(1), redis-cli and the shell type.

use holdfast_testkit::Server;

use crate::process::{HOLDFAST, Process, holdfast};

#[test]
fn flocks_spellings_work() {
    let server = Server::start();
    let (url, mut c) = (server.url(), server.connect());
    c.call("LOCK.ACQUIRE k A 600000 SHARED").grant();
    for (options, code) in [
        ("-xn", 75),
        ("-e --nb", 75),
        ("--exclusive --nonblock --conflict-exit-code 9", 9),
        ("-s -x --timeout 0.1", 75),
        ("-x -s --timeout=5", 0),
    ] {
        let done = holdfast(&url, &format!("run {options} k true"));
        assert_eq!(done.code, code, "{options}: {done:?}");
    }
    for flag in ["-c", "--command"] {
        let words = [
            "SHELL=",
            HOLDFAST,
            "run",
            "j",
            flag,
            "echo a | tr a b; exit 3",
        ];
        let done = Process::start(&url, "env", words).finish();
        assert_eq!((done.code, &*done.stdout), (3, "b\n"));
    }
    assert_eq!(holdfast(&url, "run j -c true -- true").code, 64);
    assert_eq!(holdfast(&url, "run j sh -c false").code, 1);
}

#[test]
fn an_unset_key_runs_nothing() {
    let server = Server::start();
    let in_shell = |words| {
        let line = format!(r#""$HOLDFAST" run {words}"#);
        Process::start(&server.url(), "sh", ["-c", &line]).finish()
    };
    for words in [
        "$UNSET -- nice echo ran",
        "-n $UNSET -- echo ran",
        r#""$UNSET" echo ran"#,
    ] {
        let done = in_shell(words);
        done.assert_fails(64, "the key is missing");
        assert_eq!(done.stdout, "");
    }
    assert_eq!(in_shell("-- -odd echo ran").stdout, "ran\n");
    assert_eq!(in_shell("k echo -- ran").stdout, "-- ran\n");
}

#[test]
fn redis_clis_options_do_not_look_like_success() {
    let server = Server::start();
    for line in [
        "-h 127.0.0.1 run k -- true",
        "-h127.0.0.1 ls",
        "run -h 127.0.0.1 k -- true",
        "run k -h 127.0.0.1 -- true",
        "-p 6379 run k -- true",
    ] {
        let done = holdfast(&server.url(), line);
        assert_eq!((done.code, &*done.stdout), (64, ""), "{line}");
        assert!(done.stderr.contains("--url redis://"), "{done:?}");
    }
    for line in ["-h", "-h run", "run k -h", "--help run"] {
        let done = holdfast(&server.url(), line);
        assert!(done.code == 0 && done.stdout.contains("Usage"), "{done:?}");
    }
    assert_eq!(
        holdfast(&server.url(), "run k printf %s -h x").stdout,
        "-hx"
    );
}

#[test]
fn several_urls_must_mean_one_lock() {
    let (server, other) = (Server::start(), Server::start());
    let url = server.url();
    let both = format!("-u {url} -u {}", other.url());
    holdfast(&url, &format!("{both} run k true")).assert_fails(64, "not nodes of one cluster");
    let sentinel = format!("{both} --sentinel {url} --service s run k true");
    holdfast(&url, &sentinel).assert_fails(64, "one --url");
}

#[test]
fn a_refusal_names_its_cause_and_the_cure() {
    let server = Server::builder().module_args("max-lease-ms 9000").start();
    let (url, mut c) = (server.url(), server.connect());
    c.ok("SET text 1");
    for (words, code, cause, cure) in [
        ("k --lease 10s", 70, "at most 9000", "lower --lease"),
        ("--ephemeral 5s k", 64, "the key", "--ephemeral=TIME"),
        ("text", 70, "WRONGTYPE", "choose another"),
        ("k --limit 2 --weight 3", 64, "--weight", "at most --limit"),
    ] {
        let done = holdfast(&url, &format!("run {words} -- true"));
        done.assert_fails(code, cause);
        done.assert_fails(code, cure);
    }
    let replica = server.start_replica();
    let done = holdfast(&replica.url(), "--connect-timeout 2s run -n k true");
    done.assert_fails(69, "READONLY");
    done.assert_fails(69, "give the primary");
}
