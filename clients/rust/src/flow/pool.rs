//! Idle connections.

use std::sync::{Mutex, MutexGuard};

use super::link::Link;
use crate::node::Node;

const MAX_IDLE: usize = 32;

#[derive(Default)]
pub struct Pool(Mutex<Vec<Link>>);

impl Pool {
    /// The one that was used last, which is the least likely to have been closed as idle.
    pub fn take(&self, node: &Node) -> Option<Link> {
        let mut idle = self.idle();
        let index = idle.iter().rposition(|link| link.node == *node)?;
        Some(idle.remove(index))
    }

    pub fn put_back(&self, mut link: Link) {
        link.was_idle = true;
        let mut idle = self.idle();
        if !link.is_busy() {
            idle.push(link);
        }
        if idle.len() > MAX_IDLE {
            idle.remove(0);
        }
    }

    pub fn close_all(&self, node: &Node) {
        self.idle().retain(|link| link.node != *node);
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Link>> {
        self.0.lock().expect("the pool never panics")
    }
}
