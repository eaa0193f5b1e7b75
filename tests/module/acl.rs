//! Access control: keys, categories, and the users of deploy/users.conf.

use crate::support::*;

fn log_in_with(server: &Server, rules: &str) -> Connection {
    let mut c = server.connect();
    c.ok(format!("ACL SETUSER someone reset on nopass {rules}"));
    c.ok("AUTH someone anything");
    c
}

/// The names of the lock commands that the user may send.
fn allowed(c: &mut Connection) -> String {
    let calls = [
        "ACQUIRE lock:k A 90000",
        "MACQUIRE 1 lock:k A 90000",
        "RENEW lock:k A 90000",
        "DOWNGRADE lock:k A",
        "RELEASE lock:k A",
        "CHECK lock:k 1",
        "OBSERVE lock:k",
        "INFO lock:k",
        "NEWOWNER",
        "BREAK lock:k ALL",
        "SCAN 0",
        "CONTENDED",
        "TOKENFLOOR",
    ];
    let passed = calls
        .iter()
        .filter(|call| c.call(format!("LOCK.{call}")).error_code() != Some("NOPERM"));
    Vec::from_iter(passed.filter_map(|call| call.split(' ').next())).join(" ")
}

const FOR_CLIENTS: &str = "ACQUIRE MACQUIRE RENEW DOWNGRADE RELEASE CHECK OBSERVE INFO NEWOWNER";

#[test]
fn every_key_of_a_request_is_checked() {
    let (server, mut admin) = start();
    let mut c = log_in_with(&server, "+@all ~mine:* %R~theirs:*");
    for denied in [
        "ACQUIRE theirs:k A 90000",
        "MACQUIRE 2 mine:k theirs:k A 90000",
        "RENEW theirs:k A 90000",
        "RELEASE theirs:k A",
        "DOWNGRADE theirs:k A",
        "BREAK theirs:k ALL",
        "INFO hidden",
        "CHECK hidden 1",
        "OBSERVE hidden",
    ] {
        c.call(format!("LOCK.{denied}")).expect_error("NOPERM");
    }
    assert_eq!(admin.call("DBSIZE"), 0);
    assert_eq!(c.lock_info("theirs:k").mode, "free");
    c.call("LOCK.MACQUIRE 2 mine:j mine:k A 90000").grants();
}

#[test]
fn a_release_serves_a_waiter_whose_other_keys_the_releaser_may_not_touch() {
    let (server, _) = start();
    let mut c = log_in_with(&server, "-@all +lock.acquire +lock.release ~mine");
    c.call("LOCK.ACQUIRE mine A 90000").grant();
    let mut b = block(&server, "LOCK.MACQUIRE 2 mine theirs B 90000 WAIT 50000");
    assert_eq!(c.call("LOCK.RELEASE mine A"), 0);
    b.receive().grants();
}

#[test]
fn categories_apply_on_the_servers_that_let_a_module_set_them() {
    let (server, _) = start();
    let allowed_by = |rules: &str| allowed(&mut log_in_with(&server, &format!("~* {rules}")));
    if server.version() < (7, 2) {
        assert_eq!(allowed_by("+@all -@write -@admin"), allowed_by("+@all"));
        assert_eq!(allowed_by("+@write +@read"), "");
        return;
    }
    assert_eq!(
        allowed_by("+@all -@write -@admin"),
        "CHECK OBSERVE INFO NEWOWNER"
    );
    assert_eq!(allowed_by("+@all -@dangerous"), FOR_CLIENTS);
    assert_eq!(allowed_by("+@admin"), "BREAK SCAN CONTENDED TOKENFLOOR");
    assert_eq!(allowed_by("+@read -@admin"), "CHECK OBSERVE INFO");
    assert_eq!(allowed_by("+@blocking"), "ACQUIRE MACQUIRE OBSERVE");
    if server.version() >= (7, 4) {
        assert_eq!(allowed_by("+@lock"), FOR_CLIENTS);
    }
}

/// It has started again on the file that CONFIG REWRITE left, as every node under Sentinel does.
fn sample_server() -> Server {
    let mut server = Server::builder().passwords().config(DURABLE).start();
    server.connect().ok("CONFIG REWRITE");
    server.restart();
    server
}

#[test]
fn the_sample_users_can_do_their_jobs_and_no_more() {
    let server = sample_server();
    let (mut app, mut oncall) = (server.connect_as("app"), server.connect_as("oncall"));
    Connection::open(server.port())
        .call("LOCK.INFO lock:k")
        .expect_error("NOAUTH");
    assert_eq!(allowed(&mut app), FOR_CLIENTS);
    assert_eq!(
        allowed(&mut oncall),
        "RELEASE CHECK OBSERVE INFO BREAK SCAN CONTENDED TOKENFLOOR"
    );
    let others = ["replication", "sentinel", "exporter"].map(|user| server.connect_as(user));
    let mut users = Vec::from_iter([app, oncall].into_iter().chain(others));
    for forbidden in [
        "DEL lock:k",
        "UNLINK lock:k",
        "SET lock:k v",
        "PEXPIRE lock:k 1",
        "RENAME lock:k lock:j",
        "MOVE lock:k 1",
        "SWAPDB 0 1",
        "RESTORE lock:k 0 x",
        "FLUSHALL",
        "FLUSHDB",
        "LOCK.RECOVER FORCE",
        "CONFIG SET maxmemory 1",
        "CONFIG GET masterauth",
        "ACL LIST",
    ] {
        for user in &mut users {
            user.call(forbidden).expect_error("NOPERM");
        }
    }
    // The exporter may run scripts, which have no more rights than it has.
    let script = ["EVAL", "return redis.call('DEL', 'lock:k')", "0"];
    for user in &mut users {
        assert!(user.call(script).error_code().is_some());
    }
}

#[test]
fn hand_offs_scans_and_replay_work_with_the_default_user_off() {
    let mut server = sample_server();
    let mut app = server.connect_as("app");
    app.call("LOCK.ACQUIRE lock:k A 50").grant();
    let token = app
        .call("LOCK.MACQUIRE 2 lock:j lock:k B 90000 WAIT 50000")
        .grants()[1]
        .token;
    assert_eq!(
        server.connect_as("oncall").call("LOCK.SCAN 0").items()[1]
            .items()
            .len(),
        2
    );
    restart_from_own_files(&mut server);
    assert_fresh(
        server
            .connect_as("app")
            .call(format!("LOCK.CHECK lock:k {token}"))
            .int(),
        90000,
    );
}
