//! WEIGHT, AFTER and LOCK.OBSERVE in majority mode.

use super::group::{Group, LEASE, acquire, wait_for_reason};
use crate::support::LONG;

#[test]
fn a_weighted_grant_is_confirmed_but_a_minimum_hold_and_an_observer_need_no_majority() {
    let mut group = Group::settled();
    let mut c = group.connect(0);
    c.call(acquire("k", "A") + " SHARED LIMIT 8 WEIGHT 3")
        .grant();
    let weight_on = |node| {
        let info = group.connect(node).call("LOCK.INFO k");
        let holder = info.field("holders").items().first();
        holder.map(|holder| holder.field("weight").int())
    };
    assert!([1, 2].map(weight_on).contains(&Some(3)));

    let token = c.call(acquire("j", "A")).grant().token;
    group.nodes[1..]
        .iter_mut()
        .for_each(|replica| replica.kill());
    wait_for_reason(&mut c, "too-few-replicas");
    let mut observer = group.connect(0);
    observer.send(format!("LOCK.OBSERVE j WAIT {LONG} SEEN {token}"));
    assert_eq!(c.call(format!("LOCK.RELEASE j A AFTER {LONG}")), 0);
    assert_eq!(observer.receive().items()[0], 0);
    assert!(c.lock_info("j").holders[0].ttl_ms > LEASE);
}
