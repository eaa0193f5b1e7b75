//! The clients that are blocked until the engine wakes them.

use std::cell::RefCell;
use std::collections::BTreeMap;

use holdfast_core::{ClientId, Outcome};

use super::closing;
use crate::binding::MainThread;
use crate::binding::blocking::BlockedClient;

/// The form that a request's reply takes.
#[derive(Clone, Copy)]
pub struct ReplyForm {
    /// A busy lock is an error, not nil.
    pub or_fail: bool,
    /// An array of grants, not one grant.
    pub several: bool,
}

enum State {
    Waiting(BlockedClient),
    /// The client has been unblocked, and the server will ask for its reply.
    Woken(Outcome),
}

static PARKED: MainThread<RefCell<BTreeMap<ClientId, (ReplyForm, State)>>> =
    MainThread(RefCell::new(BTreeMap::new()));

pub fn add(client: ClientId, form: ReplyForm, blocked: BlockedClient) {
    PARKED
        .borrow_mut()
        .insert(client, (form, State::Waiting(blocked)));
}

pub(super) fn wake(client: ClientId, outcome: Outcome) {
    let mut parked = PARKED.borrow_mut();
    let Some((_, state @ State::Waiting(_))) = parked.get_mut(&client) else {
        return;
    };
    let delay = outcome.is_ok() && closing::is_costly_to_ask();
    match std::mem::replace(state, State::Woken(outcome)) {
        State::Waiting(blocked) if delay => blocked.unblock_next_round(),
        State::Waiting(blocked) => blocked.unblock(),
        State::Woken(_) => unreachable!("it was waiting"),
    }
}

/// Forgets a client, and returns its outcome if it had been woken.
pub fn remove(client: ClientId) -> Option<(ReplyForm, Outcome)> {
    match PARKED.borrow_mut().remove(&client)? {
        (form, State::Woken(outcome)) => Some((form, outcome)),
        (_, State::Waiting(blocked)) => {
            blocked.unblock();
            None
        }
    }
}
