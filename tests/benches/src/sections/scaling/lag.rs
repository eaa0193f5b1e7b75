//! What a member that has stopped costs its primary, and how long it takes to catch up.

use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_testkit::{Server, start_group, wait_until};

use super::{Cost, SCALES, cost, micros_until_a_grant};
use crate::load::{Endpoint, Load, Protocol};
use crate::machine::CpuMicros;
use crate::product::Product;
use crate::stats::paired_rounds;

const USUAL: Duration = Duration::from_millis(500);

/// Microseconds for each pair that the member missed.
struct Trial {
    primary_cpu: f64,
    catching_up: f64,
}

pub fn measure(product: &Product, rounds: usize) -> Result<[Cost; 2]> {
    let group = start_group(&product.builder(), 3);
    let mut lags = SCALES.map(|scale| USUAL * scale as u32);
    let trials = paired_rounds(rounds, &mut lags, |lag| stop_a_member(&group, *lag))?;
    Ok([
        cost("Lag: CPU for a pair", &trials, |it| it.primary_cpu),
        cost("… catch-up time for each pair", &trials, |it| {
            it.catching_up
        }),
    ])
}

fn stop_a_member(group: &[Server], lag: Duration) -> Result<Trial> {
    let (primary, laggard, other) = (&group[0], &group[1], &group[2]);
    let (protocol, port, mut c) = (Protocol::HoldfastBare, primary.port(), primary.connect());
    laggard.pause();
    let (grants, used) = (c.info_int("lock_grants"), CpuMicros::of(primary.pid()).all);
    Load::apart(50, lag).run(Endpoint { protocol, port })?;
    let cpu = CpuMicros::of(primary.pid()).all - used;
    let pairs = (c.info_int("lock_grants") - grants) as f64;

    // Now only the laggard can confirm a grant, and it must catch up first.
    other.pause();
    let began = Instant::now();
    laggard.resume();
    let catching_up = micros_until_a_grant(primary, began);
    other.resume();

    laggard.wait_for_sync_with(primary);
    wait_until("all are back", || c.info_int("lock_members_present") == 3);
    Ok(Trial {
        primary_cpu: cpu / pairs,
        catching_up: catching_up / pairs,
    })
}
