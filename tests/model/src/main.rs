//! Searches one bound: `holdfast-model NODES WRITES DISRUPTIONS [off]`.

use std::process::ExitCode;
use std::{env, thread};

use holdfast_model::Bound;

fn parse(arguments: &[String]) -> Option<Bound> {
    let ([nodes, writes, disruptions], rest) = arguments.split_first_chunk()?;
    let nodes = nodes.parse().ok().filter(|&nodes| nodes >= 2)?;
    let bound = Bound::new(nodes, writes.parse().ok()?, disruptions.parse().ok()?);
    let starts_off = rest == ["off"];
    (rest.is_empty() || starts_off).then_some(Bound {
        starts_off,
        ..bound
    })
}

fn main() -> ExitCode {
    let Some(bound) = parse(&Vec::from_iter(env::args().skip(1))) else {
        eprintln!("usage: holdfast-model NODES WRITES DISRUPTIONS [off], with 2 nodes or more");
        return ExitCode::from(2);
    };
    let findings = bound.search(thread::available_parallelism().map_or(1, usize::from));
    println!("{findings}");
    ExitCode::from(u8::from(!findings.broken.is_empty()))
}
