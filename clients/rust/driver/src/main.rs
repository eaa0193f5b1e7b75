//! Carries out the conformance suite's orders with the Rust client's public API.

mod on_threads;
mod on_tokio;
mod protocol;

use std::{env, io, process};

fn main() {
    tracing_subscriber::fmt().with_writer(io::stderr).init();
    match env::args().nth(1).as_deref() {
        Some("blocking") => on_threads::serve(),
        Some("tokio") => on_tokio::serve(),
        _ => {
            eprintln!("usage: holdfast-driver blocking|tokio");
            process::exit(64);
        }
    }
}
