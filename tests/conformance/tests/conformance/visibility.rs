//! Rule 11: owners, the log and the hook.

use crate::support::*;

fn label_of(owner: &str) -> &str {
    let (label, uuid) = owner.rsplit_once(':').expect("the owner has a label");
    assert!(uuid.len() == 36 && uuid.split('-').count() == 5, "{owner}");
    label
}

#[test]
fn each_acquire_has_a_new_owner_that_starts_with_the_label() {
    let server = Server::start();
    let client = Client::with(Connect {
        label: Some("billing".into()),
        ..options([server.url()])
    });
    let [first, second] = [(); 2].map(|()| {
        let owner = client.hold(lock("k")).owner.unwrap();
        client.release("k").ok();
        owner
    });
    assert_ne!(first, second);
    assert_eq!([label_of(&first), label_of(&second)], ["billing"; 2]);
}

#[test]
fn the_usual_label_is_the_host_and_the_process() {
    let (_server, _c, client) = start();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let owner = client.hold(lock("k")).owner.unwrap();
    assert_eq!(
        label_of(&owner),
        format!("{}:{}", host.trim(), client.pid())
    );
}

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
    client
        .call(Acquire {
            grant: "second".into(),
            ..lock("k")
        })
        .fails(Busy);
    client.release("k").ok();
    assert_events(&[Wait, Wait, Hold]);
    client.hold(lock("k"));
    assert_eq!(c.call("DEL k"), 1);
    client.renew("k", LONG).fails(Lost);
    client.renew("k", LONG).fails(Lost);
    assert_events(&[Wait, Loss]);
}

#[test]
fn resends_and_losses_are_logged_with_their_key() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    proxy.lose_reply_to("LOCK.ACQUIRE", Loss::Closed);
    client.hold(lock("resent-key"));
    client.hold(short_lock("lost-key"));
    assert_eq!(c.call("DEL lost-key"), 1);
    for key in ["resent-key", "lost-key"] {
        wait_until(&format!("{key} is in the log"), || {
            client.log().contains(key)
        });
    }
}
