//! Finds the server that has a key, and keeps idle connections.
//!
//! The `redis` crate's own clients do not fit a lock. Its Sentinel client has no timeouts. Its
//! cluster client resends unseen, and cannot keep WAIT or a binding on the connection of a grant.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use redis::cluster_routing::Slot;
use redis::{RedisError, RedisResult, Value, cmd};

use crate::node::{Link, Member};
use crate::{Error, Node, Result};

const MAX_IDLE_LINKS: usize = 32;

pub(crate) struct Router {
    service: Option<Service>,
    state: Mutex<State>,
}

/// What Sentinels watch.
pub(crate) struct Service {
    pub name: String,
    /// Has the credentials, database and TLS settings of the primary, but not its address.
    pub template: Node,
}

#[derive(Default)]
struct State {
    /// The servers or Sentinels to ask. One that fails goes to the back.
    contacts: Vec<Node>,
    knows_members: bool,
    /// What MOVED replies have taught.
    slots: HashMap<Slot, Node>,
    idle: Vec<Link>,
}

impl Router {
    pub fn new(contacts: Vec<Node>, service: Option<Service>) -> Result<Self> {
        if contacts.is_empty() {
            return Err(Error::Invalid("at least one URL is needed".to_owned()));
        }
        let state = Mutex::new(State {
            contacts,
            ..State::default()
        });
        Ok(Self { service, state })
    }

    /// A connection to the server that most likely has `key`.
    pub fn link_for(&self, key: &[u8], timeout: Duration) -> Result<Link> {
        let mut state = self.state();
        if let Some(service) = &self.service {
            let idle = state.idle.pop();
            drop(state);
            return idle.map_or_else(|| self.link_to_primary(service, timeout), Ok);
        }
        let known = state.slots.get(&Slot::for_key(key));
        let node = known.unwrap_or(&state.contacts[0]).clone();
        let knows_members = state.knows_members;
        drop(state);
        let mut link = self.link_to(&node, timeout)?;
        if !knows_members {
            self.learn_members(&mut link)?;
        }
        Ok(link)
    }

    pub fn link_to(&self, node: &Node, timeout: Duration) -> Result<Link> {
        let mut state = self.state();
        if let Some(index) = state.idle.iter().position(|link| link.node == *node) {
            return Ok(state.idle.swap_remove(index));
        }
        drop(state);
        node.link(timeout).inspect_err(|_| self.distrust(node))
    }

    /// Every server: a cluster's members, or else a primary and the replicas that follow it.
    pub fn members(&self, timeout: Duration) -> Result<Vec<Member>> {
        let mut link = self.link_for(b"", timeout)?;
        let members = self.learn_members(&mut link)?;
        if !members.is_empty() {
            return Ok(members);
        }
        replication_group(&mut link).map_err(|error| link.node.error(error))
    }

    pub fn put_back(&self, link: Link) {
        let mut state = self.state();
        if state.idle.len() < MAX_IDLE_LINKS {
            state.idle.push(link);
        }
    }

    pub fn slot_moved(&self, key: &[u8], to: Node) {
        let mut state = self.state();
        state.knows_members &= state.contacts.contains(&to);
        state.slots.insert(Slot::for_key(key), to);
    }

    /// Forgets what leads to `node`, so that the next call asks somebody else.
    pub fn distrust(&self, node: &Node) {
        let mut state = self.state();
        state.idle.retain(|link| link.node != *node);
        state.slots.retain(|_, owner| owner != node);
        state.contacts.sort_by_key(|contact| contact == node);
    }

    /// Notes a cluster's other members, which can tell of a failover when this one is dead.
    fn learn_members(&self, link: &mut Link) -> Result<Vec<Member>> {
        let members = match link.query::<String>(cmd("CLUSTER").arg("NODES")) {
            Ok(text) => link.node.members(&text),
            Err(error) => match link.node.error(error) {
                Error::Refused(error) if is_sentinel(link, &error) => {
                    let (node, cure) = (&link.node, "give it as one, with the name of the service");
                    return Err(Error::Invalid(format!("{node} is a Sentinel; {cure}")));
                }
                Error::Refused(_no_cluster) => Vec::new(),
                error => {
                    self.distrust(&link.node);
                    return Err(error);
                }
            },
        };
        let mut state = self.state();
        state.knows_members = true;
        for Member { node, .. } in &members {
            if !state.contacts.contains(node) {
                state.contacts.push(node.clone());
            }
        }
        Ok(members)
    }

    /// Asks a Sentinel for each new connection, because Sentinel tells of a failover by closing.
    fn link_to_primary(&self, service: &Service, timeout: Duration) -> Result<Link> {
        let sentinel = self.state().contacts[0].clone();
        service
            .link_by(&sentinel, timeout)
            .inspect_err(|_| self.distrust(&sentinel))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the router never panics")
    }
}

impl Service {
    fn link_by(&self, sentinel: &Node, timeout: Duration) -> Result<Link> {
        let unreachable = |cause: &str| Error::Unreachable {
            address: format!("the primary of {:?}", self.name),
            cause: format!("the Sentinel at {sentinel} {cause}"),
        };
        let mut question = cmd("SENTINEL");
        question.arg("GET-MASTER-ADDR-BY-NAME").arg(&self.name);
        let address: Option<(String, u16)> =
            (sentinel.link(timeout)?.query(&question)).map_err(|error| sentinel.error(error))?;
        let (host, port) = address.ok_or_else(|| unreachable("does not know that name"))?;
        let mut link = self.template.sibling(&host, port).link(timeout)?;
        let role = link.query::<Vec<Value>>(&cmd("ROLE"));
        match role.map_err(|error| link.node.error(error))?.first() {
            Some(Value::BulkString(role)) if role == b"master" => Ok(link),
            _ => Err(unreachable("names a replica")),
        }
    }
}

/// The server itself, and the replicas that follow it.
fn replication_group(link: &mut Link) -> RedisResult<Vec<Member>> {
    let role: Vec<Value> = link.query(&cmd("ROLE"))?;
    let member = |node, has_keys| Member { node, has_keys };
    let mut members = vec![member(link.node.clone(), true)];
    // Only a primary has a list in this place.
    for replica in role.get(2).and_then(Value::as_sequence).unwrap_or_default() {
        let (host, port, _offset): (String, u16, i64) = redis::from_redis_value_ref(replica)?;
        members.push(member(link.node.sibling(&host, port), false));
    }
    Ok(members)
}

/// Checks a suspicion: unlike a server outside a cluster, a Sentinel does not know CLUSTER at all.
fn is_sentinel(link: &mut Link, refusal: &RedisError) -> bool {
    (refusal.detail()).is_some_and(|text| text.starts_with("unknown command"))
        && link.query::<()>(cmd("SENTINEL").arg("MYID")).is_ok()
}
