//! The driver for tokio.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use event_listener::EventListener;
use redis::aio::MultiplexedConnection;
use redis::{
    AsyncConnectionConfig, ConnectionInfo, Pipeline, ProtocolVersion, PushInfo, RedisResult, Value,
};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::timeout_at;

use super::driver::{Connection, Driver, Task};

/// The runtime in which the client was first used, so that a guard can be dropped outside it.
#[derive(Default)]
pub struct Runtime(OnceLock<Handle>);

impl Runtime {
    fn handle(&self) -> &Handle {
        self.0.get_or_init(Handle::current)
    }
}

impl Driver for Runtime {
    fn connect<'a>(
        &'a self,
        info: &'a ConnectionInfo,
        timeout: Duration,
    ) -> Task<'a, RedisResult<Box<dyn Connection>>> {
        self.handle();
        Box::pin(async move {
            // The crate tells of a closed connection only by a push, and only with RESP3.
            let settings = (info.redis_settings().clone()).set_protocol(ProtocolVersion::RESP3);
            let (sender, pushes) = mpsc::unbounded_channel();
            let config = AsyncConnectionConfig::new()
                .set_connection_timeout(Some(timeout))
                .set_response_timeout(None)
                .set_push_sender(sender);
            let client = redis::Client::open(info.clone().set_redis_settings(settings))?;
            let connection = client.get_multiplexed_async_connection_with_config(&config);
            let (connection, request) = (connection.await?, None);
            Ok(Box::new(AsyncConnection {
                connection,
                pushes,
                request,
            }) as Box<dyn Connection>)
        })
    }

    fn sleep(&self, time: Duration) -> Task<'_> {
        Box::pin(tokio::time::sleep(time))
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

struct AsyncConnection {
    connection: MultiplexedConnection,
    pushes: UnboundedReceiver<PushInfo>,
    request: Option<Task<'static, RedisResult<Vec<Value>>>>,
}

impl Connection for AsyncConnection {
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

    fn is_closed(&mut self, _: Duration) -> Task<'_, bool> {
        Box::pin(async move {
            // The runtime may have been too busy to look at the socket. If it still does not look,
            // a release can miss a loss, as after a lost reply.
            tokio::task::yield_now().await;
            !self.pushes.is_empty()
        })
    }
}
