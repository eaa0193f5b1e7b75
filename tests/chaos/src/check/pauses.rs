//! For how long the clients got no grant.

use crate::client::PROBE;
use crate::history::{Grant, Micros, Span, Turn};

/// The grants to one client's probes of one tag, the latest first.
pub fn probe_grants<'a>(
    turns: &'a [Turn],
    client: &str,
    tag: &str,
) -> impl Iterator<Item = &'a Grant> {
    let (keys, owners) = (format!("{tag}{PROBE}"), format!("{client}:"));
    let is_probe =
        move |turn: &&Turn| turn.key.starts_with(&keys) && turn.owner.starts_with(&owners);
    turns.iter().rev().filter(is_probe).filter_map(Turn::grant)
}

/// The longest time between two of those grants, among the times that meet `span`.
/// Nothing, unless there is a grant both before the span and after it.
pub fn longest_pause(turns: &[Turn], client: &str, tag: &str, span: Span) -> Option<Micros> {
    let grants = probe_grants(turns, client, tag);
    let mut times = Vec::from_iter(grants.map(|grant| grant.made.end));
    times.sort_unstable();
    let first = times.iter().rposition(|&time| time <= span.start)?;
    let last = times.iter().position(|&time| time > span.end)?;
    let pauses = times[first..=last].windows(2);
    pauses.map(|pair| pair[1] - pair[0]).max()
}

#[cfg(test)]
mod tests {
    use super::super::sample::held;
    use super::*;

    #[test]
    fn a_pause_counts_whole_and_is_not_ended_by_another_clients_or_tags_grant() {
        let grant = |client: &str, tag: &str, time: Micros| Turn {
            key: format!("{tag}{PROBE}7"),
            owner: format!("{client}:x"),
            ..held(1, time, time - 1, time + 1)
        };
        let mut turns = Vec::from([0, 900, 950, 1400, 1410, 9000].map(|at| grant("a", "{t}", at)));
        turns.extend([grant("b", "{t}", 1200), grant("a", "{u}", 1200)]);
        let pause = |start, end| longest_pause(&turns, "a", "{t}", Span::new(start, end));
        assert_eq!(pause(920, 1100), Some(450));
        assert_eq!(pause(1300, 1405), Some(450));
        assert_eq!(pause(920, 9500), None);
    }
}
