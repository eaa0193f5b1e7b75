//! `holdfast top`.

mod longest;
mod reading;
mod view;

use std::num::NonZeroUsize;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_client::{Client, Node};

use crate::exit::{self, NotGranting};
use crate::output::Format;
use crate::words::duration;
use reading::Reading;
use view::View;

#[derive(clap::Args)]
pub struct Options {
    /// The time between refreshes, of at least 100ms
    #[arg(short = 'd', long, value_name = "TIME", default_value = "2s", value_parser = interval)]
    interval: Duration,
    /// Exit after this many refreshes
    #[arg(short = 'n', long, value_name = "N")]
    iterations: Option<NonZeroUsize>,
    /// How many keys each table has, up to 1000
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    rows: u16,
    #[command(flatten)]
    format: Format,
}

fn interval(word: &str) -> Result<Duration, &'static str> {
    match duration(word)? {
        interval if interval < Duration::from_millis(100) => Err("expected at least 100ms"),
        interval => Ok(interval),
    }
}

/// What one round of the primaries gave.
struct Round {
    readings: Vec<Reading>,
    errors: Vec<anyhow::Error>,
}

/// Fails at once if no node answers. Once it has begun, it outlasts any time without a server.
pub fn top(client: &Client, options: &Options, timeout: Duration) -> Result<u8> {
    let rows = options.rows.into();
    let mut began = Instant::now();
    let mut round = Round::take(client, &[], rows, timeout);
    if round.readings.is_empty() {
        return Ok(round.report());
    }
    for _ in 0..options.iterations.map_or(usize::MAX, NonZeroUsize::get) {
        thread::sleep(options.interval.saturating_sub(began.elapsed()));
        began = Instant::now();
        let earlier = round.readings;
        round = Round::take(client, &earlier, rows, timeout);
        let view = View::new(&round.readings, &earlier, &round.errors, rows);
        options.format.print_screen(&view, &view.lines())?;
    }
    Ok(round.report())
}

impl Round {
    /// Looks for the primaries afresh, to follow a failover, and asks them all at once.
    fn take(client: &Client, earlier: &[Reading], rows: usize, timeout: Duration) -> Self {
        let read = |node: &Node| Reading::take(node, Reading::find(earlier, node), rows, timeout);
        let outcomes: Vec<Result<Reading>> = match client.primaries() {
            Ok(nodes) if nodes.is_empty() => {
                vec![Err(
                    NotGranting("no node of the cluster has a slot".into()).into()
                )]
            }
            Ok(nodes) => thread::scope(|scope| {
                let threads = Vec::from_iter(nodes.iter().map(|node| scope.spawn(|| read(node))));
                let join = |it: thread::ScopedJoinHandle<_>| it.join().expect("it does not panic");
                threads.into_iter().map(join).collect()
            }),
            Err(error) => vec![Err(error.into())],
        };
        let (mut readings, mut errors) = (Vec::new(), Vec::new());
        for outcome in outcomes {
            match outcome {
                Ok(mut reading) => {
                    errors.extend(reading.error.take());
                    readings.push(reading);
                }
                Err(error) => errors.push(error),
            }
        }
        readings.sort_by_key(|reading| reading.node.to_string());
        Self { readings, errors }
    }

    fn report(&self) -> u8 {
        (self.errors.iter()).fold(exit::OK, |_, error| exit::report(error))
    }
}
