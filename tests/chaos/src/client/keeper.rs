//! A lock that a client holds for as long as it can, with its default lease and its own renewals.

use std::sync::Arc;

use holdfast_conformance::{Acquire, Failure, Order};
use holdfast_testkit::wait_for;

use super::session::Session;

pub struct Keeper {
    session: Arc<Session>,
    /// Also the driver's name for the grant.
    key: String,
    token: i64,
}

impl Keeper {
    pub(super) fn take(session: Arc<Session>, tag: &str) -> Self {
        let key = format!("{tag}kept-{}", rand::random::<u32>());
        let request = Acquire {
            grant: key.clone(),
            keys: vec![key.clone()],
            wait_ms: 5000,
            ..Acquire::default()
        };
        let token = wait_for("a lock is granted", || {
            let reply = session.driver.call(request.clone());
            reply.tokens.first().copied()
        });
        Self {
            session,
            key,
            token,
        }
    }

    /// Whether the client and the server both say so.
    pub fn still_holds(&self) -> bool {
        let (driver, key) = (&self.session.driver, self.key.as_str());
        let holders = wait_for("the server names the holders", || {
            let reply = driver.call(Order::Holders { key });
            (reply.error != Some(Failure::Unavailable)).then(|| reply.ok().holders)
        });
        holders.iter().any(|holder| holder.token == self.token)
            && !driver.call(Order::Status { grant: key }).ok().lost
    }
}
