//! The clients that are blocked until the engine wakes them.

use std::cell::{LazyCell, RefCell};

use holdfast_core::{Answer, ClientId, IdMap, Outcome};

use super::closing;
use crate::binding::blocking::BlockedClient;
use crate::binding::{Context, MainThread};

/// The form that a request's reply takes.
#[derive(Clone, Copy, Default)]
pub struct ReplyForm {
    /// A busy lock is an error, not nil.
    pub or_fail: bool,
    /// An array of grants, not one grant.
    pub several: bool,
}

pub struct Parked {
    pub form: ReplyForm,
    /// False if the client was blocked only for its reply to be confirmed.
    pub has_waited: bool,
    /// What it is to be told. While it is still blocked, that is held back.
    pub outcome: Option<Outcome>,
    /// `None` once it has been unblocked, after which the server asks for its reply.
    blocked: Option<BlockedClient>,
}

impl Parked {
    /// Whether this is a hand-off, whose client may have closed at any time since it asked.
    pub fn is_hand_off(&self) -> bool {
        self.has_waited && matches!(self.outcome, Some(Ok(Answer::Granted(_))))
    }

    fn unblock(&mut self) {
        match self.blocked.take() {
            Some(blocked) if self.is_hand_off() && closing::is_costly_to_ask() => {
                blocked.unblock_next_round();
            }
            Some(blocked) => blocked.unblock(),
            None => {}
        }
    }
}

static PARKED: MainThread<LazyCell<RefCell<IdMap<ClientId, Parked>>>> =
    MainThread::new(LazyCell::new(RefCell::default));

pub fn add(
    context: Context<'_>,
    client: ClientId,
    form: ReplyForm,
    held: Option<Answer>,
    blocked: BlockedClient,
) {
    let parked = Parked {
        form,
        has_waited: held.is_none(),
        outcome: held.map(Ok),
        blocked: Some(blocked),
    };
    PARKED.get(context).borrow_mut().insert(client, parked);
}

fn update(context: Context<'_>, client: ClientId, change: impl FnOnce(&mut Parked)) {
    if let Some(parked) = PARKED.get(context).borrow_mut().get_mut(&client) {
        change(parked);
    }
}

pub(super) fn wake(context: Context<'_>, client: ClientId, outcome: Outcome) {
    update(context, client, |parked| {
        parked.outcome = Some(outcome);
        parked.unblock();
    });
}

pub(super) fn hold(context: Context<'_>, client: ClientId, answer: Answer) {
    update(context, client, |parked| parked.outcome = Some(Ok(answer)));
}

pub(super) fn confirm(context: Context<'_>, client: ClientId) {
    update(context, client, Parked::unblock);
}

/// Forgets a client. One that is still blocked is unblocked, or its handle would leak.
pub fn remove(context: Context<'_>, client: ClientId) -> Option<Parked> {
    let mut parked = PARKED.get(context).borrow_mut().remove(&client)?;
    if let Some(blocked) = parked.blocked.take() {
        parked.outcome = None;
        blocked.unblock();
    }
    Some(parked)
}
