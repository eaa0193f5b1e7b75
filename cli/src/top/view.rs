//! One refresh of `top`: the primaries' readings, put together.

use std::cmp::Reverse;
use std::time::SystemTime;

use serde::Serialize;

use super::longest::Hold;
use super::reading::{Contended, Reading};
use crate::output::{one_line, span, text};

#[derive(Serialize)]
pub struct View<'a> {
    time: String,
    /// Of the nodes whose rate is known.
    grants_per_second: Option<f64>,
    nodes: Vec<Activity>,
    contended: Vec<&'a Contended>,
    longest: Vec<&'a Hold>,
    longest_complete: bool,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct Activity {
    node: String,
    grants_per_second: Option<f64>,
    refusals_per_second: Option<f64>,
    timeouts_per_second: Option<f64>,
    lapses_per_second: Option<f64>,
    waiter_count: u64,
    cannot_grant_reason: Option<String>,
}

impl<'a> View<'a> {
    pub fn new(
        readings: &'a [Reading],
        earlier: &[Reading],
        errors: &[anyhow::Error],
        rows: usize,
    ) -> Self {
        let nodes = Vec::from_iter(readings.iter().map(|it| Activity::new(it, earlier)));
        let rates = nodes.iter().filter_map(|node| node.grants_per_second);

        let mut contended = Vec::from_iter(readings.iter().flat_map(|it| &it.contended));
        contended.sort_by_key(|it| Reverse(it.waiter_count + it.conflicts_per_second));
        contended.truncate(rows);
        let mut longest = Vec::from_iter(readings.iter().flat_map(|it| &it.longest.holds));
        longest.sort_by_key(|hold| Reverse(hold.age_ms));
        longest.truncate(rows);

        Self {
            time: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            grants_per_second: rates.reduce(|sum, rate| sum + rate),
            nodes,
            contended,
            longest,
            longest_complete: readings.iter().all(|it| it.longest.is_complete),
            errors: Vec::from_iter(errors.iter().map(|it| one_line(format_args!("{it:#}")))),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let (time, grants) = (&self.time, rate(self.grants_per_second));
        let mut lines = vec![format!("{time}  grants a second: {grants}")];
        lines.extend(self.errors.iter().map(|error| format!("error: {error}")));

        lines.push("\nNODE\tGRANTS/S\tREFUSALS/S\tTIMEOUTS/S\tLAPSES/S\tWAITERS\tCAN GRANT".into());
        lines.extend(self.nodes.iter().map(Activity::line));

        lines.push("\nMOST CONTENDED\tWAITERS\tCONFLICTS/S".into());
        for it in &self.contended {
            let (key, waiters, conflicts) = (&it.key, it.waiter_count, it.conflicts_per_second);
            lines.push(format!("{key}\t{waiters}\t{conflicts}"));
        }

        let so_far = if self.longest_complete { "" } else { " SO FAR" };
        lines.push(format!(
            "\nLONGEST HELD{so_far}\tHELD\tLEFT\tWAITERS\tOWNER"
        ));
        lines.extend(self.longest.iter().map(|hold| hold_line(hold)));
        lines
    }
}

impl Activity {
    fn new(reading: &Reading, earlier: &[Reading]) -> Self {
        let earlier = Reading::find(earlier, &reading.node);
        let rate = |counter| reading.rate_since(earlier?, counter);
        let reason = reading.field::<String>("cannot_grant_reason");
        Self {
            node: reading.node.to_string(),
            grants_per_second: rate("grants"),
            refusals_per_second: rate("refusals"),
            timeouts_per_second: rate("timeouts"),
            lapses_per_second: rate("lapses"),
            waiter_count: reading.field("waiters").unwrap_or_default(),
            cannot_grant_reason: (reason.filter(|it| it != "none")).map(|it| text(it.as_bytes())),
        }
    }

    fn line(&self) -> String {
        let rates = [
            self.grants_per_second,
            self.refusals_per_second,
            self.timeouts_per_second,
            self.lapses_per_second,
        ];
        let (node, rates, waiters) = (&self.node, rates.map(rate).join("\t"), self.waiter_count);
        match &self.cannot_grant_reason {
            Some(reason) => format!("{node}\t{rates}\t{waiters}\tno: {reason}"),
            None => format!("{node}\t{rates}\t{waiters}\tyes"),
        }
    }
}

fn hold_line(hold: &Hold) -> String {
    let Hold { key, owner, .. } = hold;
    let (held, left, waiters) = (span(hold.age_ms), span(hold.ttl_ms), hold.waiter_count);
    let mut line = format!("{key}\t{held}\t{left}\t{waiters}\t{owner}");
    if hold.minimum_hold {
        line += " (minimum hold)";
    }
    if hold.holder_count > 1 {
        line += &format!(" (+{})", hold.holder_count - 1);
    }
    line
}

fn rate(per_second: Option<f64>) -> String {
    match per_second {
        Some(rate) if rate > 0.0 && rate < 10.0 => format!("{rate:.1}"),
        Some(rate) => format!("{rate:.0}"),
        None => "-".into(),
    }
}
