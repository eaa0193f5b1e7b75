//! A lock that a client holds for as long as it can, with its default lease and its own renewals.

use std::sync::Arc;

use holdfast_conformance::{Acquire, Failure, Order};
use holdfast_testkit::wait_for;

use super::session::Session;
use super::setting::LONGEST_LEASE_MS;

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
        let server_agrees = || {
            let reply = driver.call(Order::Holders { key });
            match reply.error {
                Some(Failure::Unavailable) => None,
                Some(Failure::Unsupported) => self.can_renew(),
                _ => Some(reply.ok().holders.iter().any(|it| it.token == self.token)),
            }
        };
        wait_for("the server answers", server_agrees)
            && !driver.call(Order::Status { grant: key }).ok().lost
    }

    /// For a client that cannot list holders. The lease is too short to stand in for its own renewals.
    fn can_renew(&self) -> Option<bool> {
        let reply = self.session.driver.call(Order::Renew {
            grant: &self.key,
            lease_ms: LONGEST_LEASE_MS,
        });
        (reply.error != Some(Failure::Unavailable)).then_some(reply.error.is_none())
    }
}
