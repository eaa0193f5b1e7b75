//! Between this build and each release, in both directions. Apart from the other tests, because it
//! builds those releases: `make test-operations`.

#[allow(dead_code)]
#[path = "module/support.rs"]
mod support;

use std::path::PathBuf;

use holdfast_testkit::{RELEASES, module_path, released_module};
use support::*;

type Store = fn(&mut Connection);

/// Each way to store data: a configuration, and what makes the server write it all.
const STORES: [(&str, Store); 4] = [
    ("", Connection::save),
    (DURABLE, |_| ()),
    (DURABLE, rewrite_aof),
    ("appendonly yes\naof-use-rdb-preamble no", rewrite_aof),
];

fn state(server: &Server) -> (Vec<String>, String, i64) {
    let mut c = server.connect();
    (stored_holders(&mut c), digest(&mut c), floor(&mut c))
}

/// The only release without format 2.
fn first_release() -> PathBuf {
    released_module(RELEASES[0])
}

/// Makes every change that both sides can store.
type MakeChanges = fn(&mut Connection);

/// Also uses the options of format 2 in the ways that need only format 1.
fn make_changes_that_fit_format_1(c: &mut Connection) {
    make_format_1_changes(c);
    c.pipeline(["LOCK.ACQUIRE light A 900000 SHARED LIMIT 2 WEIGHT 1"; 3]);
    assert_eq!(c.call("LOCK.RELEASE light A AFTER 900000"), 2);
    assert_eq!(c.call("LOCK.RELEASE plain A AFTER 0"), 0);
}

/// From which module, to which, and with what data.
fn routes() -> Vec<(PathBuf, PathBuf, MakeChanges)> {
    let this = || module_path().to_owned();
    let mut routes: Vec<(_, _, MakeChanges)> = vec![
        (first_release(), this(), make_format_1_changes),
        (this(), first_release(), make_changes_that_fit_format_1),
    ];
    for version in &RELEASES[1..] {
        routes.push((released_module(version), this(), make_every_kind_of_change));
        routes.push((this(), released_module(version), make_every_kind_of_change));
    }
    routes
}

#[test]
fn dump_payloads_restore_in_both_directions() {
    for (from, to, make_changes) in routes() {
        let [source, target] = [from, to].map(|module| Server::builder().module(module).start());
        let [mut source, mut target] = [source.connect(), target.connect()];
        make_changes(&mut source);
        for key in source.call("KEYS *").items() {
            let payload = source.call(args!["DUMP", key.bytes()]);
            target.ok(args!["RESTORE", key.bytes(), 0, payload.bytes()]);
        }
        assert_eq!(stored_holders(&mut target), stored_holders(&mut source));
    }
}

#[test]
fn files_open_whole_in_both_directions() {
    for (from, to, make_changes) in routes() {
        for (config, store) in STORES {
            let mut server = Server::builder().module(&from).config(config).start();
            make_changes(&mut server.connect());
            store(&mut server.connect());
            let before = state(&server);
            server.restart_with(|builder| builder.module(&to));
            assert_eq!(state(&server), before, "{config}, to {to:?}");
        }
    }
}

#[test]
fn a_replica_of_the_other_release_syncs_follows_and_takes_over() {
    for (from, to, make_changes) in routes() {
        let mut primary = Server::builder().module(&from).start();
        let follow = || Server::builder().module(&to).replica_of(&primary).start();
        let by_stream = follow();
        by_stream.wait_for_sync_with(&primary);
        make_changes(&mut primary.connect());
        let by_snapshot = follow();
        for replica in [&by_stream, &by_snapshot] {
            replica.wait_for_sync_with(&primary);
            assert_eq!(state(replica), state(&primary));
        }
        primary.kill();
        let mut c = by_stream.connect();
        c.ok("REPLICAOF NO ONE");
        assert_busy(c.call("LOCK.ACQUIRE nested B 90000"));
        assert_eq!(c.call("LOCK.RELEASE nested A"), 2);
    }
}

const NEW_FEATURES: [[&str; 2]; 2] = [
    ["LOCK.ACQUIRE k A 900000", "LOCK.RELEASE k A AFTER 900000"],
    ["LOCK.ACQUIRE k A 900000 SHARED LIMIT 8 WEIGHT 3", "PING"],
];

#[test]
fn the_first_release_refuses_files_and_payloads_that_have_anything_new() {
    let old = Server::builder().module(first_release()).start();
    for commands in NEW_FEATURES {
        for (config, store) in STORES {
            let (mut server, mut c) = start_with(config);
            c.pipeline(commands);
            store(&mut c);
            let restore = args!["RESTORE", "k", 0, c.call("DUMP k").bytes()];
            old.connect().call(restore).expect_error("ERR");
            let log = server
                .try_restart_with(|builder| builder.module(first_release()))
                .unwrap_err();
            let says_why = log.contains("Cannot load a lock") || log.contains("lock.apply2");
            assert!(says_why, "{log}");
        }
    }
}

#[test]
fn a_rollback_is_possible_again_once_the_new_locks_are_gone_and_the_files_rewritten() {
    let (mut server, mut c) = start_with(DURABLE);
    make_every_kind_of_change(&mut c);
    for key in ["weighted", "remainder", "twice"] {
        c.call(["LOCK.BREAK", key, "ALL"]).items();
    }
    rewrite_aof(&mut c);
    let before = state(&server);
    server.restart_with(|builder| builder.module(first_release()));
    assert_eq!(state(&server), before);
}

#[test]
fn a_replica_of_the_first_release_never_stores_a_new_lock_in_a_wrong_form() {
    let (primary, mut c) = start();
    // It starts alone, since a refused snapshot could end it before it is seen to have started.
    let follow = || {
        let replica = Server::builder().module(first_release()).start();
        let command = format!("REPLICAOF 127.0.0.1 {}", primary.port());
        replica.connect().ok(command);
        replica
    };
    let by_stream = follow();
    by_stream.wait_for_sync_with(&primary);
    c.pipeline(NEW_FEATURES[1]);
    by_stream.wait_for_sync_with(&primary);
    assert_free(&mut by_stream.connect(), "k");
    assert!(by_stream.log().contains("CRITICAL"));

    let by_snapshot = follow();
    wait_until("the replica has refused the snapshot", || {
        by_snapshot.log().contains("Cannot load a lock")
    });
}

#[test]
fn the_first_release_refuses_a_file_that_was_saved_in_majority_mode_until_it_is_saved_again() {
    let (mut server, mut c) = start();
    c.ok("CONFIG SET lock.quorum-nodes 3 lock.max-lease-ms 1000 lock.grace-ms 2000");
    c.save();
    let log = server
        .try_restart_with(|builder| builder.module(first_release()))
        .unwrap_err();
    assert_mentions(&log, "Cannot load the token floor");
    server.restart_with(|builder| builder.module(module_path()));
    server.connect().save();
    server.restart_with(|builder| builder.module(first_release()));
}
