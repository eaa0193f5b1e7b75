//! An uncontended pair through the Rust client, beside its plainest form on the bare `redis` crate.

use std::time::Instant;

use anyhow::{Result, ensure};
use redis::{Cmd, cmd};

use crate::Options;
use crate::product::Product;
use crate::recipe::prepare;
use crate::stats::{Samples, paired_rounds};
use crate::table::Table;

const PAIRS: u32 = 500;
const KEY: &str = "lock:bench";

/// Token, holds, ttl-ms and waited-ms.
type Granted = (u64, u32, u64, u64);
/// Makes `PAIRS` pairs.
type Contender<'a> = &'a mut dyn FnMut() -> Result<()>;

fn acquire(owner: &str) -> Cmd {
    cmd("LOCK.ACQUIRE")
        .arg((KEY, owner, 60_000, "HOLDS", 1))
        .take()
}

fn release(owner: &str, granted: Granted) -> Cmd {
    cmd("LOCK.RELEASE")
        .arg((KEY, owner, "HOLDS", 0, "TOKEN", granted.0))
        .take()
}

pub fn run(options: &Options, products: &[Product]) -> Result<Table> {
    let mut table =
        Table::new("In Rust, as a ratio to an acquire and a release on the bare `redis` crate:");
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    // As long as the client's owners, but the bare crate is spared making a new one each time.
    let owner = &format!("{}:{}", holdfast_client::host_label(), "0".repeat(36));
    for product in products {
        let server = product.builder().start();
        prepare(&server);
        let mut bare = server.client().get_connection()?;
        let mut bare_async =
            runtime.block_on(server.client().get_multiplexed_async_connection())?;
        let lock = holdfast_client::Client::open(server.url())?.lock(KEY);
        let async_lock = holdfast_client::tokio::Client::open(server.url())?.lock(KEY);
        let mut contenders: [Contender; 4] = [
            &mut || {
                (0..PAIRS).try_for_each(|_| {
                    let granted = acquire(owner).query(&mut bare)?;
                    ensure!(release(owner, granted).query::<u32>(&mut bare)? == 0);
                    Ok(())
                })
            },
            &mut || (0..PAIRS).try_for_each(|_| Ok(lock.acquire()?.release()?)),
            &mut || {
                runtime.block_on(async {
                    for _ in 0..PAIRS {
                        let granted = acquire(owner).query_async(&mut bare_async).await?;
                        ensure!(
                            release(owner, granted)
                                .query_async::<u32>(&mut bare_async)
                                .await?
                                == 0
                        );
                    }
                    Ok(())
                })
            },
            &mut || {
                runtime.block_on(async {
                    for _ in 0..PAIRS {
                        async_lock.acquire().await?.release().await?;
                    }
                    Ok(())
                })
            },
        ];
        let micros = paired_rounds(options.rounds_or(41), &mut contenders, |make_pairs| {
            let began = Instant::now();
            make_pairs()?;
            Ok(began.elapsed().as_secs_f64() * 1e6 / f64::from(PAIRS))
        })?;
        for (kind, pair) in ["Blocking", "tokio"].iter().zip(micros.chunks(2)) {
            let (bare, ours) = (Samples(pair[0].clone()), Samples(pair[1].clone()));
            table.set(
                &format!("{kind}, bare"),
                &product.name,
                format!("*{:.0} µs*", bare.median()),
            );
            table.set(kind, &product.name, ours.over(&bare).spread());
        }
    }
    Ok(table)
}
