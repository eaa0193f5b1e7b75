//! A follower's connection to a primary.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::tls::Tls;

/// Less than the half second for which a primary that has lost its files listens.
const CONNECT_WITHIN: Duration = Duration::from_millis(300);
/// A primary that runs answers far sooner.
const REPLY_WITHIN: Duration = Duration::from_secs(2);
const LONGEST_LINE: u64 = 1_024;

/// Those of the server's own replication.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credentials {
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    pub source: Option<IpAddr>,
    pub tls: Option<Tls>,
}

pub(super) enum Failure {
    Io(io::Error),
    /// The primary's error reply, or what TLS said.
    Refused(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

trait Stream: Read + Write {}

impl<S: Read + Write> Stream for S {}

pub(super) struct Connection(BufReader<Box<dyn Stream>>);

impl Connection {
    /// `share` gets a handle to each socket before it connects, by which it can be shut.
    pub fn open(
        address: (&str, u16),
        credentials: &Credentials,
        share: impl Fn(Socket) -> io::Result<()>,
    ) -> Result<Self, Failure> {
        let mut socket = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in address.to_socket_addrs()? {
            socket = socket.or_else(|_| connect(address, credentials.source, &share));
        }
        let stream: Box<dyn Stream> = match &credentials.tls {
            None => Box::new(socket?),
            Some(tls) => {
                let stream = tls.start(socket?);
                Box::new(stream.map_err(|why| Failure::Refused(format!("TLS: {why}")))?)
            }
        };
        let mut connection = Self(BufReader::with_capacity(1 << 16, stream));
        if let Some(password) = &credentials.password {
            let words = [&b"AUTH"[..]]
                .into_iter()
                .chain(credentials.user.as_deref());
            connection.call(&Vec::from_iter(words.chain([&password[..]])))?;
        }
        Ok(connection)
    }

    /// Returns the reply's string.
    pub fn call(&mut self, words: &[&[u8]]) -> Result<Vec<u8>, Failure> {
        let mut bytes = format!("*{}\r\n", words.len()).into_bytes();
        for word in words {
            write!(bytes, "${}\r\n", word.len())?;
            bytes.extend_from_slice(word);
            bytes.extend_from_slice(b"\r\n");
        }
        self.0.get_mut().write_all(&bytes)?;

        bytes.clear();
        (&mut self.0)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut bytes)?;
        let cut_short = || io::Error::new(io::ErrorKind::UnexpectedEof, "the connection closed");
        let line = String::from_utf8_lossy(bytes.trim_ascii_end()).into_owned();
        let len: u64 = match line.split_at_checked(1).ok_or_else(cut_short)? {
            ("+", text) => return Ok(text.into()),
            ("$", len) => len.parse().map_err(io::Error::other)?,
            (_, error) => return Err(Failure::Refused(error.into())),
        };
        bytes.clear();
        (&mut self.0)
            .take(len.saturating_add(2))
            .read_to_end(&mut bytes)?;
        if bytes.len() as u64 != len.saturating_add(2) {
            return Err(cut_short().into());
        }
        bytes.truncate(len as usize);
        Ok(bytes)
    }
}

fn connect(
    address: SocketAddr,
    source: Option<IpAddr>,
    share: impl Fn(Socket) -> io::Result<()>,
) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if let Some(source) = source {
        // As the server does, it goes on from any address if it cannot have that one.
        _ = socket.bind(&SocketAddr::new(source, 0).into());
    }
    share(socket.try_clone()?)?;
    socket.connect_timeout(&address.into(), CONNECT_WITHIN)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_read_timeout(Some(REPLY_WITHIN))?;
    socket.set_write_timeout(Some(REPLY_WITHIN))?;
    Ok(socket.into())
}
