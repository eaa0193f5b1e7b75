use super::context::Context;

/// A static that only the server's callbacks use, one at a time. It costs less than a mutex.
pub struct MainThread<T>(T);

// SAFETY: the value is reached only with a `Context`. That exists only while its thread holds the
// server's global lock, and so stands in for a mutex's guard.
unsafe impl<T: Send> Sync for MainThread<T> {}

impl<T> MainThread<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline]
    pub fn get<'a>(&'a self, _: Context<'a>) -> &'a T {
        &self.0
    }
}
