//! How much room the files take, and what happens when there is none.

use holdfast_core::group::Shut;
use holdfast_core::journal::File;
use holdfast_core::{Error, Response};

use crate::support::disk::{Disk, MemoryFile};
use crate::support::lone::Lone;

/// It is 1 MiB on a real server.
const SPARE: usize = MemoryFile::SPARE_BYTES;
const OWNER: &str = "an-owner-that-is-as-long-as-any-uuid";
/// In a table, with one holder and a key of one byte.
const LOCK_BYTES: usize = 42 + 1 + OWNER.len();

fn bytes(server: &mut Lone) -> usize {
    server.host.node.status(server.host.monotonic).journal_bytes
}

/// Each lock is replaced in turn, `millis` apart. Returns the most that the files held.
fn churn(server: &mut Lone, locks: u8, pairs: usize, millis: u64) -> usize {
    let most = (0..locks).cycle().take(pairs).map(|key| {
        _ = server.release(key, OWNER);
        let reply = server.acquire(key, &format!("{OWNER} 9000"));
        assert!(matches!(reply, Ok(Response::Now(_))), "{reply:?}");
        server.run(millis);
        bytes(server)
    });
    most.max().unwrap()
}

fn bound(locks: u8) -> usize {
    4 * usize::from(locks) * LOCK_BYTES + 36 * SPARE
}

#[test]
fn the_files_stay_within_four_tables_and_36_spares_as_locks_come_and_go() {
    for millis in [0, 20] {
        let mut server = Lone::start(&Disk::blank()).unwrap();
        for locks in [1, 255, 100, 10, 255, 1] {
            // The earlier locks run out unrecorded, and the next rewrite drops them.
            server.run(11_000);
            churn(&mut server, locks, 400, millis);
            let most = churn(&mut server, locks, 1_000, millis);
            assert!(most <= bound(locks), "{most} bytes for {locks} locks");
        }
    }
}

#[test]
fn files_shrink_to_four_spares_once_their_locks_have_run_out_and_they_are_idle() {
    for locks in [1, 20, 255] {
        let mut server = Lone::start(&Disk::blank()).unwrap();
        churn(&mut server, locks, 1_000, 0);
        server.run(10_001);
        // The bound moves for up to two minutes more, and then five must pass.
        (0..420).for_each(|_| server.run(1_000));
        assert!(bytes(&mut server) <= 4 * SPARE, "{}", bytes(&mut server));
    }
}

#[test]
fn locks_that_fit_go_on_changing_hands_on_a_full_disk() {
    let disk = Disk::blank();
    let mut server = Lone::start(&disk).unwrap();
    disk.edit(|file| file.is_full = true);
    let mut granted = 0;
    for _ in 0..500 {
        let reply = server.acquire(b'k', &format!("{OWNER} 9000 HOLDS 1"));
        server.run(100);
        granted += usize::from(reply.is_ok() && server.engine.is_open());
    }
    assert_eq!(granted, 500);
}

#[test]
fn a_full_disk_stops_grants_until_there_is_room_and_loses_none() {
    let disk = Disk::blank();
    let mut server = Lone::start(&disk).unwrap();
    disk.edit(|file| file.is_full = true);
    let (request, mut granted) = (format!("{OWNER} 9000"), Vec::new());
    let refusal = (0..=u8::MAX).find_map(|key| {
        let reply = server.acquire(key, &request);
        granted.extend(matches!(reply, Ok(Response::Now(_))).then_some(key));
        server.run(50);
        reply.err()
    });
    assert!(
        matches!(refusal, Some(Error::NoQuorum(Shut::Journal(_)))),
        "{refusal:?}"
    );

    disk.edit(|file| file.is_full = false);
    server.run(100);
    assert!(matches!(
        server.acquire(b'z', &request),
        Ok(Response::Now(_))
    ));
    drop(server);
    let server = Lone::start(&disk).unwrap();
    let locks = &server.host.keyspace.borrow().locks;
    assert!(
        !granted.is_empty()
            && granted
                .iter()
                .chain(b"z")
                .all(|key| locks.contains_key(key))
    );
}

#[test]
fn a_new_server_refuses_a_full_disk_and_starts_once_there_is_room() {
    let disk = Disk::blank();
    disk.edit(|file| file.is_full = true);
    assert!(Lone::start(&disk).is_err());
    disk.edit(|file| file.is_full = false);
    assert!(Lone::start(&disk).unwrap().acquire(b'k', "A 9000").is_ok());
}

#[test]
fn a_disk_that_copies_on_write_can_fill_at_any_write_and_loses_no_grant() {
    let request = format!("{OWNER} 9000");
    for parts in 0..120 {
        let disk = Disk::blank();
        let leave = |parts| disk.edit(|file| file.parts_left = parts);
        leave(Some(parts));
        drop(Lone::open(&disk, 0));
        leave(None);
        let (mut server, mut granted) = (Lone::start(&disk).unwrap(), Vec::new());
        leave(Some(parts));
        for key in 0..100 {
            let reply = server.acquire(key, &request);
            granted.extend(matches!(reply, Ok(Response::Now(_))).then_some(key));
            server.run(60);
        }
        assert!(!server.engine.is_open(), "{parts}");
        drop(server);
        leave(None);
        let mut server = Lone::start(&disk).unwrap();
        let reply = server.acquire(b'z', &request);
        assert!(reply.is_ok(), "{parts}: {reply:?}");
        let locks = &server.host.keyspace.borrow().locks;
        assert!(granted.iter().all(|key| locks.contains_key(key)), "{parts}");
        assert!(parts < 100 || !granted.is_empty());
    }
}
