//! A primary and its replicas in majority mode, with nothing that would fail over.

use crate::{Builder, Server, wait_until};

/// Starts `nodes` servers from `node`, which has the mode's settings, and waits until every link counts.
/// The first is the primary.
#[track_caller]
pub fn majority_group(node: &Builder, nodes: usize) -> Vec<Server> {
    let mut group = vec![node.clone().start()];
    for _ in 1..nodes {
        group.push(node.clone().replica_of(&group[0]).start());
    }
    for replica in &group[1..] {
        replica.wait_for_sync_with(&group[0]);
    }
    wait_for_counted_links(&group[0], nodes - 1);
    group
}

#[track_caller]
pub fn wait_for_counted_links(primary: &Server, links: usize) {
    let mut c = primary.connect();
    wait_until(&format!("{links} links count"), || {
        c.info_int("lock_quorum_links_counted") == links as i64
    });
}
