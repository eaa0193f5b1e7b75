//! Owners and the log.

use crate::support::*;

fn label_of(owner: &str) -> &str {
    let (label, uuid) = owner.rsplit_once(':').expect("the owner has a label");
    assert!(uuid.len() == 36 && uuid.split('-').count() == 5, "{owner}");
    label
}

#[test]
fn each_acquire_has_a_new_owner_whose_label_is_by_default_the_host_and_the_process() {
    let (server, _c, client) = start();
    let [first, second] = ["a", "b"].map(|key| client.hold(lock(key)).owner.unwrap());
    assert_ne!(first, second);
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(
        label_of(&first),
        format!("{}:{}", host.trim(), client.pid())
    );

    let labelled = Client::with(Connect {
        label: Some("billing".into()),
        ..options([server.url()])
    });
    assert_eq!(
        label_of(&labelled.hold(lock("c")).owner.unwrap()),
        "billing"
    );
}

#[test]
fn resends_and_losses_are_logged_with_their_key() {
    let (_server, mut c, proxy, client) = start_with_proxy();
    proxy.lose_reply_to("resent-key", Loss::Closed);
    client.hold(lock("resent-key"));
    client.hold(short(lock("lost-key")));
    assert_eq!(c.call("DEL lost-key"), 1);
    for key in ["resent-key", "lost-key"] {
        wait_until(&format!("{key} is in the log"), || {
            client.log().contains(key)
        });
    }
}
