//! The followers' calls of `LOCK.FOLLOW` that wait for an order.

use std::cell::RefCell;

use holdfast_core::{ClientId, Monotonic};

use super::shared::Node;
use crate::binding::blocking::BlockedClient;
use crate::binding::{Context, MainThread};

static WAITING: MainThread<RefCell<Vec<(ClientId, BlockedClient)>>> =
    MainThread::new(RefCell::new(Vec::new()));

pub fn add(context: Context<'_>, client: ClientId, blocked: BlockedClient) {
    WAITING.get(context).borrow_mut().push((client, blocked));
}

/// The server asks for their replies after this round's other commands, so one reply carries them all.
#[inline]
pub fn wake_those_with_orders(context: Context<'_>, node: &Node, now: Monotonic) {
    wake(context, |client| node.has_order_for(client, now));
}

#[inline]
pub fn wake(context: Context<'_>, is_due: impl Fn(ClientId) -> bool) {
    let mut waiting = WAITING.get(context).borrow_mut();
    for (_, blocked) in waiting.extract_if(.., |(client, _)| is_due(*client)) {
        blocked.unblock();
    }
}
