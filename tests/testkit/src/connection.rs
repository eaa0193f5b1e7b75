//! A connection on which a test types commands.

use std::io::{BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::time::Duration;

use redis::{Cmd, RedisResult};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};

use crate::resp::read_reply;
use crate::{LockInfo, PATIENCE, Reply, wait_until};

/// A command: a line that is split at white space, or a list of arguments that are sent as they are.
pub trait Request {
    fn to_cmd(&self) -> Cmd;
}

impl Request for str {
    fn to_cmd(&self) -> Cmd {
        self.split_whitespace().collect::<Vec<_>>().to_cmd()
    }
}

impl Request for String {
    fn to_cmd(&self) -> Cmd {
        self.as_str().to_cmd()
    }
}

impl<A: AsRef<[u8]>> Request for [A] {
    fn to_cmd(&self) -> Cmd {
        let mut cmd = Cmd::new();
        for argument in self {
            cmd.arg(argument.as_ref());
        }
        cmd
    }
}

impl<A: AsRef<[u8]>, const N: usize> Request for [A; N] {
    fn to_cmd(&self) -> Cmd {
        self.as_slice().to_cmd()
    }
}

impl<A: AsRef<[u8]>> Request for Vec<A> {
    fn to_cmd(&self) -> Cmd {
        self.as_slice().to_cmd()
    }
}

impl Request for Cmd {
    fn to_cmd(&self) -> Cmd {
        self.clone()
    }
}

impl<R: Request + ?Sized> Request for &R {
    fn to_cmd(&self) -> Cmd {
        (**self).to_cmd()
    }
}

/// Builds a request from strings, numbers and bytes: `args!["LOCK.ACQUIRE", b"\0", "A", 9000]`.
#[macro_export]
macro_rules! args {
    ($($argument:expr),+ $(,)?) => {{
        let mut cmd = ::redis::Cmd::new();
        $(cmd.arg($argument);)+
        cmd
    }};
}

/// One socket, which sends nothing of its own accord and never retries. Dropping it closes it.
pub struct Connection {
    input: BufReader<TcpStream>,
    id: Option<i64>,
}

impl Connection {
    /// Connects to a loopback port.
    #[track_caller]
    pub fn open(port: u16) -> Self {
        Self::try_open(port).expect("the server accepts connections")
    }

    pub fn try_open(port: u16) -> RedisResult<Self> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self {
            input: BufReader::new(socket),
            id: None,
        })
    }

    fn socket(&self) -> &TcpStream {
        self.input.get_ref()
    }

    /// How long to wait for a reply, in place of [`PATIENCE`]. Drop a connection that timed out.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.socket()
            .set_read_timeout(Some(timeout))
            .expect("the timeout is not zero");
    }

    /// Sends a command and returns its reply. An error reply is a value like any other.
    #[track_caller]
    pub fn call(&mut self, request: impl Request) -> Reply {
        self.send(request);
        self.receive()
    }

    /// Like [`call`](Self::call), but a broken connection is an `Err`.
    pub fn try_call(&mut self, request: impl Request) -> RedisResult<Reply> {
        self.socket()
            .write_all(&request.to_cmd().get_packed_command())?;
        self.try_receive()
    }

    /// Calls a command that must reply OK.
    #[track_caller]
    pub fn ok(&mut self, request: impl Request) {
        assert_eq!(self.call(request), "OK");
    }

    /// SAVE, which is refused until the server has noticed the end of a replica's full sync.
    #[track_caller]
    pub fn save(&mut self) {
        wait_until("no background save runs", || {
            self.info_int("rdb_bgsave_in_progress") == 0
        });
        self.ok("SAVE");
    }

    /// Sends a command and leaves its reply to [`receive`](Self::receive).
    #[track_caller]
    pub fn send(&mut self, request: impl Request) {
        self.send_all([request]);
    }

    /// Sends commands in one write, and returns how many they were.
    #[track_caller]
    pub fn send_all(&mut self, requests: impl IntoIterator<Item = impl Request>) -> usize {
        let packed: Vec<_> = requests
            .into_iter()
            .map(|r| r.to_cmd().get_packed_command())
            .collect();
        self.socket()
            .write_all(&packed.concat())
            .expect("the connection is open");
        packed.len()
    }

    /// Sends commands in one write, and returns their replies.
    #[track_caller]
    pub fn pipeline(&mut self, requests: impl IntoIterator<Item = impl Request>) -> Vec<Reply> {
        (0..self.send_all(requests))
            .map(|_| self.receive())
            .collect()
    }

    /// Runs commands between MULTI and EXEC, and returns what EXEC replied.
    #[track_caller]
    pub fn transaction(&mut self, requests: impl IntoIterator<Item = impl Request>) -> Reply {
        self.ok("MULTI");
        for reply in self.pipeline(requests) {
            assert_eq!(reply, "QUEUED");
        }
        self.call("EXEC")
    }

    #[track_caller]
    pub fn receive(&mut self) -> Reply {
        self.try_receive().expect("the server replies")
    }

    pub fn try_receive(&mut self) -> RedisResult<Reply> {
        Ok(read_reply(&mut self.input)?)
    }

    /// Whether the socket has something to read, or has closed. Never waits.
    pub fn has_input(&self) -> bool {
        let peeked = recv(
            self.socket(),
            &mut [0],
            RecvFlags::PEEK | RecvFlags::DONTWAIT,
        );
        peeked != Err(Errno::WOULDBLOCK)
    }

    /// The connection's id, as in CLIENT LIST. Only the first call asks the server.
    #[track_caller]
    pub fn id(&mut self) -> i64 {
        let id = self.id.unwrap_or_else(|| self.call("CLIENT ID").int());
        *self.id.insert(id)
    }

    /// A field of the server's INFO, from any section.
    #[track_caller]
    pub fn info_field(&mut self, name: &str) -> Option<String> {
        let info = self.call("INFO everything").text();
        let value = info
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.map(str::to_owned)
    }

    #[track_caller]
    pub fn info_int(&mut self, name: &str) -> i64 {
        match self.info_field(name).map(|value| value.parse()) {
            Some(Ok(number)) => number,
            other => panic!("INFO has no number called {name}: {other:?}"),
        }
    }

    /// LOCK.INFO, taken apart.
    #[track_caller]
    pub fn lock_info(&mut self, key: impl AsRef<[u8]>) -> LockInfo {
        self.call([b"LOCK.INFO", key.as_ref()]).lock_info()
    }

    /// Waits until exactly `count` places are present in the key's queue.
    #[track_caller]
    pub fn wait_for_waiters(&mut self, key: &str, count: i64) {
        wait_until(&format!("{key} has {count} waiters"), || {
            self.lock_info(key).waiter_count == count
        });
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // Closing alone is not enough while another thread's child briefly shares the descriptor.
        let _ = self.socket().shutdown(Shutdown::Both);
    }
}
