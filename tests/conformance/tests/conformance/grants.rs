//! Taking and releasing each kind of lock.

use crate::support::*;

#[test]
fn several_keys_are_taken_refused_to_another_and_released_together() {
    let (_server, mut c, client) = start();
    let both = lock_all("both", ["y", "x"]);
    occupy(&mut c, "x");
    client.call(both.clone()).fails(Busy);
    assert_eq!(c.call("EXISTS y"), 0);
    vacate(&mut c, "x");
    let Reply { tokens, owner, .. } = client.hold(both);
    assert_eq!(c.lock_info("x").owners(), [owner.unwrap()]);
    client.call(lock("y")).fails(Busy);
    assert_eq!(
        [held(&mut c, "y"), held(&mut c, "x")],
        [[tokens[0]], [tokens[1]]]
    );
    client.release("both").ok();
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn each_acquire_of_a_semaphore_takes_its_own_permits() {
    let (_server, _c, client) = start();
    let permits = |grant: &str, weight| Acquire {
        grant: grant.into(),
        limit: Some(4),
        weight,
        ..lock("k")
    };
    client.hold(permits("one", None));
    client.hold(permits("two", Some(2)));
    client.call(permits("three", Some(2))).fails(Busy);
    client.hold(permits("three", None));
    client.call(permits("four", None)).fails(Busy);
    client.release("two").ok();
    client.hold(permits("four", Some(2)));
}
