//! Between this build and each release, in both directions. Apart from the other tests, because it
//! builds those releases: `make test-operations`.

#[allow(dead_code, unused_imports)]
#[path = "module/support.rs"]
mod support;

use std::fs;
use std::path::PathBuf;

use holdfast_testkit::{
    Builder, RELEASES, module_path, released_module, start_group, wait_for, wait_for_members,
};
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
fn a_file_that_was_saved_in_majority_mode_opens_and_is_saved_again_for_the_first_release() {
    let mut server = Server::builder()
        .module(released_module(BEFORE_GROUPS))
        .start();
    let mut c = server.connect();
    make_format_1_changes(&mut c);
    c.ok(format!("CONFIG SET {MAJORITY_MODE}"));
    c.save();
    let before = state(&server);
    server.restart_with(|builder| builder.module(module_path()));
    assert_eq!(state(&server), before);
    server.connect().save();
    server.restart_with(|builder| builder.module(first_release()));
    assert_eq!(state(&server), before);
}

#[test]
fn a_lone_server_that_kept_its_journal_through_a_rollback_loses_no_lock_at_the_next_upgrade() {
    let (mut server, mut c) = start_with(DURABLE);
    make_format_1_changes(&mut c);
    server.restart_with(|builder| builder.module(released_module(BEFORE_GROUPS)));
    make_format_2_changes(&mut server.connect());
    let before = state(&server);
    server.restart_with(|builder| builder.module(module_path()));
    assert_eq!(state(&server), before);
}

/// The last release without a journal.
const BEFORE_GROUPS: &str = "0.2.0";
const MAJORITY_MODE: &str =
    "lock.quorum-nodes 3 lock.max-lease-ms 500 lock.quorum-timeout-ms 2500 lock.grace-ms 3000";
const NO_MAJORITY_MODE: &str = "lock.quorum-timeout-ms 40000";

#[derive(Clone, Copy, PartialEq)]
enum Version {
    Old,
    New,
}

/// A primary and two replicas, which replicate as a restricted user.
struct Trio {
    nodes: Vec<Server>,
    primary: usize,
    settings: &'static str,
    /// The token of A's grant of `k`, which outlasts the test.
    token: i64,
}

fn node(version: Version, settings: &str) -> Builder {
    let (module, command) = match version {
        Version::Old => (released_module(BEFORE_GROUPS), ""),
        Version::New => (module_path().into(), "+lock.follow"),
    };
    (Server::builder().module(module).module_args(settings))
        .config(format!(
            "user repl on >secret +psync +replconf +ping {command}"
        ))
        .config("masteruser repl\nmasterauth secret")
}

impl Trio {
    /// The lock is taken before the settings can limit its lease.
    fn start(version: Version, settings: &'static str) -> Self {
        let mut trio = Self {
            nodes: start_group(&node(version, NO_MAJORITY_MODE), 3),
            primary: 0,
            settings,
            token: 0,
        };
        trio.token = trio.connect().call("LOCK.ACQUIRE k A 900000").grant().token;
        for node in &trio.nodes {
            node.connect().ok(format!("CONFIG SET {settings}"));
        }
        trio.wait_for_links();
        trio.assert_kept();
        trio
    }

    fn connect(&self) -> Connection {
        self.nodes[self.primary].connect()
    }

    fn replicas(&self) -> [usize; 2] {
        [1, 2].map(|step| (self.primary + step) % 3)
    }

    fn sync(&self, replica: usize) {
        self.nodes[replica].wait_for_sync_with(&self.nodes[self.primary]);
    }

    /// The old release's majority mode counts a replica only after the grace period.
    fn wait_for_links(&self) {
        let mut c = self.connect();
        wait_until("both links count", || {
            self.settings != MAJORITY_MODE || c.info_int("lock_quorum_links_counted") == 2
        });
    }

    /// Stops a node if it runs, and starts it on this version. A rollback deletes its journal.
    fn install(&mut self, index: usize, version: Version) {
        if self.nodes[index].is_running() {
            self.nodes[index].shut_down();
        }
        if version == Version::Old {
            let files = self.nodes[index].journal_files();
            files.iter().for_each(|file| fs::remove_file(file).unwrap());
        }
        self.restart(index, version);
    }

    fn restart(&mut self, index: usize, version: Version) {
        let mut node = node(version, self.settings);
        if index != self.primary {
            node = node.replica_of(&self.nodes[self.primary]);
        }
        self.nodes[index].restart_with(|_| node);
        if index != self.primary {
            self.sync(index);
        }
    }

    /// Ends the primary in this way, and promotes the next node. Returns the old primary.
    fn replace_primary(&mut self, stop: fn(&mut Server)) -> usize {
        let (old, [new, other]) = (self.primary, self.replicas());
        stop(&mut self.nodes[old]);
        self.primary = new;
        self.connect().ok("REPLICAOF NO ONE");
        let follow = format!("REPLICAOF 127.0.0.1 {}", self.nodes[new].port());
        self.nodes[other].connect().ok(follow);
        old
    }

    /// The steps of docs/upgrading.md.
    fn install_by_replicas_first(&mut self, version: Version) {
        for replica in self.replicas() {
            self.install(replica, version);
            self.wait_for_links();
            self.assert_kept();
        }
        let old = self.replace_primary(Server::shut_down);
        let mut c = self.connect();
        wait_until("the new primary grants", || {
            c.call("LOCK.RECOVER FORCE");
            c.info_int("lock_can_grant") == 1
        });
        self.assert_kept();
        self.install(old, version);
    }

    /// The primary grants, with higher tokens, and A still holds its lock.
    #[track_caller]
    fn assert_kept(&self) {
        let mut c = self.connect();
        let next = wait_for("the primary grants", || {
            let reply = c.call("LOCK.ACQUIRE other B 500 WAIT 60000 HOLDS 1");
            // Majority mode's timeout is short, because its grace period has to be.
            (reply.error_code() != Some("UNCONFIRMED")).then(|| reply.grant())
        });
        assert!(next.token > self.token);
        assert_eq!(c.lock_info("k").holders[0].token, self.token);
        assert_busy(c.call("LOCK.ACQUIRE k B 500"));
    }

    /// All three are members, and the lock outlives the primary although no keyspace has it.
    #[track_caller]
    fn assert_is_one_group(mut self) {
        wait_for_members(&self.nodes[self.primary], 3);
        for replica in self.replicas() {
            self.sync(replica);
            let mut c = self.nodes[replica].connect();
            c.ok("CONFIG SET replica-read-only no");
            c.ok("FLUSHALL");
        }
        self.replace_primary(Server::kill);
        self.assert_kept();
    }
}

#[test]
fn a_group_is_upgraded_by_its_replicas_first() {
    let mut trio = Trio::start(Version::Old, NO_MAJORITY_MODE);
    trio.install_by_replicas_first(Version::New);
    trio.assert_is_one_group();
}

#[test]
fn a_group_in_majority_mode_is_upgraded_by_its_replicas_first() {
    let mut trio = Trio::start(Version::Old, MAJORITY_MODE);
    trio.install_by_replicas_first(Version::New);
    trio.assert_is_one_group();
}

#[test]
fn a_primary_that_is_upgraded_in_place_grants_alone_and_warns_until_its_replicas_follow() {
    let mut trio = Trio::start(Version::Old, NO_MAJORITY_MODE);
    trio.connect().save();
    trio.install(0, Version::New);
    trio.assert_kept();
    let mut c = trio.connect();
    wait_until("it warns of its old replicas", || {
        c.info_field("lock_warning").unwrap() == "replica-not-joined"
    });
    for replica in trio.replicas() {
        trio.install(replica, Version::New);
    }
    trio.assert_is_one_group();
}

#[test]
fn a_primary_in_majority_mode_that_is_upgraded_in_place_refuses_until_a_replica_follows() {
    let mut trio = Trio::start(Version::Old, MAJORITY_MODE);
    trio.connect().save();
    trio.install(0, Version::New);
    let refusal = trio.connect().call("LOCK.ACQUIRE other B 500");
    assert_mentions(&refusal.expect_error("NOQUORUM"), "lock.quorum-nodes");
    for replica in trio.replicas() {
        trio.install(replica, Version::New);
    }
    trio.assert_kept();
    trio.assert_is_one_group();
}

#[test]
fn a_group_is_rolled_back_and_upgraded_again() {
    let mut trio = Trio::start(Version::New, NO_MAJORITY_MODE);
    trio.connect().call("LOCK.ACQUIRE gone A 900000").grant();
    trio.install_by_replicas_first(Version::Old);
    assert_eq!(trio.connect().call("LOCK.RELEASE gone A"), 0);
    trio.install_by_replicas_first(Version::New);
    wait_for_members(&trio.nodes[trio.primary], 3);
    assert_free(&mut trio.connect(), "gone");
    trio.assert_is_one_group();
}

#[test]
fn a_replica_whose_primary_has_the_old_release_discards_a_journal_that_a_rollback_left_behind() {
    let mut trio = Trio::start(Version::New, NO_MAJORITY_MODE);
    trio.connect().call("LOCK.ACQUIRE gone A 900000").grant();
    trio.connect().save();
    trio.replicas()
        .into_iter()
        .for_each(|it| trio.nodes[it].kill());
    trio.install(0, Version::Old);
    assert_eq!(trio.connect().call("LOCK.RELEASE gone A"), 0);
    for replica in trio.replicas() {
        trio.restart(replica, Version::New);
    }
    trio.replace_primary(Server::shut_down);
    trio.assert_kept();
    assert_free(&mut trio.connect(), "gone");
}

#[test]
fn a_replica_that_an_upgraded_primary_does_not_let_follow_refuses_when_it_is_promoted() {
    let mut primary = node(Version::Old, NO_MAJORITY_MODE).start();
    let replica = node(Version::New, "").replica_of(&primary).start();
    let mut c = replica.connect();
    let mut wait_for_warning = |words| {
        wait_until(words, || {
            c.info_field("lock_warning_text").unwrap().contains(words)
        });
    };
    wait_for_warning("older");
    // Its replication user stays as it was.
    primary.restart_with(|builder| builder.module(module_path()));
    wait_for_warning("+lock.follow");
    primary.connect().call("LOCK.ACQUIRE k A 900000").grant();
    primary.kill();
    c.ok("REPLICAOF NO ONE");
    let refusal = c.call("LOCK.ACQUIRE k B 900000").expect_error("NOQUORUM");
    assert_mentions(&refusal, "before it had joined");
}
