//! One URL means one lock, for a client that reads URLs itself.

use holdfast_conformance::{SECRET, Urls};

use crate::support::*;

fn check(urls: Urls) {
    let client = Client::unconnected();
    urls.check(|url, key| {
        let mut reply = client.call(Order::Connect(options([url.to_owned()])));
        if reply.error.is_none() {
            reply = client.call(lock(key));
        }
        reply.error.map_or(Ok(()), |_| Err(reply.fails(Refused)))
    });
    assert!(!client.log().contains(SECRET), "{}", client.log());
}

#[test]
fn each_url_of_a_server_means_what_the_table_says() {
    check(Urls::Servers);
}

#[test]
fn each_url_of_a_unix_socket_means_what_the_table_says() {
    check(Urls::UnixSockets);
}

#[test]
fn each_url_of_sentinels_means_what_the_table_says() {
    check(Urls::Sentinels);
}

#[test]
fn two_servers_that_are_not_one_cluster_are_refused() {
    let servers = [Server::start(), Server::start()];
    let urls = servers.each_ref().map(Server::url);
    for cluster in [None, Some(true)] {
        let both = Connect {
            cluster,
            ..options(urls.clone())
        };
        Client::try_once(both, lock("k")).fails(Refused);
    }
    assert!(servers.iter().all(|it| it.connect().call("DBSIZE") == 0));
}
