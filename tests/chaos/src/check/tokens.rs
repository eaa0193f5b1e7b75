//! Tokens follow real time, and so a register that checks them takes no stale write.

use crate::history::{Micros, Turn};

/// Grants whose token is no higher than that of a grant that was certainly made before them.
pub fn falling(turns: &[&Turn]) -> Vec<String> {
    let mut by_start: Vec<_> = turns.iter().filter_map(|turn| turn.grant()).collect();
    let mut by_end = by_start.clone();
    by_start.sort_by_key(|grant| grant.made.start);
    by_end.sort_by_key(|grant| grant.made.end);
    let mut earlier = by_end.iter().peekable();
    let mut highest = 0;
    let mut found = Vec::new();
    for grant in by_start {
        while let Some(done) = earlier.next_if(|done| done.made.end < grant.made.start) {
            highest = highest.max(done.token);
        }
        if grant.token <= highest {
            let (key, time, token) = (&turns[0].key, grant.made.start, grant.token);
            found.push(format!("{key} at {time}: token {token} after {highest}"));
        }
    }
    found
}

/// Writes that the register took after it had heard from a later holder. "Later" is judged by the
/// clock, because judging it by token would only repeat the register's own test.
pub fn stale_writes(turns: &[&Turn]) -> Vec<String> {
    let mut writes: Vec<_> = turns
        .iter()
        .filter_map(|turn| Some((turn.grant()?.write?, turn.grant()?.made, turn)))
        .collect();
    writes.sort_by_key(|(write, ..)| write.arrival);
    let mut newest = Micros::MIN;
    let mut found = Vec::new();
    for (write, made, turn) in writes {
        if write.taken && made.end < newest {
            found.push(format!(
                "{}: the register took a stale write by {}",
                turn.key, turn.owner
            ));
        }
        newest = newest.max(made.start);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::super::sample::{changed, held};
    use super::{falling, stale_writes};
    use crate::history::{FencedWrite, Turn};

    fn writing(turn: Turn, arrival: i64, taken: bool) -> Turn {
        changed(turn, |grant| {
            grant.write = Some(FencedWrite { arrival, taken })
        })
    }

    #[test]
    fn a_later_grant_needs_a_higher_token() {
        for (token, violations) in [(6, 0), (5, 1), (4, 1)] {
            let later = held(1, token, 20, 30);
            assert_eq!(falling(&[&later, &held(1, 5, 0, 10)]).len(), violations);
        }
    }

    #[test]
    fn concurrent_grants_may_come_in_either_order() {
        assert_eq!(falling(&[&held(2, 5, 0, 10), &held(2, 4, 1, 10)]).len(), 0);
    }

    #[test]
    fn a_late_write_is_stale_only_if_the_register_takes_it() {
        let successor = writing(held(1, 2, 20, 30), 1, true);
        for (taken, violations) in [(false, 0), (true, 1)] {
            let sleeper = writing(held(1, 1, 0, 10), 2, taken);
            assert_eq!(stale_writes(&[&sleeper, &successor]).len(), violations);
        }
    }
}
