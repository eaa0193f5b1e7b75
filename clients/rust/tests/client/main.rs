//! The client against real servers.

mod basics;
mod faults;
mod groups;
mod handshakes;
mod leases;
mod manual;
#[cfg(feature = "tokio")]
mod on_tokio;
mod topologies;
mod waiting;
mod watchdog;

use std::time::Duration;

use holdfast_client::Client;
use holdfast_testkit::{Connection, PATIENCE, Server};

/// Short enough to see it pass, and long enough that a busy machine renews it in time.
const SHORT_LEASE: Duration = Duration::from_secs(3);

/// A server, a client of it, and a connection from which to look on.
fn start() -> (Server, Client, Connection) {
    let server = Server::start();
    let (client, observer) = (patient_client(&server.url()), server.connect());
    (server, client, observer)
}

fn patient_client(url: &str) -> Client {
    Client::open(url).unwrap().timeout(PATIENCE)
}

#[track_caller]
fn assert_lost(loss: Option<holdfast_client::Loss>, cause: &str) {
    let text = loss.expect("it is lost").to_string();
    assert!(text.contains(cause), "{text}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: holdfast_client::Result<T>, code: &str) {
    match outcome {
        Err(holdfast_client::Error::Refused(error)) => assert_eq!(error.code(), Some(code)),
        other => panic!("expected {code}, got {other:?}"),
    }
}
