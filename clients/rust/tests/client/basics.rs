//! Modes, reentrancy and errors.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use holdfast_client::{Client, Error, Lock};
use holdfast_testkit::{Port, Server};

use crate::{assert_refused, patient_client, start};

#[test]
fn a_guard_excludes_others_until_it_is_dropped() {
    let (_server, client, mut c) = start();
    let lock = client.lock("k");
    assert!(!lock.is_locked().unwrap());
    let first = lock.acquire().unwrap();
    assert!(lock.is_locked().unwrap());
    assert!(lock.try_acquire().unwrap().is_none());
    let (token, owner) = (first.token(), first.owner().to_vec());
    drop(first);
    assert_eq!(c.call("EXISTS k"), 0);
    let second = lock.try_acquire().unwrap().unwrap();
    assert!(second.token() > token);
    assert_ne!(second.owner(), owner);
}

#[test]
fn the_guard_agrees_with_the_server_and_never_promises_more() {
    let (_server, client, mut c) = start();
    let before = SystemTime::now();
    let guard = client.lock("k").without_watchdog().acquire().unwrap();
    let holder = c.lock_info("k").holders.remove(0);
    assert_eq!(guard.token() as i64, holder.token);
    assert_eq!(guard.owner(), holder.owner.as_bytes());
    assert!((59_990..=60_010).contains(&(holder.ttl_ms + holder.age_ms)));
    let deadline = UNIX_EPOCH + Duration::from_millis(holder.expires_at_ms as u64);
    assert!(guard.expires_at() > before + Duration::from_secs(59));
    assert!(guard.expires_at() <= deadline + Duration::from_millis(5));
}

#[test]
fn nested_guards_share_a_token_and_may_go_in_any_order() {
    let (_server, client, mut c) = start();
    let outer = client.lock("k").acquire().unwrap();
    let inner = outer.reenter().unwrap();
    assert_eq!(inner.token(), outer.token());
    outer.release().unwrap();
    assert_eq!(c.lock_info("k").holders[0].token, inner.token() as i64);
    inner.release().unwrap();
    assert_eq!(c.call("EXISTS k"), 0);
}

#[test]
fn the_callers_owner_re_enters_and_is_free_again_afterwards() {
    let (_server, client, mut c) = start();
    let lock = client.lock("a").owner("job");
    let outer = lock.acquire().unwrap();
    drop(lock.acquire().unwrap());
    assert_eq!(c.lock_info("a").owners(), ["job"]);
    // A second count for the same key would free it under the first guard.
    let overlapping = client.lock_all(["a", "b"]).owner("job");
    assert!(matches!(overlapping.acquire(), Err(Error::Invalid(_))));
    drop(outer);
    assert_eq!(overlapping.acquire().unwrap().tokens().len(), 2);
}

#[test]
fn readers_share_and_cannot_upgrade() {
    let (_server, client, _) = start();
    let writer = client.lock("k").owner("w").acquire().unwrap();
    assert!(client.lock("k").shared().try_acquire().unwrap().is_none());
    writer.downgrade().unwrap();
    let _reader = client.lock("k").shared().acquire().unwrap();
    assert_eq!(writer.reenter().unwrap().token(), writer.token());
    assert_refused(client.lock("k").owner("w").acquire(), "WRONGMODE");
    assert!(client.lock("k").try_acquire().unwrap().is_none());
}

#[test]
fn a_nested_hold_gets_no_more_permits_than_the_grant_has() {
    let (_server, client, _) = start();
    let permits = |limit, weight| client.lock("k").owner("me").semaphore(limit).weight(weight);
    let _outer = permits(4, 2).acquire().unwrap();
    drop(permits(5, 1).acquire().unwrap());
    assert_refused(permits(4, 3).acquire(), "WRONGMODE");
    assert_refused(permits(3, 2).acquire(), "WRONGMODE");
}

#[test]
fn a_resumed_grant_keeps_its_mode() {
    let (_server, client, _) = start();
    let resumed = |lock: Lock| {
        client
            .resume(&lock.acquire().unwrap().export().unwrap())
            .unwrap()
    };
    drop(resumed(client.lock("k")).reenter_exclusive().unwrap());
    assert_refused(
        resumed(client.lock("k").shared()).reenter_exclusive(),
        "WRONGMODE",
    );
}

#[test]
fn a_url_can_be_read_for_a_connection_of_the_applications_own() {
    let info = holdfast_client::parse_url("redis://:secret@host/2").unwrap();
    let settings = info.redis_settings();
    assert_eq!((settings.password(), settings.db()), (Some("secret"), 2));
}

#[test]
fn a_lock_of_several_keys_is_locked_if_any_of_them_is() {
    let (_server, client, _) = start();
    let both = client.lock_all(["a", "b"]);
    assert!(!both.is_locked().unwrap());
    let _second = client.lock("b").acquire().unwrap();
    assert!(both.is_locked().unwrap());
}

#[test]
fn keys_and_owners_are_bytes_in_any_database() {
    let (server, _, mut c) = start();
    let client = patient_client(&format!("{}/3", server.url()));
    let _guard = client.lock(b"\0\xff").owner(b"\r\n").acquire().unwrap();
    c.ok("SELECT 3");
    assert_eq!(c.lock_info(b"\0\xff").owners(), ["\r\n"]);
}

#[test]
fn bad_options_name_their_cause_and_take_nothing() {
    let (_server, client, mut c) = start();
    let lock = || client.lock("k");
    for (lock, cause) in [
        (client.lock_all([""; 0]), "at least one key"),
        (client.lock_all(["k", "l"]).semaphore(2), "one key"),
        (lock().lease(Duration::ZERO), "lease"),
        (lock().lease(Duration::MAX), "lease"),
        (lock().notice(Duration::from_secs(31)), "notice"),
        (lock().semaphore(0), "LIMIT"),
        (lock().owner(""), "owner"),
    ] {
        let error = lock.acquire_within(Duration::MAX).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_wrong_address_password_or_server_is_named_without_the_password() {
    let config = "requirepass right-secret";
    let server = Server::builder().without_module().config(config).start();
    let closed = Port::reserve();
    for (password, port, cause) in [
        ("right-secret", closed.number(), "cannot reach"),
        ("wrong-secret", server.port(), "authentication failed"),
        ("right-secret", server.port(), "not loaded the lock module"),
    ] {
        let client = Client::open(format!("redis://:{password}@127.0.0.1:{port}")).unwrap();
        let error = client.lock("k").try_acquire().unwrap_err();
        let shown = format!("{error} {error:?} {:?}", client.lock("k"));
        assert!(shown.contains(cause), "{shown}");
        assert!(!shown.contains("secret"), "{shown}");
    }
}

#[test]
fn the_sample_acl_allows_all_that_the_client_sends() {
    let server = Server::builder().passwords().start();
    let client = patient_client(&server.url_of("app"));
    let lock = client.lock_all(["lock:a", "lock:b"]);
    let guard = lock.acquire().unwrap();
    guard.renew(Duration::from_secs(90)).unwrap();
    guard.downgrade().unwrap();
    guard.release().unwrap();
    assert!(!lock.is_locked().unwrap());
}
