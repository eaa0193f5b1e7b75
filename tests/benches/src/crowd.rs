//! Thousands of connections that do the same thing.

use holdfast_testkit::{Connection, Reply, Request, Server, wait_until};

use crate::recipe::DEPTH;

pub struct Crowd(Vec<Connection>);

impl Crowd {
    /// Returns when the server has accepted every connection.
    pub fn connect(server: &Server, size: usize) -> Self {
        let accepted = |_| {
            let mut c = server.connect();
            assert_eq!(c.call("PING"), "PONG");
            c
        };
        Self((0..size).map(accepted).collect())
    }

    /// Each member sends the request for its number.
    pub fn send<R: Request>(&mut self, request: impl Fn(usize) -> R) {
        for (number, member) in self.0.iter_mut().enumerate() {
            member.send(request(number));
        }
    }

    /// Like [`send`](Self::send), and returns when all the requests are blocked.
    pub fn block<R: Request>(&mut self, server: &Server, request: impl Fn(usize) -> R) {
        self.send(request);
        wait_for_blocked(server, self.0.len());
    }

    /// Checks every member's reply.
    pub fn expect<T>(&mut self, check: impl Fn(&Reply) -> T) {
        for member in &mut self.0 {
            check(&member.receive());
        }
    }
}

/// It asks for only one section of INFO, which takes no longer when there are many clients.
pub fn wait_for_blocked(server: &Server, clients: usize) {
    let (mut c, line) = (server.connect(), format!("\nblocked_clients:{clients}\r"));
    wait_until(&format!("{clients} clients are blocked"), || {
        c.call("INFO clients").text().contains(&line)
    });
}

/// Sends a request for each number below `size` on one connection. None may fail or be refused.
pub fn call_each<R: Request>(c: &mut Connection, size: usize, request: impl Fn(usize) -> R) {
    for first in (0..size).step_by(DEPTH) {
        for reply in c.pipeline((first..size.min(first + DEPTH)).map(&request)) {
            assert!(reply.error_code().is_none() && !reply.is_nil(), "{reply:?}");
        }
    }
}
