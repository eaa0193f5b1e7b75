//! The clients that believe that they hold a key never weigh more than the limit of any of them.

use crate::history::{Span, Turn};

pub fn overlaps(turns: &[&Turn]) -> Vec<String> {
    let mut beliefs: Vec<(Span, &Turn)> = turns
        .iter()
        .filter_map(|&turn| Some((turn.grant()?.believed, turn)))
        .filter(|(belief, _)| belief.start < belief.end)
        .collect();
    beliefs.sort_by_key(|(belief, _)| belief.start);
    let mut believers: Vec<(Span, &Turn)> = Vec::new();
    let mut found = Vec::new();
    for (belief, turn) in beliefs {
        believers.retain(|(earlier, _)| earlier.end > belief.start);
        believers.push((belief, turn));
        let weight: usize = believers.iter().map(|(_, t)| t.weight).sum();
        if believers.iter().any(|(_, t)| weight > t.limit) {
            let owners: Vec<_> = believers.iter().map(|(_, t)| &t.owner).collect();
            found.push(format!(
                "{} at {}: held by {owners:?}",
                turn.key, belief.start
            ));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::super::sample::held;
    use super::*;

    #[test]
    fn exclusive_holders_may_follow_each_other_but_not_overlap() {
        assert_eq!(overlaps(&[&held(1, 1, 0, 10), &held(1, 2, 9, 20)]).len(), 0);
        assert_eq!(overlaps(&[&held(1, 1, 0, 10), &held(1, 2, 8, 20)]).len(), 1);
    }

    #[test]
    fn the_strictest_limit_counts_whoever_came_first() {
        assert_eq!(overlaps(&[&held(1, 1, 0, 10), &held(9, 2, 5, 20)]).len(), 1);
        assert_eq!(overlaps(&[&held(9, 1, 0, 10), &held(1, 2, 5, 20)]).len(), 1);
    }

    #[test]
    fn a_third_holder_of_two_permits_is_found() {
        let (a, b, c) = (held(2, 1, 0, 30), held(2, 2, 5, 30), held(2, 3, 10, 30));
        assert_eq!(overlaps(&[&a, &b]).len(), 0);
        assert_eq!(overlaps(&[&c, &a, &b]).len(), 1);
    }

    #[test]
    fn permits_count_by_weight() {
        let weighing = |weight, token| Turn {
            weight,
            ..held(8, token, token, 30)
        };
        assert_eq!(overlaps(&[&weighing(5, 1), &weighing(3, 2)]).len(), 0);
        assert_eq!(overlaps(&[&weighing(5, 1), &weighing(4, 2)]).len(), 1);
    }
}
