//! What could keep a record in the AOF from being applied.

use crate::support::*;

const ADMIN: &str = "user admin on nopass ~* &* +@all";

fn log_in(server: &Server) -> Connection {
    let mut c = server.connect();
    c.ok("AUTH admin anything");
    c
}

#[test]
fn a_default_user_with_only_a_lock_clients_rights_replays_everything() {
    for rights in ["+@all -@dangerous", "-@all +lock.acquire +lock.release"] {
        let users = format!("user default on nopass ~* &* {rights}\n{ADMIN}");
        let mut server = Server::builder().config(DURABLE).config(users).start();
        let mut c = log_in(&server);
        c.call("LOCK.MACQUIRE 2 j k A 900000").grants();
        let mut b = log_in(&server);
        b.send("LOCK.ACQUIRE k B 900000 WAIT 50000");
        c.wait_for_waiters("k", 1);
        assert_eq!(c.call("LOCK.RELEASE k A"), 0);
        b.receive().grant();
        // The floor follows its transaction into the AOF, before any later timer ends a wait.
        c.transaction([
            "LOCK.RENEW j A 990000",
            &format!("LOCK.TOKENFLOOR {FAR_FLOOR}"),
        ]);
        assert!(c.call("LOCK.ACQUIRE j C 90000 WAIT 20").is_nil());

        restart_from_own_files(&mut server);
        let mut c = log_in(&server);
        assert_lock(&mut c, "j", &["A"], &[]);
        assert_lock(&mut c, "k", &["B"], &[]);
        assert_eq!(floor(&mut c), FAR_FLOOR, "{rights}");
    }
}

#[test]
fn a_client_cannot_send_a_record_although_it_needs_no_permission() {
    let users = format!("user default off ~* &* +@all\n{ADMIN}");
    let server = Server::builder().config(users).start();
    let record = "LOCK.APPLY k A record";
    let mut admin = log_in(&server);
    admin.call("LOCK.ACQUIRE k A 90000").grant();
    for c in [&mut server.connect(), &mut admin] {
        assert_mentions(&c.call(record).expect_error("ERR"), "internal");
    }
    assert_lock(&mut admin, "k", &["A"], &[]);
}

#[test]
fn a_grant_replaces_a_value_that_the_primary_dropped_without_saying_so() {
    let (mut server, mut c) = start_with(DURABLE);
    c.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    c.ok("SET k v PX 1");
    let_pass(&mut c, 5);
    c.ok("DEBUG RELOAD");
    c.call("LOCK.ACQUIRE k A 900000").grant();
    restart_from_own_files(&mut server);
    assert_lock(&mut server.connect(), "k", &["A"], &[]);
}
