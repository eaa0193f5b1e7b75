//! A history that is put together from several nodes' chapters.

use holdfast_core::Notice;
use holdfast_core::journal::history::Moment;

use crate::support::disk::Disk;
use crate::support::folder::{MemoryFolder, trade};
use crate::support::lone::Lone;

const KEYS: u8 = 100;

/// Each call makes the same journal, and folds it in another order. One entry ends all the grants.
fn flush_and_fold() -> (Lone, MemoryFolder, Moment) {
    let (mut server, folder) = (
        Lone::start(&Disk::blank()).unwrap(),
        MemoryFolder::default(),
    );
    for key in 0..KEYS {
        server.acquire(key, "A 9000").unwrap();
    }
    let Lone { engine, host } = &mut server;
    engine.turn(host).notice(Notice::Flushed(None));
    engine.turn(host).tick();
    host.node.recover(host.monotonic);
    let before = host.node.unbroken_since();
    while host.node.unbroken_since() == before {
        host.poll(engine, |_| ());
        let (node, now) = (&mut host.node, host.monotonic);
        while let Some(job) = node.next_sync(now).or_else(|| node.next_rewrite(now)) {
            node.finish(folder.run(job));
        }
    }
    let table = host.node.unbroken_since().unwrap();
    (server, folder, table)
}

#[test]
fn a_trade_that_is_cut_short_and_finished_with_another_node_loses_no_grant() {
    let ((server, first, table), (_, second, _)) = (flush_and_fold(), flush_and_fold());
    assert!(first.0.borrow().len() > 6, "the flush fills many chapters");
    for calls in 1..6 {
        let own = MemoryFolder::default();
        trade((&own, table), (&first, table), calls);
        trade((&own, table), (&second, table), usize::MAX);
        for key in 0..KEYS {
            let story = own.story(&server.host, key);
            assert_eq!(story.grants.len(), 1, "after {calls} calls: {story:?}");
        }
    }
}
