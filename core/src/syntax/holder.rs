//! The commands of one who holds: LOCK.RENEW, LOCK.RELEASE and LOCK.DOWNGRADE.

use super::args::{Args, Number, Parsed, Words};
use super::numbers::{LEASE, TOKEN, count, duration};
use crate::units::{Millis, Token, limits};

const HOLDS: Number = count("HOLDS", 0, limits::HOLDS as u64);
const AFTER: Number = duration("AFTER", 0);

/// "I hold this lock", and perhaps "under this token".
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    pub owner: &'a [u8],
    pub token: Option<Token>,
}

impl<'a> Claim<'a> {
    /// `key owner [TOKEN t]`
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let (key, owner) = (args.word("key")?, args.owner()?);
        Ok((
            key,
            Self {
                owner,
                token: token_option(args)?,
            },
        ))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Renew<'a> {
    pub claim: Claim<'a>,
    pub lease: Millis,
}

impl<'a> Renew<'a> {
    /// `key owner lease-ms [TOKEN t]`
    #[inline]
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let (key, owner, lease) = (
            args.word("key")?,
            args.owner()?,
            Millis(args.number(&LEASE)?),
        );
        Ok((
            key,
            Self {
                claim: Claim {
                    owner,
                    token: token_option(args)?,
                },
                lease,
            },
        ))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Release<'a> {
    pub claim: Claim<'a>,
    pub holds: Option<u32>,
    pub after: Option<Millis>,
}

impl<'a> Release<'a> {
    /// `HOLDS` never raises the count, so that a late duplicate does no harm.
    #[inline]
    pub(crate) fn holds_left(&self, held: u32) -> u32 {
        self.holds.map_or(held - 1, |holds| holds.min(held))
    }

    /// `key owner [HOLDS n] [TOKEN t] [AFTER ms]`
    #[inline]
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let (key, owner) = (args.word("key")?, args.owner()?);
        let (mut holds, mut token, mut after) = (None, None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("HOLDS") => option.set(&mut holds, args.number(&HOLDS)? as u32),
                _ if option.is("TOKEN") => option.set(&mut token, Token(args.number(&TOKEN)?)),
                _ if option.is("AFTER") => option.set(&mut after, Millis(args.number(&AFTER)?)),
                _ => Err(option.unknown("HOLDS, TOKEN or AFTER")),
            }?;
        }
        Ok((
            key,
            Self {
                claim: Claim { owner, token },
                holds,
                after,
            },
        ))
    }
}

#[inline]
fn token_option<'a>(mut args: Args<impl Words<'a>>) -> Parsed<Option<Token>> {
    let mut token = None;
    while let Some(option) = args.keyword() {
        match option {
            _ if option.is("TOKEN") => option.set(&mut token, Token(args.number(&TOKEN)?)),
            _ => Err(option.unknown("TOKEN")),
        }?;
    }
    Ok(token)
}
