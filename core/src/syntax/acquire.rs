//! LOCK.ACQUIRE and LOCK.MACQUIRE.

use std::collections::HashSet;

use super::args::{Args, Number, Parsed, SyntaxError, Words, quoted};
use super::numbers::{LEASE, TOKEN, WAIT, count, duration, milliseconds};
use crate::units::{Limit, Millis, Share, Token, limits};

const NUMKEYS: Number = count("numkeys", 1, limits::KEYS as u64);
const LINGER: Number = duration("EPHEMERAL linger-ms", 0);
const KEEP: Number = milliseconds("KEEP", 0, limits::KEEP_MS);
const HOLDS: Number = count("HOLDS", 1, limits::HOLDS as u64);
const ONE_HOLD: Number = count("HOLDS of LOCK.MACQUIRE", 1, 1);
const LIMIT: Number = count("LIMIT", 1, limits::HOLDERS as u64);
const WEIGHT: Number = count("WEIGHT", 1, limits::HOLDERS as u64);

const OPTIONS: &str =
    "WAIT, KEEP, DETECT, HOLDS, TOKEN, SHARED, LIMIT, WEIGHT, EPHEMERAL, CLAMP or ORFAIL";
const OPTIONS_FOR_MANY: &str = "WAIT, KEEP, DETECT, HOLDS, SHARED, EPHEMERAL, CLAMP or ORFAIL";

#[derive(Clone, Copy, Debug)]
pub struct Acquire<'a> {
    pub owner: &'a [u8],
    pub terms: Terms,
    pub or_fail: bool,
}

/// What an owner asks for. A waiting request keeps these until its grant.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub lease: Millis,
    pub clamp: bool,
    pub share: Share,
    pub wait: Millis,
    pub keep: Millis,
    pub detect: bool,
    pub holds: Option<u32>,
    pub token: Option<Token>,
    /// Present for an ephemeral grant.
    pub linger: Option<Millis>,
}

impl Terms {
    /// The client has said that it already holds the lock.
    #[inline]
    pub fn only_reenters(&self) -> bool {
        self.token.is_some() || self.holds > Some(1)
    }
}

impl<'a> Acquire<'a> {
    /// `key owner lease-ms [option ...]`
    #[inline]
    pub fn parse(words: impl Words<'a>) -> Parsed<(&'a [u8], Self)> {
        let mut args = Args(words);
        Ok((args.word("key")?, Self::parse_after_keys(args, true)?))
    }

    /// `numkeys key [key ...] owner lease-ms [option ...]`
    pub fn parse_many(words: impl Words<'a>) -> Parsed<(Vec<&'a [u8]>, Self)> {
        let mut args = Args(words);
        let count = key_count(&mut args)?;
        let keys: Vec<_> = args.0.by_ref().take(count).collect();
        let mut seen = HashSet::with_capacity(count);
        if let Some(key) = keys.iter().find(|&key| !seen.insert(key)) {
            let key = quoted(key);
            return Err(SyntaxError::new(format!(
                "key '{key}' is repeated: give it only once"
            )));
        }
        Ok((keys, Self::parse_after_keys(args, false)?))
    }

    #[inline(always)]
    fn parse_after_keys(mut args: Args<impl Words<'a>>, one_key: bool) -> Parsed<Self> {
        let owner = args.owner()?;
        let lease = Millis(args.number(&LEASE)?);
        let (mut wait, mut holds, mut token, mut limit, mut linger) =
            (None, None, None, None, None);
        let (mut detect, mut shared, mut weight, mut or_fail) = (None, None, None, None);
        let (mut keep, mut clamp) = (None, None);
        while let Some(option) = args.keyword() {
            match option {
                _ if option.is("WAIT") => option.set(&mut wait, Millis(args.number(&WAIT)?)),
                _ if option.is("KEEP") => option.set(&mut keep, Millis(args.number(&KEEP)?)),
                _ if option.is("CLAMP") => option.set(&mut clamp, ()),
                _ if option.is("DETECT") => option.set(&mut detect, ()),
                _ if option.is("HOLDS") && one_key => {
                    option.set(&mut holds, args.number(&HOLDS)? as u32)
                }
                _ if option.is("HOLDS") => option.set(&mut holds, args.number(&ONE_HOLD)? as u32),
                _ if option.is("TOKEN") && one_key => {
                    option.set(&mut token, Token(args.number(&TOKEN)?))
                }
                _ if option.is("SHARED") => option.set(&mut shared, ()),
                _ if option.is("LIMIT") && one_key => {
                    option.set(&mut limit, args.number(&LIMIT)? as u32)
                }
                _ if option.is("WEIGHT") && one_key => {
                    option.set(&mut weight, args.number(&WEIGHT)? as u32)
                }
                _ if option.is("EPHEMERAL") => {
                    option.set(&mut linger, Millis(args.number(&LINGER)?))
                }
                _ if option.is("ORFAIL") => option.set(&mut or_fail, ()),
                _ => Err(option.unknown(if one_key { OPTIONS } else { OPTIONS_FOR_MANY })),
            }?;
        }
        if detect.is_some() && wait.is_none() {
            return Err(SyntaxError::new("DETECT needs WAIT"));
        }
        if keep.is_some() && wait.is_none() {
            return Err(SyntaxError::new("KEEP needs WAIT"));
        }
        let share = share(shared.is_some(), limit, weight)?;
        let (wait, detect) = (wait.unwrap_or_default(), detect.is_some());
        let terms = Terms {
            lease,
            clamp: clamp.is_some(),
            share,
            wait,
            keep: keep.unwrap_or_default(),
            detect,
            holds,
            token,
            linger,
        };
        Ok(Self {
            owner,
            terms,
            or_fail: or_fail.is_some(),
        })
    }
}

fn key_count<'a>(args: &mut Args<impl Words<'a>>) -> Parsed<usize> {
    let count = args.number(&NUMKEYS)? as usize;
    if args.0.len() < count + 2 {
        return Err(SyntaxError::new(format!(
            "numkeys is {count}, so that many keys, then owner and lease-ms, must follow it"
        )));
    }
    Ok(count)
}

#[inline]
fn share(shared: bool, limit: Option<u32>, weight: Option<u32>) -> Parsed<Share> {
    let limit = match (shared, limit, weight) {
        (_, None, Some(_)) => return Err(SyntaxError::new("WEIGHT needs SHARED and LIMIT")),
        (false, None, _) => Limit::EXCLUSIVE,
        (false, Some(_), _) => return Err(SyntaxError::new("LIMIT needs SHARED")),
        (true, Some(limit), Some(weight)) if weight > limit => {
            return Err(SyntaxError::new(format!(
                "WEIGHT must be from 1 to {limit}, the LIMIT"
            )));
        }
        (true, limit, _) => limit.map_or(Limit::SHARED, Limit::from_number),
    };
    let weight = weight.unwrap_or(1);
    Ok(Share { limit, weight })
}
