//! Notices a forward step of the wall clock, which ends leases early.

use crate::{Millis, Monotonic, UnixUs};

/// Smaller steps pass, until they add up to this. NTP daemons slew such errors away.
const TOLERANCE_US: i64 = 100_000;
/// The wall clock may gain one part in this many, which is twice ntpd's fastest slew. On Linux a
/// slew moves both clocks, and so gains nothing.
const SLEW_DIVISOR: u64 = 1_000;

/// Follows the wall clock's lead over the monotonic clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct StepDetector {
    /// A moment, and the most that the lead can have been then, in microseconds.
    ceiling: Option<(Monotonic, i64)>,
}

impl StepDetector {
    /// Takes a reading of the wall clock between two of the monotonic clock, so that a pause between
    /// readings is not taken for a step. Returns the size of a step, once.
    pub fn observe(&mut self, before: Monotonic, wall: UnixUs, after: Monotonic) -> Option<Millis> {
        let lead_over = |moment: Monotonic| wall.0 as i64 - moment.0 as i64;
        let (least, most) = (lead_over(after), lead_over(before));
        let allowed = self.ceiling.map_or(most, |(then, lead)| {
            lead + (after.micros_since(then) / SLEW_DIVISOR) as i64
        });
        let stepped = least - allowed > TOLERANCE_US;
        if stepped || most <= allowed {
            self.ceiling = Some((after, most));
        }
        stepped.then(|| Millis((least - allowed) as u64 / 1000))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading is the monotonic clock, the wall clock and the monotonic clock, in milliseconds.
    fn steps(readings: impl IntoIterator<Item = (u64, u64, u64)>) -> Vec<u64> {
        let mut detector = StepDetector::default();
        let observe = |(before, wall, after): (u64, u64, u64)| {
            let (before, after) = (Monotonic(before * 1000), Monotonic(after * 1000));
            detector.observe(before, UnixUs(wall * 1000), after)
        };
        let steps = readings.into_iter().filter_map(observe);
        steps.map(|step| step.0).collect()
    }

    #[test]
    fn a_step_is_reported_once() {
        assert_eq!(steps([(0, 50, 0), (0, 5050, 0), (9, 5059, 9)]), [5000]);
    }

    #[test]
    fn a_pause_on_either_side_of_a_reading_is_no_step() {
        let paused = [
            (0, 0, 0),
            (1, 901, 901),
            (902, 902, 1900),
            (1901, 1901, 1901),
        ];
        assert_eq!(steps(paused), []);
    }

    #[test]
    fn a_step_that_a_pause_hides_is_found_by_the_next_reading() {
        let readings = [(0, 0, 0), (0, 500, 1000), (1000, 1500, 1000)];
        assert_eq!(steps(readings), [499]);
    }

    #[test]
    fn an_hour_of_slewing_is_no_step() {
        let slewed = (0..3600).map(|n| (n * 2000, n * 2001, n * 2000));
        assert_eq!(steps(slewed), []);
    }

    #[test]
    fn small_steps_add_up() {
        assert_eq!(steps((0..4).map(|n| (0, n * 40, 0))), [120]);
    }

    #[test]
    fn a_step_back_is_none_but_its_correction_is_one() {
        assert_eq!(steps([(0, 9000, 0), (0, 2000, 0), (0, 9000, 0)]), [7000]);
    }
}
