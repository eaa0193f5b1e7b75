//! What the Rust client adds to a call, beside the same commands on the `redis` crate's connections.

use std::time::Instant;

use anyhow::Result;
use redis::Value;

use crate::Options;
use crate::machine::Core;
use crate::product::Product;
use crate::recipe::{LEASE_MS, Recipe, key, owner};
use crate::report::{Report, Table};
use crate::stats::paired_rounds;

const PAIRS_A_SAMPLE: usize = 200;
const RECIPE: Recipe = Recipe::HoldfastClient;

type Pair<'a> = Box<dyn FnMut() -> Result<()> + 'a>;

pub fn run(options: &Options, products: &[Product]) -> Result<Report> {
    let mut table = Table::new("Time for an acquire and release, server included:", "");
    for product in products {
        Core::Measured.run(|| measure(&mut table, product, options.rounds()))?;
    }
    let mut report = Report::new();
    report.tables.push(table);
    Ok(report)
}

fn measure(table: &mut Table, product: &Product, rounds: usize) -> Result<()> {
    let (server, key, owner) = (product.builder().start(), key(0), owner(0));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let acquire = || RECIPE.acquire(&key, &owner, LEASE_MS);
    let release = |grant: Value| RECIPE.release(&key, &owner, RECIPE.granted(&grant.into()));
    let released = |reply: Value| RECIPE.released(&reply.into());

    let mut plain = server.client().get_connection()?;
    let mut multiplexed = runtime.block_on(server.client().get_multiplexed_async_connection())?;
    let blocking = holdfast_client::Client::open(server.url())?;
    let asynchronous = holdfast_client::tokio::Client::open(server.url())?;
    let mut pairs: [Pair; 4] = [
        Box::new(|| {
            let grant = acquire().query(&mut plain)?;
            release(grant).query(&mut plain).map(released)?;
            Ok(())
        }),
        Box::new(|| Ok(blocking.lock(&key).acquire()?.release()?)),
        Box::new(|| {
            runtime.block_on(async {
                let grant = acquire().query_async(&mut multiplexed).await?;
                released(release(grant).query_async(&mut multiplexed).await?);
                Ok(())
            })
        }),
        Box::new(|| {
            runtime
                .block_on(async { Ok(asynchronous.lock(&key).acquire().await?.release().await?) })
        }),
    ];
    let micros = paired_rounds(rounds, &mut pairs, |pair| {
        let start = Instant::now();
        (0..PAIRS_A_SAMPLE).for_each(|_| pair().expect("every call succeeds"));
        start.elapsed().as_secs_f64() * 1e6 / PAIRS_A_SAMPLE as f64
    });
    for (driver, micros) in ["blocking", "tokio"].iter().zip(micros.chunks_exact(2)) {
        let (bare, ours) = (&micros[0], &micros[1]);
        let mut row = |who, text| table.set(&format!("{who}, {driver}"), &product.name, text);
        row("The `redis` crate", format!("*{:.0} µs*", bare.median()));
        row("Holdfast's client", ours.over(bare).spread());
    }
    Ok(())
}
