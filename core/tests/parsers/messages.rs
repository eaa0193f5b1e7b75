//! A pair and its witness form a group, grant and fail over, while messages of one kind are changed and
//! given the right checksums again. No node may panic, and each must be able to start again.

use holdfast_core::ClientId;
use holdfast_core::journal::Name;
use xxhash_rust::xxh3::xxh3_64;

use super::edits;
use super::support::disk::Disk;
use super::support::lone::Lone;

const WITNESS: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Report,
    Order,
    Bus,
}

pub fn reports(input: &[u8]) -> bool {
    converse(Kind::Report, input)
}

pub fn orders(input: &[u8]) -> bool {
    converse(Kind::Order, input)
}

pub fn bus_messages(input: &[u8]) -> bool {
    converse(Kind::Bus, input)
}

struct Wire<'a> {
    edited_kind: Kind,
    input: &'a [u8],
    carried: usize,
    are_all_accepted: bool,
}

impl Wire<'_> {
    fn carry(&mut self, kind: Kind, mut message: Vec<u8>, take: impl FnOnce(&[u8]) -> bool) {
        if kind == self.edited_kind {
            message.truncate(message.len() - 8);
            edits::apply(self.input, self.carried, &mut message);
            message.extend(xxh3_64(&message).to_le_bytes());
            self.carried += 1;
        }
        self.are_all_accepted &= take(&message);
    }
}

fn name_of(at: usize) -> Name {
    Name::new(&at.to_string())
}

fn converse(edited_kind: Kind, input: &[u8]) -> bool {
    let mut wire = Wire {
        edited_kind,
        input,
        carried: 0,
        are_all_accepted: true,
    };
    let disks = [(); 3].map(|()| Disk::blank());
    let mut servers = [0, 1, WITNESS].map(|at| {
        let mut server = Lone::open(&disks[at], 1_000 * at as u64).unwrap();
        let facts = server.host.node.facts();
        (facts.name, facts.is_in_cluster, facts.piece_bytes) = (name_of(at), true, 80);
        facts.witnesses = vec![name_of(WITNESS)];
        server
    });
    for (primary, replica) in [(0, 1), (1, 0)] {
        let [leader, follower] = servers.get_disjoint_mut([primary, replica]).unwrap();
        leader.host.node.recover(leader.host.monotonic);
        follower.host.node.follow(String::new(), 0);
        for round in 0..18 {
            let [leader, follower] = servers.get_disjoint_mut([primary, replica]).unwrap();
            let report = follower.host.node.report(follower.host.monotonic).unwrap();
            let (now, client) = (leader.host.monotonic, ClientId(0));
            wire.carry(Kind::Report, report, |it| {
                leader.host.node.hear(client, it, now).is_ok()
            });
            leader.run(0);
            let order = leader.host.node.order_for(client, now);
            wire.carry(Kind::Order, order, |it| {
                follower.host.node.obey(it, now).is_ok()
            });
            // The replica lacks the last of these, so once it is promoted it asks for the table.
            if round % 4 == 1 {
                _ = leader.acquire(round % 8, &format!("{primary}-{round} 9000 SHARED"));
            }
            leader.host.node.status(now);
            servers.iter_mut().for_each(|server| server.run(60));
            for (from, to) in [(WITNESS, primary), (primary, WITNESS)] {
                for (_, message) in servers[from].host.node.take_bus_messages() {
                    let node = &mut servers[to].host.node;
                    wire.carry(Kind::Bus, message, |it| {
                        node.hear_bus(name_of(from), it, now).is_ok()
                    });
                }
            }
        }
    }
    if input.is_empty() {
        let host = &mut servers[1].host;
        let status = host.node.status(host.monotonic);
        assert!(status.is_settled && status.witness.is_some(), "{status:?}");
        assert!(host.keyspace.borrow().locks[&1].grant_of(b"0-17").is_some());
    }
    drop(servers);
    for disk in &disks {
        Lone::open(disk, 0).expect("it opens what it wrote");
    }
    wire.are_all_accepted
}
