//! One URL means one lock, for a client that reads URLs itself.

use crate::support::*;

fn try_with(urls: &[String]) -> Reply {
    Client::try_once(options(urls.to_vec()), lock("k"))
}

fn databases_with_locks(c: &mut Connection) -> Vec<String> {
    let keyspace = c.call("INFO keyspace").text();
    let names = keyspace.lines().filter_map(|line| line.split_once(':'));
    names.map(|(name, _)| name.to_owned()).collect()
}

#[test]
fn the_database_is_honoured_however_it_is_written_or_else_refused() {
    let server = Server::start();
    let mut c = server.connect();
    try_with(&[server.url() + "/2"]).ok();
    assert_eq!(databases_with_locks(&mut c), ["db2"]);
    for suffix in ["?db=2", "/?db=2", "/2?db=2", "/2/"] {
        c.ok("FLUSHALL");
        let reply = try_with(&[server.url() + suffix]);
        let is_honoured = databases_with_locks(&mut c) == ["db2"];
        let is_refused = reply.error == Some(Refused) && databases_with_locks(&mut c).is_empty();
        assert!(is_honoured || is_refused, "{suffix}: {reply:?}");
    }
}

#[test]
fn a_url_that_could_mean_two_locks_or_none_is_refused() {
    let server = Server::start();
    for suffix in ["/1?db=2", "/two", "?db=two", "?database=2", "/99"] {
        try_with(&[server.url() + suffix]).fails(Refused);
    }
    assert_eq!(databases_with_locks(&mut server.connect()), [""; 0]);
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

#[test]
fn a_user_and_a_password_are_used_and_never_shown() {
    let server = Server::builder()
        .config("user app on >p@ss/word ~* +@all")
        .start();
    let url = |password| format!("redis://app:{password}@127.0.0.1:{}", server.port());
    try_with(&[url("p%40ss%2Fword")]).ok();
    for password in ["wrong-secret", "wrong/secret", "wrong#secret"] {
        let message = try_with(&[url(password)]).fails(Refused);
        assert!(
            !message.contains("secret") && !message.contains("wrong/"),
            "{message}"
        );
    }
}
