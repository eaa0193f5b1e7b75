//! Waiting for a lock in Redis on a bare socket: in Holdfast's queue, or by polling.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Result, bail};
use combine::parser::combinator::AnySendSyncPartialState;
use combine::stream::{Decoder, PointerOffset};
use holdfast_testkit::Reply;
use redis::Cmd;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::Protocol;
use super::timer::Timer;
use crate::recipe::{Recipe, key, owner};

/// More than there are clients, so that those which take new keys never meet.
const KEY_STRIDE: usize = 100;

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
        self.receive().await
    }

    /// Sends the request between MULTI and EXEC, in one write.
    async fn call_in_multi(&mut self, request: Cmd) -> Result<Reply> {
        let transaction = redis::pipe()
            .atomic()
            .add_command(request)
            .get_packed_pipeline();
        self.stream.write_all(&transaction).await?;
        assert_eq!(self.receive().await?, "OK");
        assert_eq!(self.receive().await?, "QUEUED");
        Ok(self.receive().await?.items()[0].clone())
    }

    async fn receive(&mut self) -> Result<Reply> {
        let value = redis::parse_redis_value_async(&mut self.decoder, &mut self.stream).await?;
        Ok(value.into())
    }
}

pub struct Client {
    socket: Socket,
    protocol: Protocol,
    recipe: Recipe,
    /// The pause after a refusal, for a client that polls.
    retry: Option<(Duration, Timer)>,
    acquire: Cmd,
    lock: usize,
    lease_ms: u64,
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
        let lease_ms = lease.as_millis().try_into()?;
        let acquire = recipe.acquire(&key, &owner, lease_ms);
        let socket = Socket::open(port).await?;
        Ok(Self {
            socket,
            protocol,
            recipe,
            retry,
            acquire,
            lock,
            lease_ms,
            key,
            owner,
            token: 0,
        })
    }

    pub async fn acquire(&mut self) -> Result<()> {
        loop {
            match (self.socket.call(&self.acquire).await?, &self.retry) {
                (Reply::Error { code, text }, _) => bail!("{code} {text}"),
                (Reply::Nil, Some((pause, timer))) => timer.sleep(*pause).await?,
                (reply, _) => {
                    self.token = self.recipe.granted(&reply);
                    return Ok(());
                }
            }
        }
    }

    pub async fn release(&mut self) -> Result<()> {
        if self.protocol == Protocol::HoldfastNewKeys {
            self.lock += KEY_STRIDE;
            self.key = key(self.lock);
            self.acquire = self.recipe.acquire(&self.key, &self.owner, self.lease_ms);
            return Ok(());
        }
        let request = self.recipe.release(&self.key, &self.owner, self.token);
        let reply = match self.protocol {
            Protocol::HoldfastReleaseInMulti => self.socket.call_in_multi(request).await?,
            _ => self.socket.call(&request).await?,
        };
        self.recipe.released(&reply);
        Ok(())
    }
}
