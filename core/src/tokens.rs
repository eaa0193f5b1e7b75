//! Where fencing tokens come from.

use crate::units::{Millis, Token, UnixUs};

/// The highest token that this server has issued or seen. It never falls.
#[derive(Debug, Default)]
pub(crate) struct Floor(u64);

impl Floor {
    pub fn get(&self) -> Token {
        Token(self.0)
    }

    pub fn raise(&mut self, token: Token) {
        self.0 = self.0.max(token.0);
    }

    pub fn can_issue(&self, count: usize, now: UnixUs) -> bool {
        self.next(now) + count as u64 <= Token::MAX.0 + 1
    }

    pub fn issue(&mut self, now: UnixUs) -> Token {
        self.0 = self.next(now);
        self.get()
    }

    /// How long a server that lost this floor would issue lower tokens than this one has.
    pub fn lead_over(&self, now: UnixUs) -> Millis {
        Millis(self.0.saturating_sub(now.0) / 1000)
    }

    /// The floor keeps tokens rising when the clock steps back; the clock, when the floor is lost.
    fn next(&self, now: UnixUs) -> u64 {
        (self.0 + 1).max(now.0)
    }
}
