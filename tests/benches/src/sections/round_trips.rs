//! How many round trips to a replica a confirmed hand-off takes, found by making them slow.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::Result;
use holdfast_testkit::wait_for_members;

use crate::load::{Endpoint, Load, Protocol};
use crate::product::Product;
use crate::stats::millis;
use crate::table::Table;

/// So long that all else in a hand-off is small beside it.
const ROUND_TRIP: Duration = Duration::from_millis(40);
/// After a long hold, the replicas have nothing else to confirm when the release comes.
const HOLDS_MS: [(&str, u64); 2] = [("No hold", 0), ("A long hold", 150)];

pub fn run(products: &[Product]) -> Result<Table> {
    let caption = "Round trips to a replica, from a release to the next holder's grant:";
    let mut table = Table::new("round-trips", caption);
    for product in products {
        let primary = product.builder().start();
        let (protocol, port) = (Protocol::Holdfast, primary.port());
        let replica = format!("replicaof 127.0.0.1 {}", slow_link_to(port)?);
        let replicas = [(); 2].map(|()| product.builder().config(&replica).start());
        for replica in &replicas {
            replica.wait_for_sync_with(&primary);
        }
        wait_for_members(&primary, 3);
        for (row, hold_ms) in HOLDS_MS {
            let load = Load::together(4, hold_ms, Duration::from_secs(1));
            let hand_off_ms = load.run(Endpoint { protocol, port })?.hand_offs_ms.median();
            let trips = hand_off_ms / millis(ROUND_TRIP);
            table.set(row, &product.name, format!("{trips:.1}"));
        }
    }
    Ok(table)
}

/// A port that leads to `upstream`, with a delay of half of `ROUND_TRIP` each way.
fn slow_link_to(upstream: u16) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (client, _) = listener.accept()?;
            let server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream))?;
            forward(client.try_clone()?, server.try_clone()?)?;
            forward(server, client)?;
        }
    });
    Ok(port)
}

/// One thread reads while another waits, so that the delays of two messages do not add up.
fn forward(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = [0; 16 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let _ = sender.send((Instant::now() + ROUND_TRIP / 2, buffer[..length].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
