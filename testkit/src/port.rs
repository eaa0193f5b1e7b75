//! Loopback ports that parallel tests cannot take from each other.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A cluster node also listens this far above its own port.
pub(crate) const CLUSTER_BUS_OFFSET: u16 = 10_000;

/// A free TCP port whose cluster bus port is free too, reserved until this is dropped.
///
/// The reservation is a UDP socket with the same number. It excludes other test processes even
/// while the server is down, and the kernel ends it if the test is killed.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _reservation: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        // With their bus ports, these stay below the range that outgoing connections use.
        (0..1000)
            .find_map(|_| Self::try_reserve(rand::random_range(10_000..20_000)))
            .expect("a free loopback port")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let _reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        for port in [number, number + CLUSTER_BUS_OFFSET] {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?;
        }
        Some(Self {
            number,
            _reservation,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }
}
