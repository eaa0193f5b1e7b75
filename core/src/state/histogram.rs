//! Lengths of time, counted in fixed buckets, so that two readings can be subtracted and two servers'
//! readings added.

/// Each bucket's upper bound, in microseconds. One more bucket takes the rest.
const BOUNDS: [u64; 21] = [
    100,
    250,
    500,
    1_000,
    2_500,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    5_000_000,
    10_000_000,
    30_000_000,
    60_000_000,
    300_000_000,
    900_000_000,
    3_600_000_000,
];

#[derive(Clone, Debug, Default)]
pub struct Histogram {
    counts: [u64; BOUNDS.len() + 1],
    sum: u64,
}

impl Histogram {
    /// The search starts at the short end, because that is where a busy server's times are.
    #[inline]
    pub(crate) fn record(&mut self, micros: u64) {
        let bucket = BOUNDS.iter().position(|&bound| micros <= bound);
        self.counts[bucket.unwrap_or(BOUNDS.len())] += 1;
        self.sum = self.sum.wrapping_add(micros);
    }

    pub(crate) fn add(&mut self, other: &Self) {
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count += more;
        }
        self.sum = self.sum.wrapping_add(other.sum);
    }

    /// Each bound, and how many times were at or below it. The last has no bound, and so counts all.
    pub fn cumulative(&self) -> impl Iterator<Item = (Option<u64>, u64)> {
        let bounds = BOUNDS.into_iter().map(Some).chain([None]);
        bounds.zip(self.counts.iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        }))
    }

    pub fn sum_micros(&self) -> u64 {
        self.sum
    }
}
