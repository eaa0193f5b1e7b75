//! A server that turns a new connection away.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use holdfast_client::{Client, Error, Node, Result};
use holdfast_testkit::{Cluster, PATIENCE, Server, wait_until};

/// Acquires through a client of these URLs, and counts the resends.
type Acquire = fn(Vec<String>, Arc<AtomicUsize>) -> Result<()>;

const DRIVERS: &[Acquire] = &[
    |urls, resends| {
        let client = Client::cluster(urls)?.timeout(PATIENCE);
        let client = client.on_event(move |event| count_resend(event, &resends));
        client.lock("k").acquire()?.release()
    },
    #[cfg(feature = "tokio")]
    |urls, resends| {
        let client = holdfast_client::tokio::Client::cluster(urls)?.timeout(PATIENCE);
        let client = client.on_event(move |event| count_resend(event, &resends));
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        runtime.block_on(async { client.lock("k").acquire().await?.release().await })
    },
];

fn count_resend(event: &holdfast_client::Event, resends: &AtomicUsize) {
    if let holdfast_client::EventKind::Resend { .. } = event.kind {
        resends.fetch_add(1, SeqCst);
    }
}

/// Asserts that the acquire is resent several times, and succeeds after `mend`.
#[track_caller]
fn assert_outlasts(acquire: Acquire, urls: Vec<String>, mend: impl FnOnce()) {
    let resends = Arc::<AtomicUsize>::default();
    let counter = Arc::clone(&resends);
    let acquiring = thread::spawn(move || acquire(urls, counter));
    wait_until("it is resent or has failed", || {
        resends.load(SeqCst) >= 5 || acquiring.is_finished()
    });
    mend();
    acquiring.join().unwrap().unwrap();
}

#[test]
fn a_new_cluster_node_among_the_urls_is_passed_over() {
    let cluster = Cluster::start_with(&Server::builder(), 1, 0);
    let blank = Server::builder().config("cluster-enabled yes").start();
    let urls = [blank.url(), cluster.nodes[0].url()];
    for acquire in DRIVERS {
        acquire(urls.to_vec(), Arc::default()).unwrap();
        acquire(urls.iter().rev().cloned().collect(), Arc::default()).unwrap();
    }
}

#[test]
fn a_server_with_no_connection_left_is_asked_again() {
    let server = Server::builder().config("user app on >pw ~* +@all").start();
    let mut c = server.connect();
    for &acquire in DRIVERS {
        for (user, database) in [("", 0), ("", 2), ("app:pw@", 0), ("app:pw@", 2)] {
            c.ok("CONFIG SET maxclients 1");
            let url = format!("redis://{user}{}/{database}", server.address());
            assert_outlasts(acquire, vec![url], || c.ok("CONFIG SET maxclients 100"));
        }
    }
}

#[test]
fn a_cluster_with_no_connection_left_is_not_taken_for_separate_servers() {
    let cluster = Cluster::start_with(&Server::builder(), 2, 0);
    let mut nodes = [cluster.connect(0), cluster.connect(1)];
    let mut limit = |count| {
        for c in &mut nodes {
            c.ok(format!("CONFIG SET maxclients {count}"));
        }
    };
    for &acquire in DRIVERS {
        limit(1);
        assert_outlasts(acquire, cluster.urls(), || limit(100));
    }
}

#[test]
fn a_server_that_is_too_busy_to_select_a_database_is_asked_again() {
    let server = Server::builder().config("busy-reply-threshold 1").start();
    let (mut c, mut scripter) = (server.connect(), server.connect());
    for &acquire in DRIVERS {
        scripter.send(["EVAL", "while true do end", "0"]);
        wait_until("it is busy", || c.call("PING").error_code() == Some("BUSY"));
        assert_outlasts(acquire, vec![server.url() + "/2"], || c.ok("SCRIPT KILL"));
        scripter.receive().expect_error("ERR");
    }
}

/// Of each driver, and of a tool's plain connection.
fn errors_at(url: &str) -> Vec<Error> {
    let acquires = DRIVERS
        .iter()
        .map(|it| it(vec![url.into()], Arc::default()));
    let plain = Node::new(url).unwrap().connect(PATIENCE).map(drop);
    acquires.chain([plain]).map(Result::unwrap_err).collect()
}

#[test]
fn a_missing_password_is_named_when_a_database_is_selected() {
    let server = Server::builder().config("requirepass pw").start();
    for error in errors_at(&(server.url() + "/2")) {
        assert!(matches!(error, Error::Authentication(_)), "{error:?}");
    }
}

#[test]
fn a_server_that_quotes_a_login_that_it_does_not_know_leaks_no_password() {
    let config = "requirepass secret\nrename-command AUTH ''";
    let server = Server::builder().config(config).start();
    for error in errors_at(&format!("redis://:secret@{}", server.address())) {
        assert!(!format!("{error} {error:?}").contains("secret"), "{error}");
    }
}

#[test]
fn a_user_who_may_not_ping_can_lock() {
    let server = Server::start();
    server.connect().ok("ACL SETUSER default -ping");
    let client = Client::open(server.url()).unwrap().timeout(PATIENCE);
    // Each keeps its connection, so the second must open a new one.
    let _guards = ["a", "b"].map(|key| client.lock(key).ephemeral(PATIENCE).acquire().unwrap());
}
