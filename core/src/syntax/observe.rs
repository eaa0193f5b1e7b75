//! LOCK.OBSERVE.

use super::args::{Args, Number, Parsed, SyntaxError, Words};
use super::numbers::{WAIT, count};
use crate::units::{Millis, Token};

const SEEN: Number = count("SEEN", 0, Token::MAX.0);

#[derive(Clone, Copy, Debug)]
pub struct Observe {
    pub wait: Millis,
    /// Zero for no holder. By default it is the present one.
    pub seen: Option<Token>,
}

impl Observe {
    /// `key [WAIT ms [SEEN token]]`
    pub fn parse<'a>(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let key = args.word("key")?;
        let (mut wait, mut seen) = (None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("WAIT") => option.set(&mut wait, Millis(args.number(&WAIT)?)),
                _ if option.is("SEEN") => option.set(&mut seen, Token(args.number(&SEEN)?)),
                _ => Err(option.unknown("WAIT or SEEN")),
            }?;
        }
        if seen.is_some() && wait.is_none() {
            return Err(SyntaxError::new("SEEN needs WAIT"));
        }
        let wait = wait.unwrap_or_default();
        Ok((key, Self { wait, seen }))
    }
}
