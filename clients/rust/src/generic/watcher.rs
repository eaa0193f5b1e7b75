//! Following a leader.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::error::Result;
use crate::locking::holders::{Holder, next_leader};
use crate::locking::session::Session;

/// Follows the oldest holder of a key, without queueing for it.
pub struct Watcher<D> {
    pub(super) session: Arc<Session>,
    pub(super) key: Vec<u8>,
    /// The token that was reported last, with 0 for no holder.
    pub(super) seen: Option<u64>,
    pub(super) api: PhantomData<D>,
}

impl<D> Watcher<D> {
    pub(crate) async fn next(&mut self) -> Result<Option<Holder>> {
        let leader = next_leader(&self.session, &self.key, self.seen).await?;
        self.seen = Some(leader.as_ref().map_or(0, |it| it.token));
        Ok(leader)
    }
}

impl<D> fmt::Debug for Watcher<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher").finish_non_exhaustive()
    }
}
