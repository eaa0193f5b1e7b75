//! Numbers that say what they are, so that a lease cannot be passed as a deadline.

use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// The bounds on what a client may ask for.
pub mod limits {
    /// The longest lease, wait or linger: 366 days.
    pub const DURATION_MS: u64 = 366 * 24 * 60 * 60 * 1000;
    pub const OWNER_BYTES: usize = 512;
    pub const HOLDS: u32 = 1_000_000;
    pub const HOLDERS: usize = 100_000;
    pub const KEYS: usize = 1_000;
    pub const KEEP_MS: u64 = 1_000;
    pub const BAR_MS: u64 = 600_000;
    pub const BARS: usize = 100_000;
    pub const PAST_GRANTS: usize = 1_000;
}

/// A length of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Millis(pub u64);

impl fmt::Display for Millis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ms", self.0)
    }
}

/// A time on the wall clock. Deadlines use it, because they must outlive the process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct UnixMs(pub u64);

impl UnixMs {
    /// The latest time that a lock can store, in the year 10889.
    pub const MAX: Self = Self((1 << 48) - 1);

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Millis {
        Millis(self.0.saturating_sub(earlier.0))
    }

    pub(crate) fn shifted(self, millis: i64) -> Self {
        Self(self.0.saturating_add_signed(millis)).min(Self::MAX)
    }
}

impl TryFrom<u64> for UnixMs {
    type Error = &'static str;

    fn try_from(millis: u64) -> Result<Self, Self::Error> {
        at_most(Self(millis), Self::MAX)
    }
}

fn at_most<T: Ord>(value: T, most: T) -> Result<T, &'static str> {
    Some(value).filter(|it| *it <= most).ok_or("out of range")
}

impl Add<Millis> for UnixMs {
    type Output = Self;

    fn add(self, span: Millis) -> Self {
        Self(self.0 + span.0)
    }
}

/// A reading of the wall clock, at the precision that tokens need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "u64")]
pub struct UnixUs(pub u64);

impl UnixUs {
    pub fn millis(self) -> UnixMs {
        UnixMs(self.0 / 1000)
    }
}

impl TryFrom<u64> for UnixUs {
    type Error = &'static str;

    fn try_from(micros: u64) -> Result<Self, Self::Error> {
        at_most(Self(micros), Self(UnixMs::MAX.0 * 1000))
    }
}

/// How many microseconds a wall clock is ahead of the monotonic one. Only a step changes it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ClockLead(pub i64);

impl ClockLead {
    #[inline]
    pub fn between(monotonic: Monotonic, wall: UnixUs) -> Self {
        Self(wall.0 as i64 - monotonic.0 as i64)
    }

    /// What that wall clock shows.
    #[inline]
    pub fn at(self, moment: Monotonic) -> UnixUs {
        UnixUs(moment.0.saturating_add_signed(self.0))
    }
}

/// Both clocks at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Clocks {
    pub wall: UnixUs,
    pub monotonic: Monotonic,
}

impl Clocks {
    /// Tries again if the thread was paused between the readings, which would look like a step.
    pub fn read(monotonic: impl Fn() -> Monotonic, wall: impl Fn() -> UnixUs) -> Self {
        loop {
            let (before, wall) = (monotonic(), wall());
            if monotonic().micros_since(before) < 2_000 {
                let monotonic = before;
                return Self { wall, monotonic };
            }
        }
    }

    #[inline]
    pub fn lead(self) -> ClockLead {
        ClockLead::between(self.monotonic, self.wall)
    }
}

/// Microseconds since the machine booted. That clock never steps, and runs on through a suspend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monotonic(pub u64);

impl Monotonic {
    /// For an alarm that is due whatever the time.
    pub const AT_ONCE: Self = Self(0);

    /// Zero if `earlier` is in fact later.
    pub fn micros_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// Rounded down, so that a client never overestimates how late its lease began.
    pub fn since(self, earlier: Self) -> Millis {
        Millis(self.micros_since(earlier) / 1000)
    }

    /// Rounded up, so that whoever sleeps this long does not wake early.
    pub fn until(self, later: Self) -> Millis {
        Millis(later.micros_since(self).div_ceil(1000))
    }
}

impl Add<Millis> for Monotonic {
    type Output = Self;

    fn add(self, span: Millis) -> Self {
        Self(self.0 + span.0 * 1000)
    }
}

/// A fencing token: the identity of one grant.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "u64")]
pub struct Token(pub u64);

impl TryFrom<u64> for Token {
    type Error = &'static str;

    fn try_from(token: u64) -> Result<Self, Self::Error> {
        at_most(Self(token), Self::MAX)
    }
}

impl Token {
    /// Lua and JavaScript hold integers exactly up to here.
    pub const MAX: Self = Self((1 << 53) - 1);
    /// The highest floor that a client may set.
    pub const MAX_FLOOR: Self = Self(1 << 52);
    /// The highest token that a client may bring in with RESTORE. It is far above what grants can
    /// reach from `MAX_FLOOR`, and far enough below `MAX` that no payload can use up the tokens.
    pub const MAX_RESTORED: Self = Self(3 << 51);
}

/// How much weight a holder tolerates in all, its own included. A smaller limit is a stricter mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Limit(u32);

impl Limit {
    pub const EXCLUSIVE: Self = Self(1);
    pub const SHARED: Self = Self(u32::MAX);

    /// The inverse of [`Self::number`].
    pub fn from_number(number: u32) -> Self {
        if number == 0 {
            Self::SHARED
        } else {
            Self(number)
        }
    }

    /// The limit as replies and stored data give it: 0 for none.
    pub fn number(self) -> u32 {
        if self == Self::SHARED { 0 } else { self.0 }
    }

    pub fn allows(self, weight: u64) -> bool {
        self == Self::SHARED || weight <= self.0.into()
    }
}

/// What a request asks of a lock. Invariant: the limit allows the weight, which is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub limit: Limit,
    pub weight: u32,
}

/// A connection, as in CLIENT LIST. It blocks in at most one request, so this names a wait too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u64);

impl ClientId {
    pub(crate) const MIN: Self = Self(0);
    pub(crate) const MAX: Self = Self(u64::MAX);
}
