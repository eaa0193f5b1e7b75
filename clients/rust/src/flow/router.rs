//! Finds the server that has a key, and a connection to it.
//!
//! The `redis` crate's own clients do not fit a lock. Its Sentinel client has no timeouts. Its
//! cluster client resends unseen, and cannot keep WAIT or a binding on the connection of a grant.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use redis::{IntoConnectionInfo, RedisError, RedisResult, Value, cmd};

use super::link::Link;
use super::pool::Pool;
use crate::error::{Error, Result};
use crate::io::driver::Driver;
use crate::node::{Member, Node};
use crate::rules::routes::Routes;

pub struct Router {
    driver: Arc<dyn Driver>,
    /// The URLs that the caller gave.
    seeds: Vec<Node>,
    service: Option<Service>,
    routes: Mutex<Routes<Node>>,
    pool: Pool,
}

/// What Sentinels watch.
pub struct Service {
    name: String,
    /// Has the credentials, database and TLS settings of the primary, but not its address.
    template: Node,
}

impl Router {
    pub fn new(
        driver: Arc<dyn Driver>,
        seeds: Vec<Node>,
        service: Option<Service>,
    ) -> Result<Self> {
        let database = |node: &Node| node.info().redis_settings().db();
        let Some(first) = seeds.first() else {
            return Err(Error::Invalid("at least one URL is needed".to_owned()));
        };
        if seeds.iter().any(|seed| database(seed) != database(first)) {
            return Err(Error::Invalid(
                "the URLs name different databases".to_owned(),
            ));
        }
        Ok(Self {
            driver,
            routes: Mutex::new(Routes::new(seeds.clone())),
            seeds,
            service,
            pool: Pool::default(),
        })
    }

    /// A connection to the server that most likely has `key`.
    pub async fn link_for(&self, key: &[u8], timeout: Duration) -> Result<Link> {
        if let Some(service) = &self.service {
            let idle = self
                .routes()
                .primary()
                .and_then(|node| self.pool.take(node));
            return match idle {
                Some(link) => Ok(link),
                None => self.link_to_primary(service, timeout).await,
            };
        }
        let node = self.routes().node_for(key).clone();
        let mut link = self.link_to(&node, timeout).await?;
        if !self.routes().knows_members() {
            self.learn_members(&mut link, timeout).await?;
        }
        Ok(link)
    }

    pub async fn link_to(&self, node: &Node, timeout: Duration) -> Result<Link> {
        if let Some(link) = self.pool.take(node) {
            return Ok(link);
        }
        let link = Link::open(&*self.driver, node, timeout).await;
        link.inspect_err(|_| self.distrust(node))
    }

    /// Whether the Sentinels, if there are any, now name another primary than `node`.
    pub async fn is_replaced(&self, node: &Node, timeout: Duration) -> bool {
        let Some(service) = &self.service else {
            return false;
        };
        let named = self.ask_sentinels(service, timeout).await;
        named.is_ok_and(|(primary, _)| primary != *node)
    }

    /// Every server: a cluster's members, or else a primary and the replicas that follow it.
    pub async fn members(&self, timeout: Duration) -> Result<Vec<Member>> {
        let mut link = self.link_for(b"", timeout).await?;
        if self.service.is_none() {
            let members = self.learn_members(&mut link, timeout).await?;
            if !members.is_empty() {
                return Ok(members);
            }
        }
        let group = replication_group(&mut link, timeout).await;
        group.map_err(|error| link.node.error(error))
    }

    pub fn put_back(&self, link: Link) {
        self.pool.put_back(link);
    }

    pub fn slot_moved(&self, key: &[u8], to: Node) {
        self.routes().slot_moved(key, to);
    }

    /// Behind one address, the idle connections may all lead to the same wrong server.
    pub fn distrust(&self, node: &Node) {
        self.pool.close_all(node);
        self.routes().distrust(node);
    }

    async fn learn_members(&self, link: &mut Link, timeout: Duration) -> Result<Vec<Member>> {
        let members = self.cluster_nodes(link, timeout).await?;
        for seed in &self.seeds {
            if *seed != link.node && !self.belongs(seed, &members, timeout).await {
                return Err(Error::Invalid(format!(
                    "{} and {seed} are not nodes of one cluster, so each could grant the lock; \
                     give one URL, or Sentinels",
                    link.node
                )));
            }
        }
        (self.routes()).add_members(members.iter().map(|member| member.node.clone()));
        Ok(members)
    }

    /// Whether `seed` may be one of the `members`. It can have another name there, and can be down.
    async fn belongs(&self, seed: &Node, members: &[Member], timeout: Duration) -> bool {
        if members.is_empty() || members.iter().any(|member| member.node == *seed) {
            return !members.is_empty();
        }
        let timeout = timeout / self.seeds.len() as u32;
        let Ok(mut link) = self.link_to(seed, timeout).await else {
            return true;
        };
        match self.cluster_nodes(&mut link, timeout).await {
            Ok(theirs) => (theirs.iter()).any(|a| members.iter().any(|b| a.id == b.id)),
            Err(error) => error.may_pass(),
        }
    }

    /// Empty for a server outside a cluster.
    async fn cluster_nodes(&self, link: &mut Link, timeout: Duration) -> Result<Vec<Member>> {
        let reply = link.query::<String>(cmd("CLUSTER").arg("NODES").take(), timeout);
        match reply.await.map_err(|error| link.node.error(error)) {
            Ok(text) => self.unless_blank(&link.node, link.node.members(&text)),
            Err(Error::Refused(error)) if is_sentinel(link, &error, timeout).await => {
                let (node, cure) = (&link.node, "give it as one, with the name of the service");
                Err(Error::Invalid(format!("{node} is a Sentinel; {cure}")))
            }
            Err(Error::Refused(_no_cluster)) => Ok(Vec::new()),
            Err(error) => {
                self.distrust(&link.node);
                Err(error)
            }
        }
    }

    /// A new cluster node knows of no slot until it has met the others. It can grant nothing, so
    /// it is passed over like a seed that is down.
    fn unless_blank(&self, node: &Node, members: Vec<Member>) -> Result<Vec<Member>> {
        if self.seeds.len() == 1 || members.iter().any(|member| member.has_keys) {
            return Ok(members);
        }
        self.distrust(node);
        Err(Error::Unreachable {
            address: node.to_string(),
            cause: "it knows of no slot".to_owned(),
        })
    }

    /// Asks a Sentinel for each new connection, because Sentinel tells of a failover by closing.
    async fn link_to_primary(&self, service: &Service, timeout: Duration) -> Result<Link> {
        let (primary, sentinel) = self.ask_sentinels(service, timeout).await?;
        let link = async {
            let mut link = self.link_to(&primary, timeout).await?;
            let role = link.query::<Vec<Value>>(cmd("ROLE"), timeout).await;
            match role.map_err(|error| primary.error(error))?.first() {
                Some(Value::BulkString(role)) if role == b"master" => Ok(link),
                _ => Err(service.unreachable(&sentinel, "names a replica")),
            }
        };
        let link = link.await;
        match link {
            Ok(_) => self.routes().set_primary(primary),
            Err(_) => [primary, sentinel]
                .iter()
                .for_each(|node| self.distrust(node)),
        }
        link
    }

    /// The primary, and who named it. Each Sentinel gets only its share of the time.
    async fn ask_sentinels(&self, service: &Service, timeout: Duration) -> Result<(Node, Node)> {
        let sentinels = self.routes().contacts().to_vec();
        let share = timeout / sentinels.len() as u32;
        let mut failure = None;
        for sentinel in sentinels {
            match self.ask_sentinel(service, &sentinel, share).await {
                Ok(primary) => return Ok((primary, sentinel)),
                Err(error) => failure = Some(error),
            }
            self.distrust(&sentinel);
        }
        Err(failure.expect("there is a Sentinel"))
    }

    async fn ask_sentinel(
        &self,
        service: &Service,
        sentinel: &Node,
        timeout: Duration,
    ) -> Result<Node> {
        let mut link = self.link_to(sentinel, timeout).await?;
        let question = cmd("SENTINEL")
            .arg("GET-MASTER-ADDR-BY-NAME")
            .arg(&service.name)
            .take();
        let address = link.query::<Option<(String, u16)>>(question, timeout).await;
        self.put_back(link);
        let (host, port) = (address.map_err(|error| sentinel.error(error))?)
            .ok_or_else(|| service.unreachable(sentinel, "does not know that name"))?;
        Ok(service.template.sibling(&host, port))
    }

    fn routes(&self) -> MutexGuard<'_, Routes<Node>> {
        self.routes.lock().expect("the router never panics")
    }
}

impl Service {
    pub fn new(name: &str, primary: impl IntoConnectionInfo) -> Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            template: Node::new(primary)?,
        })
    }

    fn unreachable(&self, sentinel: &Node, cause: &str) -> Error {
        Error::Unreachable {
            address: format!("the primary of {:?}", self.name),
            cause: format!("the Sentinel at {sentinel} {cause}"),
        }
    }
}

/// The server itself, and the replicas that follow it.
async fn replication_group(link: &mut Link, timeout: Duration) -> RedisResult<Vec<Member>> {
    let role: Vec<Value> = link.query(cmd("ROLE"), timeout).await?;
    let member = |node, has_keys| Member {
        id: String::new(),
        node,
        has_keys,
    };
    let mut members = vec![member(link.node.clone(), true)];
    // Only a primary has a list in this place.
    for replica in role.get(2).and_then(Value::as_sequence).unwrap_or_default() {
        let (host, port, _offset): (String, u16, i64) = redis::from_redis_value_ref(replica)?;
        members.push(member(link.node.sibling(&host, port), false));
    }
    Ok(members)
}

/// Checks a suspicion: unlike a server outside a cluster, a Sentinel does not know CLUSTER at all.
async fn is_sentinel(link: &mut Link, refusal: &RedisError, timeout: Duration) -> bool {
    let question = cmd("SENTINEL").arg("MYID").take();
    (refusal.detail()).is_some_and(|text| text.starts_with("unknown command"))
        && link.query::<()>(question, timeout).await.is_ok()
}
