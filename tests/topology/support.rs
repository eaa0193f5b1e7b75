use holdfast_testkit::{Builder, Cluster, Connection, Proxy, Server};

/// Milliseconds that no test outlasts.
pub const LONG: i64 = 600_000;

/// Two primaries. Node 0 serves the tags `{b}` and `{c}`, and node 1 serves `{a}`.
pub fn two_shards(replicas: usize) -> Cluster {
    Cluster::start_with(&Server::builder(), 2, replicas)
}

/// A new connection on which `request` stands in the queue of `key`, behind any others.
#[track_caller]
pub fn queue_up(server: &Server, key: &str, request: String) -> Connection {
    let mut observer = server.connect();
    let ahead = observer.lock_info(key).waiter_count;
    let mut waiter = server.connect();
    waiter.send(request);
    observer.wait_for_waiters(key, ahead + 1);
    waiter
}

/// A primary, and a replica that follows it through a link that can be cut.
pub struct Pair {
    pub primary: Server,
    pub replica: Server,
    pub link: Proxy,
}

impl Pair {
    pub fn start(replica: Builder) -> Self {
        let primary = Server::start();
        let link = Proxy::start(primary.port());
        let replica = replica
            .config(format!("replicaof 127.0.0.1 {}", link.port()))
            .start();
        replica.wait_for_sync_with(&primary);
        Self {
            primary,
            replica,
            link,
        }
    }

    pub fn with_grace(grace_ms: i64) -> Self {
        Self::start(Server::builder().module_args(format!("grace-ms {grace_ms}")))
    }

    /// Lets the replica catch up, and then keeps all further writes from it.
    pub fn cut_replication(&self) {
        self.replica.wait_for_sync_with(&self.primary);
        self.link.cut();
    }

    /// Kills the primary, and returns a connection to the promoted replica.
    pub fn fail_over(&mut self) -> Connection {
        self.primary.kill();
        let mut c = self.replica.connect();
        c.ok("REPLICAOF NO ONE");
        c
    }
}
