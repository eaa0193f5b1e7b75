//! A primary and the replicas that confirm its writes, with nothing that would fail over.

use crate::{Builder, Connection, Reply, Server, wait_until};

/// The reasons for a refusal that no waiting cures.
const NEVER_GRANTS: [&str; 2] = ["eviction", "writes-refused"];

/// Starts `nodes` servers from `node`, and waits until they are one group. The first is the primary.
/// Servers that form no group are only waited for until they replicate.
#[track_caller]
pub fn start_group(node: &Builder, nodes: usize) -> Vec<Server> {
    let mut group = vec![node.clone().start()];
    for _ in 1..nodes {
        group.push(node.clone().replica_of(&group[0]).start());
    }
    for replica in &group[1..] {
        replica.wait_for_sync_with(&group[0]);
    }
    wait_until("the group has formed", || {
        is_formed_or_refuses(&group[0], &group[1..], &NEVER_GRANTS)
    });
    group
}

impl Server {
    /// A new server holds requests back for half a second. That would upset a test's timing, and Valkey
    /// 9.1.0 hangs on a long pipeline meanwhile.
    #[track_caller]
    pub fn wait_until_no_longer_new(&self) {
        let mut c = self.connect();
        wait_until("the server is no longer new", || {
            Status::ask(&mut c).is_none_or(|it| !it.is("lock_cannot_grant_reason", "founding"))
        });
    }

    /// Starts a replica of this server, with the module, and waits until it has joined the group.
    /// If this server has opted out of groups, so does the replica.
    #[track_caller]
    pub fn start_replica(&self) -> Self {
        let mut builder = Self::builder().replica_of(self);
        if Status::of(self).is_some_and(|it| it.is("lock_quorum_nodes", "1")) {
            builder = builder.module_args("quorum-nodes 1");
        }
        if self.peer_port() != self.port() {
            builder = builder.mutual_tls();
        }
        let replica = builder.start();
        replica.wait_for_sync_with(self);
        wait_until("the replica has joined", || is_formed(self, [&replica]));
        replica
    }
}

/// Waits until `primary` grants, and its group has settled with this many members, itself included.
#[track_caller]
pub fn wait_for_members(primary: &Server, members: usize) {
    wait_until(&format!("the group has {members} members"), || {
        Status::of(primary).is_some_and(|it| {
            it.is("lock_group_settled", "1") && it.is("lock_members", &members.to_string())
        })
    });
}

/// Whether each of the replicas that can join has joined, and the group has settled. It holds at
/// once for a primary that forms no group, or whose settings keep it from granting for now.
pub fn is_formed<'a>(primary: &Server, replicas: impl IntoIterator<Item = &'a Server>) -> bool {
    is_formed_or_refuses(primary, replicas, &[&NEVER_GRANTS[..], &["grace"]].concat())
}

fn is_formed_or_refuses<'a>(
    primary: &Server,
    replicas: impl IntoIterator<Item = &'a Server>,
    reasons: &[&str],
) -> bool {
    let Some(primary) = Status::of(primary) else {
        return false;
    };
    let has_joined = |replica: Status| {
        !replica.forms_groups()
            || replica.is("slave_priority", "0")
            || (replica.is("lock_is_member", "1")
                && replica.is("lock_following", "1")
                && replica.field("lock_group_id") == primary.field("lock_group_id"))
    };
    let is_held_back = reasons
        .iter()
        .any(|reason| primary.is("lock_cannot_grant_reason", reason));
    // The primary of a chained replica is a replica itself.
    let is_settled = primary.is("lock_group_settled", "1") || primary.is("role", "slave");
    let mut replicas = replicas.into_iter();
    !primary.forms_groups()
        || is_held_back
        || (is_settled && replicas.all(|it| Status::of(it).is_some_and(has_joined)))
}

/// A server's INFO at one moment.
#[derive(Debug)]
pub struct Status(String);

impl Status {
    /// Nothing from a server that is down. It is empty if the server refuses INFO.
    pub fn of(server: &Server) -> Option<Self> {
        Self::ask(&mut server.try_connect().ok()?)
    }

    pub fn ask(connection: &mut Connection) -> Option<Self> {
        Some(match connection.try_call("INFO replication lock").ok()? {
            text @ Reply::Bulk(_) => Self(text.text()),
            _ => Self(String::new()),
        })
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        (self.0.lines()).find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.field(name) == Some(value)
    }

    /// Not without the module, with an old release's, or after opting out.
    fn forms_groups(&self) -> bool {
        self.field("lock_group_settled").is_some() && !self.is("lock_quorum_nodes", "1")
    }
}
