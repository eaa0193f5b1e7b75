//! Waits, and their ends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use holdfast_client::Error;
use holdfast_testkit::{PATIENCE, wait_until};

use crate::{assert_refused, start};

#[test]
fn a_cancelled_wait_leaks_nothing_even_when_it_races_a_release() {
    let (_server, client, mut c) = start();
    for round in 0..30 {
        c.call("LOCK.ACQUIRE a A 600000").grant();
        let flag = Arc::new(AtomicBool::new(false));
        let lock = client.lock_all(&["a", "b"][..=round % 2]);
        let lock = lock.cancel_on(Arc::clone(&flag));
        let waiter = thread::spawn(move || lock.acquire_unbounded().map(drop));
        if round % 5 > 0 {
            c.wait_for_waiters("a", 1);
        }
        flag.store(true, SeqCst);
        let races = round % 3 > 0;
        if races {
            c.call("LOCK.RELEASE a A");
        }
        let outcome = waiter.join().unwrap();
        assert!(matches!(outcome, Err(Error::Cancelled)) || races && outcome.is_ok());
        wait_until("nobody waits", || c.info_int("lock_waiters") == 0);
        if !races {
            assert_eq!(c.call("LOCK.RELEASE a A"), 0);
        }
        wait_until("nothing is held", || c.call("DBSIZE") == 0);
    }
}

#[test]
fn a_cycle_of_owners_fails_the_wait_that_closes_it() {
    let (_server, client, mut c) = start();
    let lock = |key, owner| client.lock(key).owner(owner).detect_deadlocks();
    let _a = lock("a", "first").acquire().unwrap();
    let b = lock("b", "second").acquire().unwrap();
    let wanted = lock("b", "first");
    let waiter = thread::spawn(move || wanted.acquire_within(PATIENCE));
    c.wait_for_waiters("b", 1);
    assert_refused(lock("a", "second").acquire(), "DEADLOCK");
    drop(b);
    waiter.join().unwrap().unwrap().release().unwrap();
}
