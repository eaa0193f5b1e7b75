//! The module's one engine, and the three ways in to it: a turn, a notice, and its alarm.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;

use holdfast_core::{Engine, Notice, Token, Turn};

use super::server::{Server, with_server};
use crate::binding::{Context, MainThread, Timer, log};

const AFTER_PANIC_MS: u64 = 10;

static ENGINE: MainThread<OnceCell<RefCell<Engine>>> = MainThread::new(OnceCell::new());

/// The server calls back in the middle of the engine's own calls to it. Those notices wait here.
static INBOX: MainThread<RefCell<VecDeque<Notice>>> =
    MainThread::new(RefCell::new(VecDeque::new()));

static TIMER: Timer = Timer::new(on_timer);

pub fn start(context: Context<'_>) {
    (ENGINE.get(context)).get_or_init(RefCell::default);
}

fn engine(context: Context<'_>) -> &RefCell<Engine> {
    ENGINE.get(context).get().expect("the module has loaded")
}

/// True inside one of the engine's own calls to the server. Another module can get there, from the
/// event of a key that expires as it is opened.
pub fn is_busy(context: Context<'_>) -> bool {
    engine(context).try_borrow_mut().is_err()
}

/// Sets no timer, so a forked child may ask.
pub fn read<T>(context: Context<'_>, look: impl FnOnce(&Engine) -> T) -> T {
    look(&engine(context).borrow())
}

pub fn floor(context: Context<'_>) -> Token {
    read(context, Engine::floor)
}

/// Panics if the engine [`is_busy`].
#[inline]
pub fn with<T>(context: Context<'_>, work: impl FnOnce(&mut Engine) -> T) -> T {
    let mut engine = engine(context).borrow_mut();
    let result = work(&mut engine);
    if !INBOX.get(context).borrow().is_empty() {
        read_inbox(context, &mut engine);
    }
    if let Some(due) = engine.next_alarm() {
        TIMER.run_by(context, due.0);
    }
    result
}

/// A turn that belongs to no command.
pub fn turn<T>(context: Context<'_>, work: impl FnOnce(&mut Turn<'_, Server<'_>>) -> T) -> T {
    with_server(context, None, |server| {
        with(context, |engine| work(&mut engine.turn(server)))
    })
}

/// Tells the engine now if it is free, and otherwise as soon as its turn ends.
pub fn notify(context: Context<'_>, notice: Notice) {
    INBOX.get(context).borrow_mut().push_back(notice);
    if !is_busy(context) {
        with(context, |_| ());
    }
}

#[inline(never)]
fn read_inbox(context: Context<'_>, engine: &mut Engine) {
    let next = || INBOX.get(context).borrow_mut().pop_front();
    // A notice opens no key, and so causes no event.
    with_server(context.detached(), None, |server| {
        while let Some(notice) = next() {
            engine.turn(server).notice(notice);
        }
    });
}

fn on_timer(context: Context<'_>) {
    if log::catch_panic(|| turn(context, |turn| turn.tick())).is_none() {
        // The alarms after the one that panicked must still ring.
        TIMER.run_within(context, AFTER_PANIC_MS);
    }
}
