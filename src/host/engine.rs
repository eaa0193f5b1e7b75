//! The module's one engine, and the three ways in to it: a turn, a notice, and its alarm.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;

use holdfast_core::{Engine, Millis, Monotonic, Notice, Token};

use super::server::{monotonic_clock, with_server};
use crate::binding::timer::{self, Timer};
use crate::binding::{Context, MainThread, log};

const OVERDUE: Millis = Millis(10);

static ENGINE: MainThread<OnceCell<RefCell<Engine>>> = MainThread(OnceCell::new());

/// The server calls back in the middle of the engine's own calls to it. Those notices wait here.
static INBOX: MainThread<RefCell<VecDeque<Notice>>> = MainThread(RefCell::new(VecDeque::new()));

/// The one server timer, which is due at or before the engine's earliest alarm.
static TIMER: MainThread<Cell<Option<(Monotonic, Timer)>>> = MainThread(Cell::new(None));

/// Called as the module loads, which is when a grace period starts.
pub fn start() {
    ENGINE.get_or_init(|| RefCell::new(Engine::new(monotonic_clock())));
}

fn engine() -> &'static RefCell<Engine> {
    ENGINE.get().expect("the module has loaded")
}

/// True inside one of the engine's own calls to the server. Another module can get there, from the
/// event of a key that expires as it is opened.
pub fn is_busy() -> bool {
    engine().try_borrow_mut().is_err()
}

/// Sets no timer, so a forked child may ask.
pub fn read<T>(look: impl FnOnce(&Engine) -> T) -> T {
    look(&engine().borrow())
}

pub fn floor() -> Token {
    read(Engine::floor)
}

/// Panics if the engine [`is_busy`].
#[inline]
pub fn with<T>(work: impl FnOnce(&mut Engine) -> T) -> T {
    let mut engine = engine().borrow_mut();
    let result = work(&mut engine);
    if !INBOX.borrow().is_empty() {
        read_inbox(&mut engine);
    }
    wake_by(engine.next_alarm());
    if engine.quorum().is_on() {
        wake_by(engine.quorum().next_alarm(monotonic_clock()));
    }
    result
}

#[inline]
fn wake_by(due: Option<Monotonic>) {
    if let Some(due) = due
        && TIMER.get().is_none_or(|(set_for, _)| due < set_for)
    {
        set_timer(due);
    }
}

/// Tells the engine now if it is free, and otherwise as soon as its turn ends.
pub fn notify(notice: Notice) {
    INBOX.borrow_mut().push_back(notice);
    if !is_busy() {
        with(|_| ());
    }
}

#[inline(never)]
fn read_inbox(engine: &mut Engine) {
    let next = || INBOX.borrow_mut().pop_front();
    // A notice opens no key, so it needs no callback's context and causes no event.
    with_server(Context::detached(), None, |server| {
        while let Some(notice) = next() {
            engine.turn(server).notice(notice);
        }
    });
}

/// The server keeps timers on the wall clock, so a step back would delay ours by as much.
pub fn reset_timer_if_overdue() {
    if let Some((due, _)) = TIMER.get()
        && due + OVERDUE < monotonic_clock()
    {
        set_timer(due);
    }
}

#[inline(never)]
fn set_timer(due: Monotonic) {
    if let Some((_, timer)) = TIMER.take() {
        timer.stop();
    }
    let timer = timer::start(monotonic_clock().until(due).0, on_timer);
    TIMER.set(Some((due, timer)));
}

fn on_timer(context: Context<'_>) {
    TIMER.set(None);
    let tick = || {
        with_server(context, None, |server| {
            with(|engine| engine.turn(server).tick())
        })
    };
    if log::catch_panic(tick).is_none() {
        // The alarms after the one that panicked must still ring.
        set_timer(monotonic_clock() + OVERDUE);
    }
}
