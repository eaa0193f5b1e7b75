//! A writer becomes a reader.

use crate::support::*;

#[test]
fn after_a_downgrade_readers_come_in_and_the_holder_is_no_writer() {
    let (_server, mut c, client) = start();
    client.hold(lock("k"));
    client.call(Order::Downgrade { grant: "k" }).ok();
    c.call(format!("LOCK.ACQUIRE k reader {LONG} SHARED"))
        .grant();
    let as_writer = client.reenter("k", "writer", false);
    assert!(matches!(as_writer.error, Some(Refused | Unsupported)));
    assert!(!client.status("k").lost);

    client.hold(lock("gone"));
    assert_eq!(c.call("DEL gone"), 1);
    client.call(Order::Downgrade { grant: "gone" }).fails(Lost);
    assert_eq!(c.call("EXISTS gone"), 0);
}

#[test]
fn a_downgrade_is_done_only_once_it_is_confirmed() {
    let (primary, link, _replica) = start_pair();
    let (mut c, client) = (primary.connect(), Client::of(primary.url()));
    let keys = many_long_keys();
    let token = client.hold(lock_all("g", &keys)).tokens[59];
    link.stall();
    let downgrade = client.send(Order::Downgrade { grant: "g" });
    wait_until("it is refused again", || {
        c.info_int("lock_unconfirmed_errors") + c.info_int("lock_noquorum_errors") > 1
    });
    assert!(downgrade.reply_so_far().is_none());
    link.heal();
    downgrade.reply().ok();
    assert_eq!(c.lock_info(&keys[59]).mode, "shared");
    assert_eq!(held(&mut c, &keys[59]), [token]);
    assert!(!client.status("g").lost);
}
