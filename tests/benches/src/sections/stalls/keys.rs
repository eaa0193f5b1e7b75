//! Events on very many keys. Their grants are ephemeral, so the module keeps track of each.

use holdfast_testkit::{Connection, Server, args, wait_until};
use redis::Cmd;

use super::stage::{Moment, fill, watch_demotion};
use super::watch::{Delays, watch};
use crate::recipe::{LEASE_MS, Recipe, key, owner};

/// Makes the key with this number, for this many milliseconds.
type Write = fn(usize, u64) -> Cmd;

fn ephemeral(number: usize, lease_ms: u64) -> Cmd {
    args![
        "LOCK.ACQUIRE",
        key(number),
        owner(number),
        lease_ms,
        "EPHEMERAL",
        0
    ]
}

fn string(number: usize, lease_ms: u64) -> Cmd {
    Recipe::SetDel.acquire(&key(number), &owner(number), lease_ms)
}

pub fn close(server: &Server, size: usize) -> Delays {
    let (holder, mut c) = (hold(server, size, ephemeral), server.connect());
    watch(server, || {
        drop(holder);
        wait_until_empty(&mut c);
    })
}

pub fn lapse(server: &Server, size: usize) -> Delays {
    expire(server, size, ephemeral)
}

pub fn expire_strings(server: &Server, size: usize) -> Delays {
    expire(server, size, string)
}

pub fn flush(server: &Server, size: usize) -> Delays {
    empty_by(server, size, ephemeral, "FLUSHALL SYNC")
}

pub fn flush_strings(server: &Server, size: usize) -> Delays {
    empty_by(server, size, string, "FLUSHALL SYNC")
}

pub fn flush_async(server: &Server, size: usize) -> Delays {
    empty_by(server, size, ephemeral, "FLUSHALL ASYNC")
}

pub fn swap(server: &Server, size: usize) -> Delays {
    empty_by(server, size, ephemeral, "SWAPDB 0 1")
}

pub fn demote(server: &Server, size: usize) -> Delays {
    let _holder = hold(server, size, ephemeral);
    watch_demotion(server, &[])
}

fn hold(server: &Server, size: usize, write: Write) -> Connection {
    let mut holder = server.connect();
    fill(&mut holder, size, |n| write(n, LEASE_MS));
    holder
}

fn expire(server: &Server, size: usize, write: Write) -> Delays {
    let mut c = server.connect();
    let write_all = |end: Moment| fill(&mut c, size, |n| write(n, end.ms_left()));
    Moment::after(server, write_all);
    watch(server, || wait_until_empty(&mut c))
}

fn empty_by(server: &Server, size: usize, write: Write, command: &str) -> Delays {
    let mut c = hold(server, size, write);
    watch(server, || {
        c.ok(command);
        wait_until_empty(&mut c);
    })
}

fn wait_until_empty(c: &mut Connection) {
    wait_until("the keys have gone", || c.call("DBSIZE") == 0);
}
