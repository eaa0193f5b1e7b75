//! Which servers hear each other. Clients use the same proxies, and are spared.

use std::net::Ipv4Addr;

use holdfast_testkit::{Direction, SentinelGroup, source_address};

use super::servers::Deployment;

/// The bytes that one server sends to another, whichever of them connected.
#[derive(Clone, Copy)]
pub struct Way {
    from: Ipv4Addr,
    to: Ipv4Addr,
}

impl Way {
    pub fn new(from: usize, to: usize) -> Self {
        Self {
            from: source_address(from),
            to: source_address(to),
        }
    }

    pub fn reversed(self) -> Self {
        Self {
            from: self.to,
            to: self.from,
        }
    }
}

/// Every way into and out of a node, but for its clients.
pub fn around(deployment: &Deployment, node: usize) -> Vec<Way> {
    let from = source_address(node);
    let others = (0..deployment.nodes().len()).map(source_address);
    let outward = others
        .chain([SentinelGroup::SOURCE_ADDRESS])
        .map(|to| Way { from, to });
    outward.flat_map(|way| [way, way.reversed()]).collect()
}

/// Holds back what takes these ways, and lets all else pass.
pub fn stall_only(deployment: &Deployment, ways: &[Way]) {
    for node in 0..deployment.nodes().len() {
        let here = source_address(node);
        let at_this_proxy = |way: &Way| {
            let arriving = (way.to == here).then_some((way.from, Direction::Request));
            arriving.or((way.from == here).then_some((way.to, Direction::Reply)))
        };
        for proxy in deployment.proxies(node) {
            proxy.stall_only(ways.iter().filter_map(at_this_proxy).collect());
        }
    }
}

/// Closes the connections between two nodes.
pub fn disconnect(deployment: &Deployment, one: usize, other: usize) {
    for (node, source) in [(one, other), (other, one)] {
        for proxy in deployment.proxies(node) {
            proxy.close_from(source_address(source));
        }
    }
}
