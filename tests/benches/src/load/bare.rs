//! Waiting for a lock in Redis on a bare socket: in Holdfast's queue, or by polling.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Result, bail};
use combine::parser::combinator::AnySendSyncPartialState;
use combine::stream::{Decoder, PointerOffset};
use holdfast_testkit::Reply;
use redis::{Cmd, Value};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::Protocol;
use super::timer::Timer;
use crate::recipe::{Recipe, key, owner};

/// A bare socket. The `redis` crate's own connection would add a task and two channels to each call.
struct Socket {
    stream: TcpStream,
    decoder: Decoder<AnySendSyncPartialState, PointerOffset<[u8]>>,
}

impl Socket {
    async fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            decoder: Decoder::new(),
        })
    }

    async fn call(&mut self, request: &Cmd) -> Result<Reply> {
        self.stream.write_all(&request.get_packed_command()).await?;
        let value = redis::parse_redis_value_async(&mut self.decoder, &mut self.stream).await?;
        reply_of(value)
    }
}

fn reply_of(value: Value) -> Result<Reply> {
    Ok(match value {
        Value::Nil => Reply::Nil,
        Value::Int(number) => Reply::Int(number),
        Value::Okay => Reply::Status("OK".into()),
        Value::Array(it) => Reply::Array(it.into_iter().map(reply_of).collect::<Result<_>>()?),
        other => bail!("the server replied {other:?}"),
    })
}

pub struct Client {
    socket: Socket,
    recipe: Recipe,
    /// The pause after a refusal, for a client that polls.
    retry: Option<(Duration, Timer)>,
    acquire: Cmd,
    key: String,
    owner: String,
    token: i64,
}

impl Client {
    pub async fn connect(
        protocol: Protocol,
        port: u16,
        lock: usize,
        lease: Duration,
    ) -> Result<Self> {
        let (key, owner) = (key(lock), owner(rand::random_range(0..1_000_000_000_000)));
        let poll = |ms| Timer::new().map(|timer| Some((Duration::from_millis(ms), timer)));
        let (recipe, retry) = match protocol {
            Protocol::PollSlowly => (Recipe::SetScript, poll(100)?),
            Protocol::PollQuickly => (Recipe::SetScript, poll(1)?),
            _ => (Recipe::HoldfastClient, None),
        };
        let acquire = recipe.acquire(&key, &owner, lease.as_millis().try_into()?);
        let socket = Socket::open(port).await?;
        Ok(Self {
            socket,
            recipe,
            retry,
            acquire,
            key,
            owner,
            token: 0,
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        loop {
            match (self.socket.call(&self.acquire).await?, &self.retry) {
                (Reply::Nil, Some((pause, timer))) => timer.sleep(*pause).await?,
                // Its place in the queue is kept.
                (Reply::Nil, None) => {}
                (reply, _) => {
                    self.token = self.recipe.granted(&reply);
                    return Ok(());
                }
            }
        }
    }

    pub async fn release(&mut self) -> Result<()> {
        let request = self.recipe.release(&self.key, &self.owner, self.token);
        self.recipe.released(&self.socket.call(&request).await?);
        Ok(())
    }
}
