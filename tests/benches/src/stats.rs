//! Summaries of samples.

use std::time::Duration;

use anyhow::Result;
use rand::seq::SliceRandom;

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}

/// Measurements of one quantity, in the order taken, so that two series pair up by round.
#[derive(Clone, Debug, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// The nearest-rank quantile: always a value that was measured. NaN when there is none.
    pub fn quantile(&self, fraction: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        let rank = (fraction * sorted.len() as f64).ceil() as usize;
        sorted.get(rank.max(1) - 1).copied().unwrap_or(f64::NAN)
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    pub fn max(&self) -> f64 {
        self.quantile(1.0)
    }

    /// Each round's ratio to the same round of `base`, which cancels the machine's drift.
    pub fn over(&self, base: &Self) -> Self {
        assert_eq!(self.0.len(), base.0.len(), "paired rounds");
        self.0.iter().zip(&base.0).map(|(a, b)| a / b).collect()
    }

    /// The median, then the quartiles.
    pub fn spread(&self) -> String {
        let [low, median, high] = [0.25, 0.5, 0.75].map(|fraction| self.quantile(fraction));
        format!("{median:.2} ({low:.2}–{high:.2})")
    }

    /// Jain's index: 1 when all shares are equal, 1/n when one of n takes everything.
    pub fn fairness(&self) -> f64 {
        let sum: f64 = self.0.iter().sum();
        let squares: f64 = self.0.iter().map(|share| share * share).sum();
        sum * sum / (self.0.len() as f64 * squares)
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().collect())
    }
}

/// Measures every contender once a round, in a new random order each time, and returns each
/// one's results. A first round warms up and is not counted.
pub fn paired_rounds<C, T>(
    rounds: usize,
    contenders: &mut [C],
    mut measure: impl FnMut(&mut C) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    let mut results = Vec::from_iter(contenders.iter().map(|_| Vec::new()));
    let mut order = Vec::from_iter(0..contenders.len());
    for round in 0..=rounds {
        order.shuffle(&mut rand::rng());
        for &index in &order {
            let result = measure(&mut contenders[index])?;
            if round > 0 {
                results[index].push(result);
            }
        }
    }
    Ok(results)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples(values: &[f64]) -> Samples {
        values.iter().copied().collect()
    }

    #[test]
    fn quantiles_are_measured_values() {
        let five = samples(&[50.0, 10.0, 40.0, 20.0, 30.0]);
        assert_eq!(five.spread(), "30.00 (20.00–40.00)");
        assert_eq!((five.quantile(0.0), five.max()), (10.0, 50.0));
        assert!(samples(&[]).median().is_nan());
    }

    #[test]
    fn ratios_pair_up_by_round() {
        let ratios = samples(&[2.0, 30.0, 4.0]).over(&samples(&[1.0, 10.0, 20.0]));
        assert_eq!(ratios.median(), 2.0);
    }

    #[test]
    fn fairness_runs_from_one_over_n_to_one() {
        assert_eq!(samples(&[7.0; 4]).fairness(), 1.0);
        assert_eq!(samples(&[9.0, 0.0, 0.0, 0.0]).fairness(), 0.25);
    }

    #[test]
    fn the_warm_up_round_is_dropped_and_samples_stay_with_their_contender() {
        let series = paired_rounds(2, &mut [0.0, 100.0], |next| {
            *next += 1.0;
            Ok(*next)
        });
        assert_eq!(series.unwrap(), [[2.0, 3.0], [102.0, 103.0]]);
    }
}
