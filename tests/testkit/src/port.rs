//! Loopback ports that parallel tests cannot take from each other.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};

use redis::io::tcp::socket2::{Domain, Socket, Type};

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
            // It must not listen. A child that another thread is starting has a copy for a moment, and
            // would keep the port from its user.
            let probe = Socket::new(Domain::IPV4, Type::STREAM, None).ok()?;
            probe.set_reuse_address(true).ok()?;
            let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
            probe.bind(&address.into()).ok()?;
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

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::process::Command;
    use std::thread;

    use super::*;

    #[test]
    fn a_port_on_which_something_listens_is_not_reserved() {
        let port = Port::reserve();
        let number = port.number();
        let _listener = TcpListener::bind((Ipv4Addr::LOCALHOST, number)).unwrap();
        drop(port);
        assert!(Port::try_reserve(number).is_none());
    }

    #[test]
    fn a_port_can_be_used_at_once_while_another_thread_starts_programs() {
        let starter = thread::spawn(|| {
            for _ in 0..300 {
                Command::new("true").status().unwrap();
            }
        });
        while !starter.is_finished() {
            let port = Port::reserve();
            TcpListener::bind((Ipv4Addr::LOCALHOST, port.number())).unwrap();
        }
    }
}
