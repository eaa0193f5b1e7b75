//! A blocking connection without TLS.
//!
//! The `redis` crate's own will not do. It discards a reply that comes after a read has timed out,
//! so a waiter could not look up now and then. Nor can it tell that an idle socket has closed.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{future, mem};

use redis::io::tcp::socket2::{Domain, SockAddr, Socket, Type};
use redis::{ConnectionInfo, ErrorKind, Parser, Pipeline, RedisResult, Value};

use super::driver::{Connection, Task};
use crate::error::{is_full, timed_out};

/// A socket takes a timeout of zero for none.
const SHORTEST: Duration = Duration::from_millis(1);

pub struct SocketConnection {
    socket: Socket,
    parser: Parser,
    expected: usize,
    replies: Vec<Value>,
}

impl SocketConnection {
    pub fn tcp(
        host: &str,
        port: u16,
        info: &ConnectionInfo,
        timeout: Duration,
    ) -> RedisResult<Self> {
        let mut stream = Err(io::Error::other("the host has no address"));
        for address in (host, port).to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let (socket, settings) = (Socket::from(stream?), info.tcp_settings());
        socket.set_tcp_nodelay(settings.nodelay())?;
        if let Some(keepalive) = settings.keepalive() {
            socket.set_tcp_keepalive(keepalive)?;
        }
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(settings.user_timeout())?;
        Self::log_in(socket, info, timeout)
    }

    pub fn unix(path: &Path, info: &ConnectionInfo, timeout: Duration) -> RedisResult<Self> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.connect(&SockAddr::unix(path)?)?;
        Self::log_in(socket, info, timeout)
    }

    fn log_in(socket: Socket, info: &ConnectionInfo, timeout: Duration) -> RedisResult<Self> {
        let (settings, mut commands) = (info.redis_settings(), redis::pipe());
        if let Some(password) = settings.password() {
            commands.cmd("AUTH").arg(settings.username()).arg(password);
        }
        if settings.protocol().supports_resp3() {
            commands.cmd("HELLO").arg(3);
        }
        if settings.db() != 0 {
            commands.cmd("SELECT").arg(settings.db());
        }
        let required = commands.len();
        if !settings.skip_set_lib_name() {
            commands
                .cmd("CLIENT")
                .arg(("SETINFO", "LIB-NAME", settings.lib_name()));
            commands
                .cmd("CLIENT")
                .arg(("SETINFO", "LIB-VER", settings.lib_ver()));
        }
        let (parser, expected, replies) = Default::default();
        let mut connection = Self {
            socket,
            parser,
            expected,
            replies,
        };
        connection.send(commands, timeout)?;
        let replies = (connection.read(Instant::now() + timeout)?).ok_or_else(timed_out)?;
        for (index, reply) in replies.into_iter().take(required).enumerate() {
            reply
                .extract_error()
                .map_err(|error| match settings.password() {
                    // The reply is dropped, because it can quote the password.
                    Some(_) if index == 0 && !is_full(&error) => {
                        (ErrorKind::AuthenticationFailed, "AUTH failed").into()
                    }
                    _ => error,
                })?;
        }
        Ok(connection)
    }

    fn read(&mut self, until: Instant) -> RedisResult<Option<Vec<Value>>> {
        while self.replies.len() < self.expected {
            let socket = &self.socket;
            match self.parser.parse_value(Until { socket, until }) {
                Ok(Value::Push { .. }) => {}
                Ok(reply) => self.replies.push(reply),
                // The parser keeps what it has read so far.
                Err(error) if error.is_timeout() && Instant::now() >= until => return Ok(None),
                Err(error) => return Err(error),
            }
        }
        Ok(Some(mem::take(&mut self.replies)))
    }

    fn is_quiet(&mut self) -> io::Result<bool> {
        self.socket.set_nonblocking(true)?;
        let read = self.socket.read(&mut [0]);
        self.socket.set_nonblocking(false)?;
        Ok(read.is_err_and(|error| error.kind() == WouldBlock))
    }
}

impl Connection for SocketConnection {
    fn send(&mut self, commands: Pipeline, timeout: Duration) -> RedisResult<()> {
        self.expected = commands.len();
        self.socket.set_write_timeout(Some(timeout.max(SHORTEST)))?;
        Ok(self.socket.write_all(&commands.get_packed_pipeline())?)
    }

    fn receive(&mut self, until: Instant) -> Task<'_, RedisResult<Option<Vec<Value>>>> {
        Box::pin(async move { self.read(until) })
    }

    fn is_closed(&mut self, _: Duration) -> Task<'_, bool> {
        Box::pin(future::ready(!self.is_quiet().unwrap_or(false)))
    }
}

/// Reads up to a deadline, whatever signals come.
struct Until<'a> {
    socket: &'a Socket,
    until: Instant,
}

impl Read for Until<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let left = self.until.saturating_duration_since(Instant::now());
            self.socket.set_read_timeout(Some(left.max(SHORTEST)))?;
            match self.socket.read(buffer) {
                Err(error) if error.kind() == Interrupted => {}
                Err(error) if error.kind() == WouldBlock && Instant::now() < self.until => {}
                outcome => return outcome,
            }
        }
    }
}
