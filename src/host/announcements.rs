//! Keyspace events that wait for the end of the command or timer that caused them.
//!
//! Another module's subscriber runs inside the event, and may delete the key or call a lock command.
//! So by then the keys are closed, the engine is free, the change is replicated, and the client has its
//! reply or is blocked.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;

use holdfast_core::KeyEvent;

use crate::binding::{Context, OwnedStr, Str};

#[derive(Default)]
pub(super) struct Announcements {
    /// The earliest event, if it is about the command's first key. Most commands have no other, and a
    /// place in the list would cost them 4% more.
    first: Cell<Option<&'static CStr>>,
    /// Each event, with its database and key.
    rest: RefCell<Vec<(&'static CStr, i32, OwnedStr)>>,
}

impl Announcements {
    #[inline]
    pub fn add(&self, event: KeyEvent, db: i32, key: Str<'_>, is_first_key: bool) {
        let event = match event {
            KeyEvent::Acquire => c"lock.acquire",
            KeyEvent::Downgrade => c"lock.downgrade",
            KeyEvent::Release => c"lock.release",
            KeyEvent::Break => c"lock.break",
            KeyEvent::Lapse => c"lock.lapse",
        };
        if is_first_key && self.first.get().is_none() && self.rest.borrow().is_empty() {
            self.first.set(Some(event));
        } else {
            self.rest.borrow_mut().push((event, db, key.retain()));
        }
    }

    #[inline]
    pub fn publish<'a>(&self, context: Context<'_>, first_key: impl FnOnce() -> Str<'a>) {
        if let Some(event) = self.first.get() {
            context.notify(event, first_key());
        }
        for (event, db, key) in &*self.rest.borrow() {
            context.select(*db);
            context.notify(event, key.as_str());
        }
    }
}
