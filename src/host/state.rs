//! The module's one engine, and the two ways in to it: a turn, and a notice.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::ops::Deref;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use holdfast_core::{Engine, Notice, Token};
use redis_module::raw::RedisModuleCtx;
use redis_module::{Context, logging};

use super::server::{self, Server};
use super::timer;

/// A static that only the server's main thread uses. A thread-local would cost a call on each use.
pub(super) struct MainThread<T>(pub T);

// SAFETY: every callback that reaches one runs on the main thread (or its copy in a forked child).
unsafe impl<T> Sync for MainThread<T> {}

impl<T> Deref for MainThread<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

struct State {
    engine: RefCell<Engine>,
    /// A context of the module's own, for callbacks that are given none.
    detached: *mut RedisModuleCtx,
    /// The server calls back in the middle of the engine's own calls to it. Those notices wait here.
    inbox: RefCell<VecDeque<Notice>>,
    has_mail: Cell<bool>,
}

static STATE: MainThread<OnceCell<State>> = MainThread(OnceCell::new());

pub(super) static PANICS: AtomicU64 = AtomicU64::new(0);

pub(super) fn start(context: &Context) {
    STATE.get_or_init(|| State {
        engine: RefCell::new(Engine::new(server::monotonic_clock())),
        // SAFETY: the context is that of the load. The new one is never freed.
        detached: unsafe { api!(RedisModule_GetDetachedThreadSafeContext)(context.ctx) },
        inbox: RefCell::default(),
        has_mail: Cell::new(false),
    });
}

#[inline(always)]
fn state() -> &'static State {
    STATE.get().expect("the module has loaded")
}

pub(super) fn detached_context() -> *mut RedisModuleCtx {
    state().detached
}

/// Sets no timer, so a forked child may ask.
pub(super) fn floor() -> Token {
    state().engine.borrow().floor()
}

/// Panics if the engine is already in use, as when another module calls a lock command from one of
/// our keyspace events.
#[inline(always)]
pub(super) fn with_engine<T>(work: impl FnOnce(&mut Engine) -> T) -> T {
    let state = state();
    let mut engine = state.engine.borrow_mut();
    let result = work(&mut engine);
    if state.has_mail.get() {
        read_inbox(state, &mut engine);
    }
    if let Some(due) = engine.next_alarm() {
        timer::ring_by(due);
    }
    result
}

/// Tells the engine now if it is free, and otherwise as soon as its turn ends.
pub(super) fn notify(notice: Notice) {
    let state = state();
    state.inbox.borrow_mut().push_back(notice);
    state.has_mail.set(true);
    if state.engine.try_borrow_mut().is_ok() {
        with_engine(|_| ());
    }
}

#[inline(never)]
fn read_inbox(state: &State, engine: &mut Engine) {
    let next = || state.inbox.borrow_mut().pop_front();
    while let Some(notice) = next() {
        engine
            .turn(&mut Server::without_flags(state.detached))
            .notice(notice);
    }
    state.has_mail.set(false);
}

/// Every callback that runs the engine goes through here, since a panic that reached the server
/// would abort it.
#[inline(always)]
pub(super) fn catch_panic<T>(callback: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(callback))
        .inspect_err(|cause| log_panic(&**cause))
        .ok()
}

#[cold]
fn log_panic(cause: &dyn std::any::Any) {
    PANICS.fetch_add(1, Relaxed);
    let text = cause
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(cause.downcast_ref::<&str>().copied());
    logging::log_warning(format!(
        "Holdfast panicked, which is a bug: {:?}",
        text.unwrap_or_default()
    ));
}
