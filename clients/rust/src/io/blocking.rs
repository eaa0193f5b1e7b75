//! The driver for threads.

use std::thread;
use std::time::{Duration, Instant};

use event_listener::{EventListener, Listener};
use redis::{ConnectionAddr, ConnectionInfo, RedisResult};

use super::driver::{Connection, Driver, Task};
use super::socket::SocketConnection;
use super::tls::TlsConnection;

pub struct Threads;

impl Driver for Threads {
    fn connect<'a>(
        &'a self,
        info: &'a ConnectionInfo,
        timeout: Duration,
    ) -> Task<'a, RedisResult<Box<dyn Connection>>> {
        Box::pin(async move {
            let connection: Box<dyn Connection> = match info.addr() {
                ConnectionAddr::Tcp(host, port) => {
                    Box::new(SocketConnection::tcp(host, *port, info, timeout)?)
                }
                ConnectionAddr::Unix(path) => {
                    Box::new(SocketConnection::unix(path, info, timeout)?)
                }
                _ => Box::new(TlsConnection::new(plain_connection(info, timeout)?)),
            };
            Ok(connection)
        })
    }

    fn sleep(&self, time: Duration) -> Task<'_> {
        Box::pin(async move { thread::sleep(time) })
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

/// A connection of the `redis` crate's, on which each read and write may take `timeout`.
pub fn plain_connection(
    info: &ConnectionInfo,
    timeout: Duration,
) -> RedisResult<redis::Connection> {
    // The crate sits out the whole timeout once for each command of its handshake.
    let redis = info.redis_settings();
    let logs_in = redis.password().is_some() || redis.protocol().supports_resp3();
    let names_library = !redis.skip_set_lib_name();
    let commands = u32::from(logs_in) + u32::from(redis.db() != 0) + 2 * u32::from(names_library);
    let client = redis::Client::open(info.clone())?;
    let connection = client.get_connection_with_timeout(timeout / commands.max(1))?;
    connection.set_read_timeout(Some(timeout))?;
    connection.set_write_timeout(Some(timeout))?;
    Ok(connection)
}
