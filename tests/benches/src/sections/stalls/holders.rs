//! Events on one key with very many holders.

use holdfast_testkit::{Connection, Server, args, wait_until};

use super::stage::{Moment, fill, watch_call};
use super::watch::{Delays, watch};
use crate::recipe::{LEASE_MS, Recipe, new_grant, owner, share, wait_for_lock};

const KEY: &str = "crowd";

pub fn lapse_unseen(server: &Server, size: usize) -> Delays {
    let mut c = server.connect();
    let lapse = share_until_one_moment(server, size);
    watch(server, || {
        lapse.pass();
        wait_until("the key has expired", || c.call("DBSIZE") == 0);
    })
}

pub fn lapse_before_a_writer(server: &Server, size: usize) -> Delays {
    let mut writer = server.connect();
    share_until_one_moment(server, size);
    let delays = watch_call(server, &mut writer, wait_for_lock(KEY, "writer"));
    new_grant(&writer.receive());
    delays
}

pub fn lapse_but_one(server: &Server, size: usize) -> Delays {
    let mut survivor = server.connect();
    let lapse = share_until_one_moment(server, size - 1);
    new_grant(&survivor.call(share(KEY, "survivor", LEASE_MS)));
    watch(server, || {
        lapse.pass();
        let reply = survivor.call(Recipe::Holdfast.renew(KEY, "survivor", LEASE_MS, 0));
        Recipe::Holdfast.renewed(&reply, LEASE_MS);
        wait_for_holders(&mut survivor, 1);
    })
}

pub fn close(server: &Server, size: usize) -> Delays {
    let (mut holder, mut c) = (server.connect(), server.connect());
    fill(&mut holder, size, |n| {
        args![
            "LOCK.ACQUIRE",
            KEY,
            owner(n),
            LEASE_MS,
            "SHARED",
            "EPHEMERAL",
            0
        ]
    });
    watch(server, || {
        drop(holder);
        wait_for_holders(&mut c, 0);
    })
}

pub fn break_all(server: &Server, size: usize) -> Delays {
    let mut c = server.connect();
    fill(&mut c, size, |n| share(KEY, &owner(n), LEASE_MS));
    let delays = watch_call(server, &mut c, ["LOCK.BREAK", KEY, "ALL"]);
    assert_eq!(c.receive().items().len(), size);
    delays
}

pub fn pop_members(server: &Server, size: usize) -> Delays {
    let mut c = server.connect();
    fill(&mut c, size, |n| args!["ZADD", KEY, n, owner(n)]);
    let delays = watch_call(server, &mut c, args!["ZPOPMIN", KEY, size]);
    assert_eq!(c.receive().items().len(), 2 * size);
    delays
}

pub fn list(server: &Server, size: usize) -> Delays {
    let mut c = server.connect();
    fill(&mut c, size, |n| share(KEY, &owner(n), LEASE_MS));
    let delays = watch_call(server, &mut c, args!["LOCK.INFO", KEY, "COUNT", size]);
    assert_eq!(c.receive().field("holders").items().len(), size);
    delays
}

/// Each entry has as many fields as a holder.
pub fn list_entries(server: &Server, size: usize) -> Delays {
    let mut c = server.connect();
    let numbers: String = (0..8).map(|field| format!(" field-{field} 1000")).collect();
    fill(&mut c, size, |n| {
        format!("XADD {KEY} * owner {}{numbers}", owner(n))
    });
    let delays = watch_call(server, &mut c, ["XRANGE", KEY, "-", "+"]);
    assert_eq!(c.receive().items().len(), size);
    delays
}

fn share_until_one_moment(server: &Server, size: usize) -> Moment {
    let mut c = server.connect();
    let share_all = |lapse: Moment| fill(&mut c, size, |n| share(KEY, &owner(n), lapse.ms_left()));
    Moment::after(server, share_all).0
}

fn wait_for_holders(c: &mut Connection, count: i64) {
    wait_until("the holders have gone", || {
        let info = c.call(["LOCK.INFO", KEY, "COUNT", "1"]).lock_info();
        info.holder_count == count
    });
}
