//! What the client needs of threads, or of an async runtime.
//!
//! The client is written once, as async code. The blocking driver's futures do their work while
//! they are polled, so that code must never await two of them at once.

use std::pin::Pin;
use std::time::{Duration, Instant};

use event_listener::EventListener;
use redis::{ConnectionInfo, Pipeline, RedisResult, Value};

pub type Task<'a, T = ()> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub trait Driver: Send + Sync {
    /// Opens a stream to an address that has no login and no database.
    fn connect(
        &self,
        info: ConnectionInfo,
        timeout: Duration,
    ) -> Task<'_, RedisResult<Box<dyn Stream>>>;

    /// Waits for the event, but no longer than `until`.
    fn wait(&self, event: EventListener, until: Instant) -> Task<'_>;

    fn spawn(&self, task: Task<'static>);

    /// Runs a task for a `Drop`: here if blocking is allowed, and otherwise in the background.
    fn finish(&self, task: Task<'static>);
}

/// Dropping it closes it.
pub trait Stream: Send {
    /// Begins a request, whose replies are of no use after `timeout`.
    fn send(&mut self, commands: Pipeline, timeout: Duration) -> RedisResult<()>;

    /// A reply for each command, or `None` if `until` comes first. It can then be called again.
    fn receive(&mut self, until: Instant) -> Task<'_, RedisResult<Option<Vec<Value>>>>;

    /// Whether the server has closed this idle stream.
    fn is_closed(&mut self, timeout: Duration) -> Task<'_, bool>;
}
