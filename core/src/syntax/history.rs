//! LOCK.HISTORY.

use super::args::{Args, Number, Parsed, SyntaxError, Words};
use super::numbers::{TOKEN, count};
use crate::units::{Token, UnixMs, limits};

const COUNT: Number = count("COUNT", 1, limits::PAST_GRANTS as u64);
const BEFORE: Number = Number {
    name: "BEFORE",
    ..TOKEN
};

const fn time(name: &'static str) -> Number {
    Number {
        unit: " of milliseconds since 1970",
        ..count(name, 0, UnixMs::MAX.0)
    }
}

/// The newest `count` grants that had the lock at some time in a range, with a token below `before`.
#[derive(Clone, Copy, Debug)]
pub struct History {
    pub from: UnixMs,
    pub to: UnixMs,
    pub before: Token,
    pub count: usize,
}

impl History {
    /// `key [FROM ms] [TO ms] [BEFORE token] [COUNT n]`
    pub fn parse<'a>(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let key = args.word("key")?;
        let (mut from, mut to, mut before, mut most) = (None, None, None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("FROM") => option.set(&mut from, args.number(&time("FROM"))?),
                _ if option.is("TO") => option.set(&mut to, args.number(&time("TO"))?),
                _ if option.is("BEFORE") => option.set(&mut before, args.number(&BEFORE)?),
                _ if option.is("COUNT") => option.set(&mut most, args.number(&COUNT)?),
                _ => Err(option.unknown("FROM, TO, BEFORE or COUNT")),
            }?;
        }
        let request = Self {
            from: UnixMs(from.unwrap_or(0)),
            to: to.map_or(UnixMs::MAX, UnixMs),
            before: Token(before.unwrap_or(u64::MAX)),
            count: most.unwrap_or(100) as usize,
        };
        if request.from > request.to {
            return Err(SyntaxError::new("FROM must not be later than TO"));
        }
        Ok((key, request))
    }
}
