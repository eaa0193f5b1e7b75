//! A blocking stream without TLS.
//!
//! The `redis` crate's connection will not do. It discards a reply that comes after a read has timed
//! out, so a waiter could not look for a cancellation. Nor can it tell that an idle socket has closed.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{future, mem};

use redis::io::tcp::socket2::{Domain, SockAddr, Socket, Type};
use redis::{ConnectionInfo, Parser, Pipeline, RedisResult, Value};

use super::driver::{Stream, Task};

/// How often a read looks at the time. It is set once, to save a system call on each request.
const READ_TIMEOUT: Duration = Duration::from_millis(50);

pub struct SocketStream {
    socket: Socket,
    parser: Parser,
    expected: usize,
    replies: Vec<Value>,
}

impl SocketStream {
    pub fn tcp(
        host: &str,
        port: u16,
        info: &ConnectionInfo,
        timeout: Duration,
    ) -> io::Result<Self> {
        let mut stream = Err(io::Error::other("the host has no address"));
        for address in (host, port).to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let socket = Socket::from(stream?);
        socket.set_tcp_nodelay(true)?;
        if let Some(keepalive) = info.tcp_settings().keepalive() {
            socket.set_tcp_keepalive(keepalive)?;
        }
        Self::new(socket, timeout)
    }

    pub fn unix(path: &Path, timeout: Duration) -> io::Result<Self> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.connect_timeout(&SockAddr::unix(path)?, timeout)?;
        Self::new(socket, timeout)
    }

    fn new(socket: Socket, timeout: Duration) -> io::Result<Self> {
        socket.set_read_timeout(Some(READ_TIMEOUT))?;
        socket.set_write_timeout(Some(timeout))?;
        Ok(Self {
            socket,
            parser: Parser::new(),
            expected: 0,
            replies: Vec::new(),
        })
    }

    fn is_quiet(&mut self) -> io::Result<bool> {
        self.socket.set_nonblocking(true)?;
        let read = self.socket.read(&mut [0]);
        self.socket.set_nonblocking(false)?;
        Ok(read.is_err_and(|error| error.kind() == WouldBlock))
    }
}

impl Stream for SocketStream {
    fn send(&mut self, commands: Pipeline, _: Duration) -> RedisResult<()> {
        self.expected = commands.len();
        Ok(self.socket.write_all(&commands.get_packed_pipeline())?)
    }

    fn receive(&mut self, until: Instant) -> Task<'_, RedisResult<Option<Vec<Value>>>> {
        Box::pin(async move {
            while self.replies.len() < self.expected {
                match self.parser.parse_value(Uninterrupted(&self.socket)) {
                    Ok(reply) => self.replies.push(reply),
                    Err(error) if !error.is_timeout() => return Err(error),
                    // The parser keeps what it has read so far.
                    Err(_) if Instant::now() >= until => return Ok(None),
                    Err(_) => {}
                }
            }
            Ok(Some(mem::take(&mut self.replies)))
        })
    }

    fn is_closed(&mut self, _: Duration) -> Task<'_, bool> {
        Box::pin(future::ready(!self.is_quiet().unwrap_or(false)))
    }
}

/// A signal ends a read that has a timeout, which the parser would take for a broken connection.
struct Uninterrupted<'a>(&'a Socket);

impl Read for Uninterrupted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.kind() {
            Interrupted => WouldBlock.into(),
            _ => error,
        })
    }
}
