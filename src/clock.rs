//! The two clocks, in the engine's units.

use holdfast_core::{Clocks, Monotonic, UnixUs};

use crate::binding::{Context, server};

/// On any thread.
#[inline]
pub fn monotonic_clock() -> Monotonic {
    Monotonic(server::micros_since_boot())
}

#[inline]
pub fn wall_clock(context: Context<'_>) -> UnixUs {
    UnixUs(server::unix_micros(context))
}

pub fn both_clocks(context: Context<'_>) -> Clocks {
    Clocks::read(monotonic_clock, || wall_clock(context))
}
