//! The lock's connections have the application's TLS settings, user and database.

use std::fs;

use holdfast_testkit::{Builder, Cluster, SentinelGroup, unrelated_authority, user_line};

use crate::support::*;

const PASSWORD: &str = "right-password";

/// A server with the user `app` of the set-ups, who may only lock keys that start with `lock:` here.
fn with_sample_user() -> Builder {
    let user = user_line("app");
    Server::builder().config(format!("{user} resetkeys ~lock:* >{PASSWORD}"))
}

fn tls_url(server: &Server, password: &str) -> String {
    format!("rediss://app:{password}@127.0.0.1:{}/2", server.peer_port())
}

fn over_tls(server: &Server, mut options: Connect) -> Connect {
    options.tls_dir = Some(server.tls_dir());
    options
}

/// Uses each kind of connection that a client may have. `c` is the server's, in the right database.
fn assert_works_as_the_user(client: &Client, c: &mut Connection) {
    let (key, both) = ("lock:{a}", ["lock:{a}x", "lock:{a}y"]);
    let waiting = queue(client, c, wait_for_lock(key));
    vacate(c, key);
    let token = waiting.reply().ok().tokens[0];
    assert_eq!(client.call(Order::NextLeader { key }).ok().token, token);
    client.hold(but(lock_all("both", both), |it| {
        it.linger_ms = Some(SHORT_LEASE)
    }));
    client.await_renewal("both");
    client.renew(key, LONG).ok();
    for grant in [key, "both"] {
        client.release(grant).ok();
    }
    client.call(lock("{a}forbidden")).fails(Refused);
    assert_eq!(c.call("DBSIZE"), 0);
}

#[test]
fn a_restricted_user_locks_over_tls() {
    let server = with_sample_user().mutual_tls().start();
    let mut c = server.connect();
    c.ok("SELECT 2");
    c.ok("ACL SETUSER default off");
    let client = Client::with(over_tls(&server, options([tls_url(&server, PASSWORD)])));
    assert_works_as_the_user(&client, &mut c);
}

#[test]
fn a_restricted_user_locks_over_tls_under_sentinel() {
    let group = SentinelGroup::start_with(&with_sample_user().mutual_tls(), 0);
    for sentinel in &group.sentinels {
        (sentinel.connect()).ok(format!("ACL SETUSER app on >{PASSWORD} &* +@all"));
    }
    let urls = group.sentinels.iter().map(|it| tls_url(it, PASSWORD));
    let client = Client::with(over_tls(&group.nodes[0], sentinel_options(urls)));
    let mut c = group.nodes[0].connect();
    c.ok("SELECT 2");
    assert_works_as_the_user(&client, &mut c);
}

#[test]
fn a_restricted_user_locks_on_another_node_of_a_cluster() {
    let cluster = Cluster::start_with(&with_sample_user(), 2, 0);
    let url = format!("redis://app:{PASSWORD}@{}", cluster.nodes[0].address());
    assert_works_as_the_user(&Client::with(cluster_options(url)), &mut cluster.connect(1));
}

#[test]
fn a_wrong_password_or_an_untrusted_server_gives_no_lock() {
    let server = with_sample_user().mutual_tls().start();
    let try_with = |password, retry_ms| {
        let options = resending_for(retry_ms, options([tls_url(&server, password)]));
        Client::try_once(over_tls(&server, options), lock("lock:k"))
    };
    let message = try_with("wrong-secret", 20_000).fails(Refused);
    assert!(!message.contains("secret"), "{message}");

    // The server has read its own copy already.
    fs::write(server.tls_dir().join("ca.crt"), unrelated_authority()).unwrap();
    let reply = try_with(PASSWORD, 1500);
    assert!(matches!(reply.error, Some(Refused | Unavailable)));
    assert_eq!(server.connect().info_int("lock_grants"), 0);
}
