//! Following a leader.

use std::fmt;
use std::marker::PhantomData;

use crate::flow::holders::Watch;

/// Follows the oldest holder of a key, without queueing for it.
pub struct Watcher<D>(pub(crate) Watch, pub(crate) PhantomData<D>);

impl<D> fmt::Debug for Watcher<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watcher").finish_non_exhaustive()
    }
}
