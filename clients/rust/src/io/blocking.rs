//! The driver for threads.

use std::thread;
use std::time::{Duration, Instant};

use event_listener::{EventListener, Listener};
use redis::{ConnectionAddr, ConnectionInfo, RedisResult};

use super::driver::{Driver, Stream, Task};
use super::plain;
use super::socket::SocketStream;
use super::tls::TlsStream;

pub struct Threads;

impl Driver for Threads {
    fn connect(
        &self,
        info: ConnectionInfo,
        timeout: Duration,
    ) -> Task<'_, RedisResult<Box<dyn Stream>>> {
        Box::pin(async move {
            let stream: Box<dyn Stream> = match info.addr() {
                ConnectionAddr::Tcp(host, port) => {
                    Box::new(SocketStream::tcp(host, *port, &info, timeout)?)
                }
                ConnectionAddr::Unix(path) => Box::new(SocketStream::unix(path, timeout)?),
                _ => Box::new(TlsStream::new(plain::connect(info, timeout)?)),
            };
            Ok(stream)
        })
    }

    fn wait(&self, event: EventListener, until: Instant) -> Task<'_> {
        Box::pin(async move { event.wait_deadline(until).unwrap_or_default() })
    }

    fn spawn(&self, task: Task<'static>) {
        thread::spawn(|| pollster::block_on(task));
    }

    fn finish(&self, task: Task<'static>) {
        pollster::block_on(task);
    }
}
