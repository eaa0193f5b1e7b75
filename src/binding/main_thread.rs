use std::ops::Deref;

/// A static that only the server's main thread uses. A thread-local would cost a call on each use.
pub struct MainThread<T>(pub T);

// SAFETY: the module starts no thread, and the callbacks that run on other threads reach no static.
// See the table in the binding's documentation.
unsafe impl<T> Sync for MainThread<T> {}

impl<T> Deref for MainThread<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
