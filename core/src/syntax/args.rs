//! Reading a command's words one at a time, with errors that name the argument.

use crate::units::limits;

/// Boxed, so that the results of the fast path stay small.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(Box<str>);

impl SyntaxError {
    #[cold]
    pub(super) fn new(text: impl Into<Box<str>>) -> Self {
        Self(text.into())
    }
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

/// The words of a command, after its name.
pub trait Words<'a>: ExactSizeIterator<Item = &'a [u8]> {}

impl<'a, I: ExactSizeIterator<Item = &'a [u8]>> Words<'a> for I {}

/// A numeric argument, and the values that it may take.
pub(super) struct Number {
    pub name: &'static str,
    pub unit: &'static str,
    pub min: u64,
    pub max: u64,
}

impl Number {
    #[cold]
    fn error(&self) -> SyntaxError {
        let Self {
            name,
            unit,
            min,
            max,
        } = self;
        SyntaxError::new(if min == max {
            format!("{name} must be {min}")
        } else {
            format!("{name} must be a whole number{unit} from {min} to {max}")
        })
    }
}

/// `*` is refused because it looks like a request for a generated owner, and all who sent it would
/// be one owner.
#[inline]
pub fn is_valid_owner(owner: &[u8]) -> bool {
    (1..=limits::OWNER_BYTES).contains(&owner.len()) && owner != b"*"
}

pub(super) struct Args<W>(pub W);

impl<'a, W: Words<'a>> Args<W> {
    #[inline]
    pub fn word(&mut self, name: &str) -> Parsed<&'a [u8]> {
        self.0.next().ok_or_else(|| missing(name))
    }

    #[inline]
    pub fn owner(&mut self) -> Parsed<&'a [u8]> {
        Some(self.word("owner")?)
            .filter(|owner| is_valid_owner(owner))
            .ok_or_else(bad_owner)
    }

    #[inline(always)]
    pub fn number(&mut self, number: &Number) -> Parsed<u64> {
        let value = self
            .0
            .next()
            .and_then(|word| atoi_simd::parse_pos::<u64, true>(word).ok());
        value
            .filter(|value| (number.min..=number.max).contains(value))
            .ok_or_else(|| number.error())
    }

    #[inline]
    pub fn keyword(&mut self) -> Option<Keyword<'a>> {
        self.0.next().map(Keyword)
    }

    pub fn end(mut self) -> Parsed<()> {
        self.0.next().map_or(Ok(()), |word| {
            Err(SyntaxError::new(format!(
                "unexpected argument '{}' at the end",
                quoted(word)
            )))
        })
    }
}

/// An option's name, as it was typed.
pub(super) struct Keyword<'a>(&'a [u8]);

impl Keyword<'_> {
    #[inline]
    pub fn is(&self, name: &str) -> bool {
        // Clients send capitals, which one comparison settles.
        self.0 == name.as_bytes() || self.0.eq_ignore_ascii_case(name.as_bytes())
    }

    /// Stores this option's value, unless the option came before.
    #[inline]
    pub fn set<T>(&self, option: &mut Option<T>, value: T) -> Parsed<()> {
        option
            .replace(value)
            .map_or(Ok(()), |_| Err(self.repeated()))
    }

    #[cold]
    pub fn unknown(&self, known: &str) -> SyntaxError {
        SyntaxError::new(format!(
            "unknown option '{}': expected {known}",
            quoted(self.0)
        ))
    }

    #[cold]
    fn repeated(&self) -> SyntaxError {
        SyntaxError::new(format!(
            "{} is repeated: give it only once",
            quoted(&self.0.to_ascii_uppercase())
        ))
    }
}

#[cold]
fn missing(name: &str) -> SyntaxError {
    SyntaxError::new(format!("{name} is missing"))
}

#[cold]
fn bad_owner() -> SyntaxError {
    SyntaxError::new(format!(
        "owner must be 1 to {} bytes, and not '*': LOCK.NEWOWNER makes one",
        limits::OWNER_BYTES
    ))
}

/// The start of a client's word, safe to put in a one-line reply.
pub(super) fn quoted(word: &[u8]) -> impl std::fmt::Display {
    word[..word.len().min(64)].escape_ascii()
}
