//! A running server of any compared system.

use std::any::Any;

use holdfast_testkit::Server;

use super::{Endpoint, Protocol};
use crate::product::Product;
use crate::recipe;

pub struct Deployment {
    pub label: String,
    pub endpoint: Endpoint,
    pub(super) pid: u32,
    /// Dropping it kills the server.
    pub(super) _process: Box<dyn Any>,
}

impl Deployment {
    pub fn on(product: &Product, protocol: Protocol) -> Self {
        let (name, builder) = match protocol {
            Protocol::HoldfastEphemeral => ("Holdfast, `EPHEMERAL 0`", product.builder()),
            Protocol::HoldfastBare => ("Holdfast, bare socket", product.builder()),
            Protocol::PollSlowly => ("Polling at 100 ms", product.builder().without_module()),
            Protocol::PollQuickly => ("Polling at 1 ms", product.builder().without_module()),
            _ => ("Holdfast", product.builder()),
        };
        let server = builder.start();
        recipe::prepare(&server);
        Self::of(format!("{name}, {}", product.name), protocol, server)
    }

    pub(super) fn of(label: String, protocol: Protocol, server: Server) -> Self {
        let port = server.port();
        Self {
            label,
            endpoint: Endpoint { protocol, port },
            pid: server.pid(),
            _process: Box::new(server),
        }
    }
}
