//! Events, for metrics.

use crate::support::*;

#[test]
fn the_hook_reports_waits_holds_and_losses_once_each() {
    use EventKind::{Hold, Loss, Wait};
    let (_server, mut c, client) = start();
    let assert_events = |expected: &[EventKind]| {
        let events = client.take_events(|_| true);
        assert!(events.iter().all(|event| event.keys == ["k"]));
        assert_eq!(
            Vec::from_iter(events.iter().map(|event| event.kind)),
            expected
        );
    };
    client.hold(lock("k"));
    client.call(named("second", lock("k"))).fails(Busy);
    client.release("k").ok();
    assert_events(&[Wait, Wait, Hold]);
    client.hold(lock("k"));
    assert_eq!(c.call("DEL k"), 1);
    client.renew("k", LONG).fails(Lost);
    client.renew("k", LONG).fails(Lost);
    assert_events(&[Wait, Loss]);
}
