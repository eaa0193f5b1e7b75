//! Reads a server's replies. Tests are built unoptimised, and the `redis` crate's parser then takes
//! several times the CPU of the server under test.

use std::io::{self, BufRead, ErrorKind};

use crate::Reply;

pub(crate) fn read_reply(input: &mut dyn BufRead) -> io::Result<Reply> {
    let mut bytes = Vec::new();
    input.read_until(b'\n', &mut bytes)?;
    let [kind, rest @ .., b'\r', b'\n'] = &bytes[..] else {
        return Err(ErrorKind::UnexpectedEof.into());
    };
    let rest = String::from_utf8_lossy(rest);
    let malformed = || io::Error::new(ErrorKind::InvalidData, bytes.escape_ascii().to_string());
    let length = || rest.parse::<usize>().map_err(|_| malformed());
    Ok(match kind {
        b'_' => Reply::Nil,
        b'$' | b'*' if rest == "-1" => Reply::Nil,
        b':' => Reply::Int(rest.parse().map_err(|_| malformed())?),
        b'+' => Reply::Status(rest.into_owned()),
        b'-' => {
            let (code, text) = rest.split_once(' ').unwrap_or((&rest, ""));
            let (code, text) = (code.to_owned(), text.to_owned());
            Reply::Error { code, text }
        }
        b'$' => Reply::Bulk(read_string(input, length()?)?),
        b'=' => Reply::Bulk(read_string(input, length()?)?.split_off("txt:".len())),
        b'*' | b'~' | b'>' => {
            let items = (0..length()?).map(|_| read_reply(input));
            Reply::Array(items.collect::<io::Result<_>>()?)
        }
        b'%' => {
            let pairs = (0..length()?).map(|_| Ok((read_reply(input)?, read_reply(input)?)));
            Reply::Map(pairs.collect::<io::Result<_>>()?)
        }
        b',' | b'#' | b'(' => Reply::Other(format!("{}{rest}", char::from(*kind))),
        _ => return Err(malformed()),
    })
}

fn read_string(input: &mut dyn BufRead, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length + "\r\n".len()];
    input.read_exact(&mut bytes)?;
    bytes.truncate(length);
    Ok(bytes)
}
