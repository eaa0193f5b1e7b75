//! The clients that are blocked until the engine wakes them.

use std::cell::{Cell, LazyCell, RefCell};

use holdfast_core::{Answer, ClientId, Error, IdMap, Outcome, Response};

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
    /// While its request is put off, a number that no other such request has.
    put_off: Option<u64>,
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

static LAST_PUT_OFF: MainThread<Cell<u64>> = MainThread::new(Cell::new(0));

/// Returns the request's number, if it is put off.
pub fn add(
    context: Context<'_>,
    client: ClientId,
    form: ReplyForm,
    response: Response,
    blocked: BlockedClient,
) -> Option<u64> {
    let put_off = (response == Response::PutOff).then(|| {
        let last = LAST_PUT_OFF.get(context);
        last.update(|last| last + 1);
        last.get()
    });
    let held = match response {
        Response::Held(answer) => Some(answer),
        _ => None,
    };
    let parked = Parked {
        form,
        has_waited: held.is_none(),
        outcome: held.map(Ok),
        put_off,
        blocked: Some(blocked),
    };
    PARKED.get(context).borrow_mut().insert(client, parked);
    put_off
}

pub fn is_put_off(context: Context<'_>, client: ClientId, number: u64) -> bool {
    let parked = PARKED.get(context).borrow();
    parked
        .get(&client)
        .is_some_and(|it| it.put_off == Some(number))
}

/// With what has become of a request that was put off.
pub fn resume(context: Context<'_>, client: ClientId, response: Result<Response, Error>) {
    match response {
        Ok(Response::PutOff) => return,
        Ok(Response::Waiting) => {}
        Ok(Response::Held(answer)) => hold(context, client, answer),
        Ok(Response::Now(answer)) => wake(context, client, Ok(answer)),
        Err(error) => wake(context, client, Err(error)),
    }
    update(context, client, |parked| parked.put_off = None);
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
