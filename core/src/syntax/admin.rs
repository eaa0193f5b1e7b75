//! The commands that look at locks or administer them.

use super::args::{Args, Number, Parsed, SyntaxError, Words};
use super::numbers::{TOKEN, count};
use crate::units::{Millis, Token};

const ANY: u64 = i64::MAX as u64;

/// `key token`
pub fn check<'a>(words: impl Words<'a>) -> Parsed<(&'a [u8], Token)> {
    let mut args = Args(words);
    let request = (
        args.word("key")?,
        Token(args.number(&Number {
            name: "token",
            ..TOKEN
        })?),
    );
    args.end().map(|()| request)
}

/// `[token]`, which may be as high as `max`.
pub fn token_floor<'a>(words: impl Words<'a>, max: Token) -> Parsed<Option<Token>> {
    let mut args = Args(words);
    if args.0.len() == 0 {
        return Ok(None);
    }
    let floor = Token(args.number(&count("token", 0, max.0))?);
    args.end().map(|()| Some(floor))
}

/// `[COUNT n]`
pub fn contended<'a>(words: impl Words<'a>) -> Parsed<usize> {
    let (mut args, mut most) = (Args(words), None);
    while let Some(option) = args.keyword() {
        if !option.is("COUNT") {
            return Err(option.unknown("COUNT"));
        }
        option.set(&mut most, args.number(&count("COUNT", 1, ANY))? as usize)?;
    }
    Ok(most.unwrap_or(10))
}

/// `key owner record [word ...]`. The words are what was left of the client's command, and mean nothing.
pub fn apply<'a>(words: impl Words<'a>) -> Parsed<[&'a [u8]; 3]> {
    let mut args = Args(words);
    Ok([args.word("key")?, args.word("owner")?, args.word("record")?])
}

#[derive(Clone, Copy, Debug)]
pub struct Info<'a> {
    /// Where the lists of holders and waiters are cut.
    pub count: usize,
    /// The lists have only this owner's entries.
    pub owner: Option<&'a [u8]>,
}

impl<'a> Info<'a> {
    /// `key [OWNER o] [COUNT n]`
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let key = args.word("key")?;
        let (mut most, mut owner) = (None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("OWNER") => option.set(&mut owner, args.owner()?),
                _ if option.is("COUNT") => {
                    option.set(&mut most, args.number(&count("COUNT", 0, ANY))? as usize)
                }
                _ => Err(option.unknown("OWNER or COUNT")),
            }?;
        }
        let count = most.unwrap_or(100);
        Ok((key, Self { count, owner }))
    }
}

/// Whom to remove.
#[derive(Clone, Copy, Debug)]
pub enum Break<'a> {
    Token(Token),
    Owner(&'a [u8]),
    All,
}

impl<'a> Break<'a> {
    /// `key TOKEN t | OWNER o | ALL`
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        const CHOICES: &str = "TOKEN, OWNER or ALL";
        let just_one = || SyntaxError::new(format!("give exactly one of {CHOICES}"));
        let mut args = Args(words);
        let key = args.word("key")?;
        let option = args.keyword().ok_or_else(just_one)?;
        let target = match option {
            _ if option.is("TOKEN") => Self::Token(Token(args.number(&TOKEN)?)),
            _ if option.is("OWNER") => Self::Owner(args.owner()?),
            _ if option.is("ALL") => Self::All,
            _ => return Err(option.unknown(CHOICES)),
        };
        args.end().map(|()| (key, target)).map_err(|_| just_one())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Scan<'a> {
    pub cursor: u64,
    pub pattern: &'a [u8],
    pub count: u64,
    pub owner: Option<&'a [u8]>,
    pub min_waiters: usize,
    pub min_age: Millis,
}

impl<'a> Scan<'a> {
    /// COUNT is a hint, as in SCAN, so a larger one can be cut to this and no call stalls the server.
    const MAX_COUNT: u64 = 10_000;

    /// `cursor [MATCH p] [OWNER o] [MINWAITERS n] [MINAGE ms] [COUNT n]`
    pub fn parse(words: impl Words<'a>) -> Parsed<Self> {
        let mut args = Args(words);
        let cursor = args.number(&count("cursor", 0, u64::MAX))?;
        let (mut pattern, mut owner, mut waiters, mut age, mut most) =
            (None, None, None, None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("MATCH") => {
                    option.set(&mut pattern, args.word("the pattern of MATCH")?)
                }
                _ if option.is("OWNER") => option.set(&mut owner, args.owner()?),
                _ if option.is("MINWAITERS") => {
                    option.set(&mut waiters, args.number(&count("MINWAITERS", 0, ANY))?)
                }
                _ if option.is("MINAGE") => {
                    option.set(&mut age, args.number(&count("MINAGE", 0, ANY))?)
                }
                _ if option.is("COUNT") => {
                    option.set(&mut most, args.number(&count("COUNT", 1, ANY))?)
                }
                _ => Err(option.unknown("MATCH, OWNER, MINWAITERS, MINAGE or COUNT")),
            }?;
        }
        Ok(Self {
            cursor,
            pattern: pattern.unwrap_or(b"*"),
            count: most.unwrap_or(10).min(Self::MAX_COUNT),
            owner,
            min_waiters: waiters.unwrap_or(0) as usize,
            min_age: Millis(age.unwrap_or(0)),
        })
    }
}

/// `FORCE`
pub fn recover<'a>(words: impl Words<'a>) -> Parsed<()> {
    let mut args = Args(words);
    match args.keyword() {
        Some(option) if option.is("FORCE") => args.end(),
        Some(option) => Err(option.unknown("FORCE")),
        None => Err(SyntaxError::new("FORCE is missing")),
    }
}

/// `id`, as INFO shows it.
pub fn forget<'a>(words: impl Words<'a>) -> Parsed<u64> {
    let mut args = Args(words);
    let word = str::from_utf8(args.word("id")?).unwrap_or_default();
    let id = u64::from_str_radix(word, 16);
    let id = id.or(Err(SyntaxError::new(
        "id must be a member's 16 hex digits: see INFO lock",
    )))?;
    args.end().map(|()| id)
}
