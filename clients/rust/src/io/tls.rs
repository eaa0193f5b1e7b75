//! A blocking stream with TLS, which only the `redis` crate can set up.
//!
//! Its reads cannot be paused, so a thread does them. That thread cannot be interrupted either:
//! a stream that is dropped in mid-request stays open until the reply, or the request's timeout.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use redis::{Pipeline, RedisResult, Value};

use super::driver::{Stream, Task};
use super::plain::exchange;

pub struct TlsStream {
    requests: Sender<(Pipeline, Duration)>,
    replies: Receiver<RedisResult<Vec<Value>>>,
}

impl TlsStream {
    pub fn new(mut connection: redis::Connection) -> Self {
        let (requests, inbox) = mpsc::channel::<(Pipeline, Duration)>();
        let (outbox, replies) = mpsc::channel();
        thread::spawn(move || {
            for (commands, timeout) in inbox {
                let _ = outbox.send(exchange(&mut connection, &commands, timeout));
            }
        });
        Self { requests, replies }
    }
}

impl Stream for TlsStream {
    fn send(&mut self, commands: Pipeline, timeout: Duration) -> RedisResult<()> {
        Ok(self
            .requests
            .send((commands, timeout))
            .map_err(io::Error::other)?)
    }

    fn receive(&mut self, until: Instant) -> Task<'_, RedisResult<Option<Vec<Value>>>> {
        Box::pin(async move {
            let left = until.saturating_duration_since(Instant::now());
            self.replies.recv_timeout(left).ok().transpose()
        })
    }

    /// The socket is out of reach, so this asks the server.
    fn is_closed(&mut self, timeout: Duration) -> Task<'_, bool> {
        Box::pin(async move {
            let sent = self.send(redis::pipe().cmd("PING").clone(), timeout);
            sent.is_err() || !matches!(self.replies.recv_timeout(timeout), Ok(Ok(_)))
        })
    }
}
