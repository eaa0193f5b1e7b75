//! The driver for tokio.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::OnceLock;
use std::task::Poll;
use std::time::{Duration, Instant};

use event_listener::EventListener;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, ConnectionInfo, Pipeline, RedisResult, Value};
use tokio::runtime::Handle;
use tokio::time::timeout_at;

use super::driver::{Driver, Stream, Task};

/// The runtime in which the client was first used, so that a guard can be dropped outside it.
#[derive(Default)]
pub struct Runtime(OnceLock<Handle>);

impl Runtime {
    fn handle(&self) -> &Handle {
        self.0.get_or_init(Handle::current)
    }
}

impl Driver for Runtime {
    fn connect(
        &self,
        info: ConnectionInfo,
        timeout: Duration,
    ) -> Task<'_, RedisResult<Box<dyn Stream>>> {
        self.handle();
        Box::pin(async move {
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(Some(timeout))
                .set_response_timeout(None);
            let client = redis::Client::open(info)?;
            let connection = client.get_multiplexed_async_connection_with_config(&config);
            let (connection, request) = (connection.await?, None);
            Ok(Box::new(AsyncStream {
                connection,
                request,
            }) as Box<dyn Stream>)
        })
    }

    fn wait(&self, event: EventListener, until: Instant) -> Task<'_> {
        Box::pin(async move { timeout_at(until.into(), event).await.unwrap_or_default() })
    }

    fn spawn(&self, task: Task<'static>) {
        self.handle().spawn(task);
    }

    fn finish(&self, task: Task<'static>) {
        self.spawn(task);
    }
}

struct AsyncStream {
    connection: MultiplexedConnection,
    request: Option<Task<'static, RedisResult<Vec<Value>>>>,
}

impl Stream for AsyncStream {
    fn send(&mut self, commands: Pipeline, _: Duration) -> RedisResult<()> {
        let mut connection = self.connection.clone();
        self.request = Some(Box::pin(async move {
            (connection.send_packed_commands(&commands, 0, commands.len())).await
        }));
        Ok(())
    }

    fn receive(&mut self, until: Instant) -> Task<'_, RedisResult<Option<Vec<Value>>>> {
        Box::pin(async move {
            let request = self.request.as_mut().expect("a request is under way");
            let replies = timeout_at(until.into(), request).await.ok();
            self.request.take_if(|_| replies.is_some());
            replies.transpose()
        })
    }

    /// Once the crate has seen the socket close, a command fails at its first poll.
    fn is_closed(&mut self, _: Duration) -> Task<'_, bool> {
        Box::pin(async move {
            // The runtime may have been too busy to look at the socket.
            tokio::task::yield_now().await;
            let ping = redis::cmd("PING");
            let mut reply = pin!(self.connection.send_packed_command(&ping));
            let first_poll = poll_fn(|context| Poll::Ready(reply.as_mut().poll(context)));
            matches!(first_poll.await, Poll::Ready(Err(_)))
        })
    }
}
