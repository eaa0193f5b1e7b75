//! The commands of one who holds: LOCK.RENEW, LOCK.RELEASE and LOCK.DOWNGRADE.

use super::args::{Args, Number, Parsed, Words};
use super::numbers::{LEASE, TOKEN, count, duration, milliseconds};
use crate::units::{Millis, Token, limits};

const HOLDS: Number = count("HOLDS", 0, limits::HOLDS as u64);
const AFTER: Number = duration("AFTER", 0);
const BAR: Number = milliseconds("BAR", 0, limits::BAR_MS);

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
        let (key, owner, mut token) = (args.word("key")?, args.owner()?, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("TOKEN") => option.set(&mut token, Token(args.number(&TOKEN)?)),
                _ => Err(option.unknown("TOKEN")),
            }?;
        }
        Ok((key, Self { owner, token }))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Renew<'a> {
    pub claim: Claim<'a>,
    pub lease: Millis,
    pub clamp: bool,
}

impl<'a> Renew<'a> {
    /// `key owner lease-ms [TOKEN t] [CLAMP]`
    #[inline]
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let (key, owner) = (args.word("key")?, args.owner()?);
        let (lease, mut token, mut clamp) = (Millis(args.number(&LEASE)?), None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("TOKEN") => option.set(&mut token, Token(args.number(&TOKEN)?)),
                _ if option.is("CLAMP") => option.set(&mut clamp, ()),
                _ => Err(option.unknown("TOKEN or CLAMP")),
            }?;
        }
        let (claim, clamp) = (Claim { owner, token }, clamp.is_some());
        Ok((
            key,
            Self {
                claim,
                lease,
                clamp,
            },
        ))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Release<'a> {
    pub claim: Claim<'a>,
    pub holds: Option<u32>,
    pub after: Option<Millis>,
    pub bar: Option<Millis>,
}

impl<'a> Release<'a> {
    /// `HOLDS` never raises the count, so that a late duplicate does no harm.
    #[inline]
    pub(crate) fn holds_left(&self, held: u32) -> u32 {
        self.holds.map_or(held - 1, |holds| holds.min(held))
    }

    /// `key owner [HOLDS n] [TOKEN t] [AFTER ms] [BAR ms]`
    #[inline]
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        let (key, owner) = (args.word("key")?, args.owner()?);
        let (mut holds, mut token, mut after, mut bar) = (None, None, None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("HOLDS") => option.set(&mut holds, args.number(&HOLDS)? as u32),
                _ if option.is("TOKEN") => option.set(&mut token, Token(args.number(&TOKEN)?)),
                _ if option.is("AFTER") => option.set(&mut after, Millis(args.number(&AFTER)?)),
                _ if option.is("BAR") => option.set(&mut bar, Millis(args.number(&BAR)?)),
                _ => Err(option.unknown("HOLDS, TOKEN, AFTER or BAR")),
            }?;
        }
        Ok((
            key,
            Self {
                claim: Claim { owner, token },
                holds,
                after,
                bar,
            },
        ))
    }
}
