//! Moving a slot between the primaries of a [`Cluster`], key by key or atomically.

use crate::{Cluster, Flavour, PATIENCE, Reply, args, wait_until};

/// A classic move that has begun: the source sends clients to the target for keys that it lacks.
#[must_use]
pub struct SlotMove<'a> {
    cluster: &'a Cluster,
    slot: u16,
    source: usize,
    target: usize,
}

impl Cluster {
    /// Moves a slot with MIGRATE, as `redis-cli --cluster reshard` does.
    #[track_caller]
    pub fn move_slot(&self, slot: u16, target: usize) {
        self.begin_move(slot, target).finish();
    }

    #[track_caller]
    pub fn begin_move(&self, slot: u16, target: usize) -> SlotMove<'_> {
        let source = self.owner_of(slot);
        self.set_slot(target, slot, "IMPORTING", source);
        self.set_slot(source, slot, "MIGRATING", target);
        SlotMove {
            cluster: self,
            slot,
            source,
            target,
        }
    }

    /// Redis has had atomic moves since 8.4, and Valkey since 9.0.
    pub fn has_atomic_moves(&self) -> bool {
        let node = &self.nodes[0];
        match node.flavour() {
            Flavour::Redis => node.version() >= (8, 4),
            Flavour::Valkey => node.version() >= (9, 0),
        }
    }

    /// Moves a slot by the server's atomic migration, and waits until every node knows.
    #[track_caller]
    pub fn move_slot_atomically(&self, slot: u16, target: usize) {
        self.begin_atomic_move(slot, target);
        self.wait_for_move(slot, target);
    }

    /// Starts an atomic migration, which the servers then finish by themselves.
    #[track_caller]
    pub fn begin_atomic_move(&self, slot: u16, target: usize) {
        let (node, command) = match self.nodes[target].flavour() {
            Flavour::Redis => (target, format!("MIGRATION IMPORT {slot} {slot}")),
            Flavour::Valkey => {
                let id = &self.ids[target];
                let command = format!("MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {id}");
                (self.owner_of(slot), command)
            }
        };
        let reply = self.connect(node).call(format!("CLUSTER {command}"));
        assert_eq!(reply.error_code(), None, "{reply:?}");
    }

    /// Waits until every node knows that `target` serves `slot`.
    #[track_caller]
    pub fn wait_for_move(&self, slot: u16, target: usize) {
        wait_until("every node knows the slot's new owner", || {
            (0..self.nodes.len()).all(|node| self.owner_seen_by(node, slot) == Some(target))
        });
        self.wait_until_settled();
    }

    #[track_caller]
    fn set_slot(&self, on: usize, slot: u16, state: &str, node: usize) {
        let command = format!("CLUSTER SETSLOT {slot} {state} {}", self.ids[node]);
        self.connect(on).ok(command);
    }
}

impl SlotMove<'_> {
    /// Sends one key to the target, if the source still has it.
    #[track_caller]
    pub fn migrate(&self, key: &str) {
        let reply = self.try_migrate(key);
        assert!(reply == "OK" || reply == "NOKEY", "MIGRATE gave {reply:?}");
    }

    #[track_caller]
    fn try_migrate(&self, key: &str) -> Reply {
        let port = self.cluster.announced_port(self.target);
        let migrate = args![
            "MIGRATE",
            "127.0.0.1",
            port,
            "",
            0,
            PATIENCE.as_secs() * 1000,
            "KEYS",
            key
        ];
        self.cluster.connect(self.source).call(migrate)
    }

    /// Sends the remaining keys, gives the slot to the target, and waits until every node knows.
    #[track_caller]
    pub fn finish(self) {
        let mut source = self.cluster.connect(self.source);
        wait_until("the source has no key in the slot", || {
            let keys = source.call(format!("CLUSTER GETKEYSINSLOT {} 1000", self.slot));
            for key in keys.texts() {
                // On a busy machine, either end can take the cluster or its own group for down.
                if let refusal @ Reply::Error { .. } = self.try_migrate(&key) {
                    eprintln!("MIGRATE gave {refusal:?}, and is tried again");
                    return false;
                }
            }
            keys.items().is_empty()
        });
        for node in [self.target, self.source] {
            self.cluster.set_slot(node, self.slot, "NODE", self.target);
        }
        self.cluster.wait_for_move(self.slot, self.target);
    }
}
