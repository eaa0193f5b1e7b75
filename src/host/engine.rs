//! The module's one engine, and the three ways in to it: a turn, a notice, and its alarm.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;

use holdfast_core::{Engine, Millis, Monotonic, Notice, Token, Turn};

use super::server::{Server, with_server};
use crate::binding::{Context, MainThread, Timer, log};
use crate::clock::monotonic_clock;

const OVERDUE: Millis = Millis(10);

static ENGINE: MainThread<OnceCell<RefCell<Engine>>> = MainThread::new(OnceCell::new());

/// The server calls back in the middle of the engine's own calls to it. Those notices wait here.
static INBOX: MainThread<RefCell<VecDeque<Notice>>> =
    MainThread::new(RefCell::new(VecDeque::new()));

static TIMER: Timer = Timer::new(on_timer);

/// At or before the engine's earliest alarm.
static TIMER_DUE: MainThread<Cell<Option<Monotonic>>> = MainThread::new(Cell::new(None));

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
    wake_by(context, engine.next_alarm());
    result
}

/// A turn that belongs to no command.
pub fn turn<T>(context: Context<'_>, work: impl FnOnce(&mut Turn<'_, Server<'_>>) -> T) -> T {
    with_server(context, None, |server| {
        with(context, |engine| work(&mut engine.turn(server)))
    })
}

#[inline]
fn wake_by(context: Context<'_>, due: Option<Monotonic>) {
    if let Some(due) = due
        && TIMER_DUE.get(context).get().is_none_or(|set| due < set)
    {
        set_timer(context, due);
    }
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

/// The server keeps timers on the wall clock, so a step back would delay ours by as much.
pub fn reset_timer_if_overdue(context: Context<'_>) {
    if let Some(due) = TIMER_DUE.get(context).get()
        && due + OVERDUE < monotonic_clock()
    {
        set_timer(context, due);
    }
}

#[inline(never)]
fn set_timer(context: Context<'_>, due: Monotonic) {
    TIMER.start(context, monotonic_clock().until(due).0);
    TIMER_DUE.get(context).set(Some(due));
}

fn on_timer(context: Context<'_>) {
    TIMER_DUE.get(context).set(None);
    if log::catch_panic(|| turn(context, |turn| turn.tick())).is_none() {
        // The alarms after the one that panicked must still ring.
        set_timer(context, monotonic_clock() + OVERDUE);
    }
}
