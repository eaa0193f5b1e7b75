//! Finds the primary that has a key.
//!
//! The `redis` crate's own clients do not fit a lock. Its Sentinel client has no timeouts. Its
//! cluster client resends unseen, and cannot give a wait or an ephemeral grant a connection of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use redis::cluster_routing::Slot;
use redis::cmd;

use super::cluster::Cluster;
use super::deployment::{Deployment, Service};
use super::node::Node;
use super::pool::Pool;
use crate::error::{Error, Result};
use crate::io::driver::Driver;

/// A crowd of failing calls shares one search.
const SEARCH_INTERVAL: Duration = Duration::from_millis(50);
const CONTACTS_IN_A_SEARCH: usize = 3;

pub struct Router {
    pub deployment: Deployment,
    pub pool: Pool,
    routes: Mutex<Routes>,
    /// When the last search ended, and how. It is locked during a search.
    last_search: async_lock::Mutex<Option<(Instant, Result<Node>)>>,
}

#[derive(Default)]
struct Routes {
    /// The servers or Sentinels to ask. Each goes to the back when it has been asked, or has failed.
    contacts: Vec<Node>,
    slots: HashMap<Slot, Node>,
    /// For keys that are in none of the `slots`. It is `None` until a search has succeeded.
    primary: Option<Node>,
    is_lone: bool,
}

impl Router {
    pub fn new(driver: Arc<dyn Driver>, deployment: Deployment) -> Result<Self> {
        let database = |node: &Node| node.info().redis_settings().db();
        let contacts = deployment.nodes.clone();
        let first =
            (contacts.first()).ok_or_else(|| Error::invalid("at least one URL is needed"))?;
        if contacts.iter().any(|it| database(it) != database(first)) {
            return Err(Error::invalid("the URLs name different databases"));
        }
        Ok(Self {
            deployment,
            pool: Pool::new(driver),
            routes: Mutex::new(Routes {
                contacts,
                ..Routes::default()
            }),
            last_search: async_lock::Mutex::new(None),
        })
    }

    /// Where the key was when a server last said, if any has.
    pub fn known_primary(&self, key: &[u8]) -> Option<Node> {
        let routes = self.routes();
        let slot = (!routes.slots.is_empty()).then(|| Slot::for_key(key));
        let owner = slot.and_then(|slot| routes.slots.get(&slot));
        owner.or(routes.primary.as_ref()).cloned()
    }

    /// Asks where the key is. If nobody answers, what was known before may still be right.
    pub async fn find_primary(&self, key: &[u8], timeout: Duration) -> Result<Node> {
        let asked_at = Instant::now();
        let mut last = self.last_search.lock().await;
        let outcome = match &*last {
            Some((ended_at, outcome)) if asked_at < *ended_at + SEARCH_INTERVAL => outcome.clone(),
            _ => {
                let is_first = self.routes().primary.is_none();
                let outcome = self.search(is_first, timeout).await;
                *last = Some((Instant::now(), outcome.clone()));
                outcome
            }
        };
        self.known_primary(key).map_or(outcome, Ok)
    }

    pub fn slot_moved(&self, key: &[u8], to: &Node) {
        self.routes().slots.insert(Slot::for_key(key), to.clone());
    }

    /// Behind one address, the idle connections may all lead to the same wrong server.
    pub fn distrust(&self, node: &Node) {
        self.pool.close_all(node);
        self.ask_last(node);
    }

    /// Gives the Sentinels' primary, or else the server that answered. With `cross_check`, it does not
    /// take one contact's word. After a failure it must, since that may be the only one that knows better.
    pub(super) async fn search(&self, cross_check: bool, timeout: Duration) -> Result<Node> {
        let contacts = {
            let mut routes = self.routes();
            if routes.is_lone {
                // A user who may not ask a cluster for its slots has learnt them from redirections.
                routes.slots.clear();
                return Ok(routes.contacts[0].clone());
            }
            Vec::from_iter(routes.contacts.iter().take(CONTACTS_IN_A_SEARCH).cloned())
        };
        // So that a silent one does not use up all of the time.
        let timeout = timeout / contacts.len().min(2) as u32;
        let needs_two = cross_check && self.deployment.service.is_some();
        let mut answers: Vec<Result<Node>> = Vec::new();
        for contact in contacts {
            self.ask_last(&contact);
            let answer = match &self.deployment.service {
                Some(service) => self.ask_sentinel(service, &contact, timeout).await,
                None => self.learn_slots(contact, cross_check, timeout).await,
            };
            let is_final = match &answer {
                Ok(node) => !needs_two || answers.iter().flatten().any(|it| it == node),
                Err(error) => matches!(error, Error::Invalid(_)),
            };
            if is_final {
                answers.clear();
            }
            answers.push(answer);
            if is_final {
                break;
            }
        }
        // A wrong password says more than a server that is down.
        answers.sort_by_key(|it| it.as_ref().err().map(Error::may_pass));
        let primary = answers.remove(0)?;
        self.routes().primary = Some(primary.clone());
        Ok(primary)
    }

    async fn ask_sentinel(
        &self,
        service: &Service,
        sentinel: &Node,
        timeout: Duration,
    ) -> Result<Node> {
        let question = cmd("SENTINEL")
            .arg(("GET-MASTER-ADDR-BY-NAME", &service.name))
            .take();
        let address: Option<(String, u16)> = self.pool.ask(sentinel, question, timeout).await?;
        let (host, port) = address.ok_or_else(|| Error::Unreachable {
            address: format!("the primary of {:?}", service.name),
            cause: format!("the Sentinel at {sentinel} does not know that name"),
        })?;
        Ok(service.primary.sibling(&host, port))
    }

    async fn learn_slots(
        &self,
        contact: Node,
        cross_check: bool,
        timeout: Duration,
    ) -> Result<Node> {
        let (seeds, pool) = (&self.deployment.nodes, &self.pool);
        let cluster = Cluster::of(&contact, pool, timeout).await?;
        if seeds.len() > 1 && cluster.as_ref().is_some_and(Cluster::is_new) {
            let (address, cause) = (contact.to_string(), "it knows of no slot".to_owned());
            return Err(Error::Unreachable { address, cause });
        }
        for seed in seeds.iter().filter(|&seed| cross_check && *seed != contact) {
            if let Some(cluster) = &cluster
                && cluster.may_have(seed, pool, timeout).await
            {
                continue;
            }
            return Err(Error::Invalid(format!(
                "{contact} and {seed} are not nodes of one cluster, so each could grant the lock; \
                 give one URL, or Sentinels"
            )));
        }
        let mut routes = self.routes();
        let Some(Cluster { slots, members }) = cluster else {
            routes.is_lone = true;
            return Ok(contact);
        };
        let primaries = slots.iter().map(|(_, node)| node);
        let nodes = Vec::from_iter(members.iter().map(|it| &it.node).chain(primaries));
        routes
            .contacts
            .retain(|it| seeds.contains(it) || nodes.contains(&it));
        for node in nodes {
            if !routes.contacts.contains(node) {
                routes.contacts.insert(0, node.clone());
            }
        }
        routes.slots.clear();
        for (range, node) in slots {
            routes
                .slots
                .extend(range.filter_map(Slot::new).map(|slot| (slot, node.clone())));
        }
        Ok(contact)
    }

    fn ask_last(&self, node: &Node) {
        self.routes().contacts.sort_by_key(|it| it == node);
    }

    fn routes(&self) -> MutexGuard<'_, Routes> {
        self.routes.lock().expect("the router never panics")
    }
}
