//! Which values are lent out. A second handle to a key, a command or a keyspace event could change or
//! free such a value. Even opening a key again can expire it. So each of those panics here first.

use std::cell::{Cell, LazyCell, RefCell};
use std::collections::HashSet;

use ahash::RandomState;

use super::context::Context;
use super::main_thread::MainThread;
use super::string::Str;

/// The hashes of the open keys' names. A collision could only cause a needless panic.
#[derive(Default)]
struct Open {
    /// Most commands open no other, and so never touch the set.
    first: Option<u64>,
    others: HashSet<u64, RandomState>,
}

static OPEN: MainThread<LazyCell<RefCell<Open>>> = MainThread::new(LazyCell::new(RefCell::default));

impl Open {
    #[inline]
    fn is_empty(&self) -> bool {
        self.first.is_none() && self.others.is_empty()
    }

    /// Returns false if it is there already.
    #[inline]
    fn insert(&mut self, hash: u64) -> bool {
        if self.is_empty() {
            self.first = Some(hash);
            return true;
        }
        self.first != Some(hash) && self.others.insert(hash)
    }

    #[inline]
    fn remove(&mut self, hash: u64) {
        if self.first.take_if(|first| *first == hash).is_none() {
            self.others.remove(&hash);
        }
    }
}

/// True while the server is in the middle of changing the keyspace itself.
static IS_FROZEN: MainThread<Cell<bool>> = MainThread::new(Cell::new(false));

/// The right to one key, until it is dropped.
pub(super) struct Loan<'a>(Context<'a>, u64);

impl<'a> Loan<'a> {
    #[inline]
    pub fn new(context: Context<'a>, name: Str<'_>) -> Self {
        let mut open = OPEN.get(context).borrow_mut();
        let hash = open.others.hasher().hash_one(name.bytes());
        let is_free = !IS_FROZEN.get(context).get() && open.insert(hash);
        assert!(is_free, "the key is in use");
        Self(context, hash)
    }
}

impl Drop for Loan<'_> {
    #[inline]
    fn drop(&mut self) {
        OPEN.get(self.0).borrow_mut().remove(self.1);
    }
}

/// Comes before anything that could change any key.
#[inline]
pub(super) fn assert_none(context: Context<'_>) {
    let none = OPEN.get(context).borrow().is_empty() && !IS_FROZEN.get(context).get();
    assert!(none, "a key is in use");
}

/// Runs `work` as if every key were lent out.
pub(super) fn of_all<T>(context: Context<'_>, work: impl FnOnce() -> T) -> T {
    let is_frozen = IS_FROZEN.get(context);
    let _restore = scopeguard::guard(is_frozen.replace(true), |was| is_frozen.set(was));
    work()
}
