//! What `doctor` asks each node. It changes nothing.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::{Duration, Instant};

use holdfast_client::{Node, Result};
use redis::{Connection, InfoDict, RedisResult, cmd};

use super::cluster::ClusterView;
use super::logins::Logins;
use super::probe::Probe;

const CLOCK_SAMPLES: usize = 5;

/// A lock command waits for a primary that is founding or recovering its group, so doctor does too.
const SETTLING: Duration = Duration::from_secs(1);
const SETTLING_POLL: Duration = Duration::from_millis(50);

/// What all the nodes' clocks are measured against, so that this machine's own does not count.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

pub struct Facts {
    pub address: String,
    /// False for a replica, and for a cluster's primary that has no slots.
    pub has_keys: bool,
    info: InfoDict,
    /// `None` unless it is needed and allowed. The on-call user and many hosted servers lack CONFIG.
    config: Option<HashMap<String, String>>,
    pub clock: Clock,
    /// `None` outside a cluster, and where the node will not say.
    pub cluster: Option<ClusterView>,
    /// Empty where the node will not say.
    pub logins: Logins,
    /// Only of a primary, unless it has already said that it refuses writes.
    pub probe: Option<Probe>,
}

#[derive(Clone, Copy)]
pub struct Clock {
    offset_us: i128,
    error_us: u128,
}

impl Facts {
    pub fn gather(node: &Node, has_keys: bool, timeout: Duration) -> Result<Self> {
        Self::ask(node, has_keys, &mut node.connect(timeout)?).map_err(|error| node.error(error))
    }

    fn ask(node: &Node, has_keys: bool, connection: &mut Connection) -> RedisResult<Self> {
        // First, because the questions below take an error for a lack of permission.
        let info = settled_info(connection)?;
        let mut clock = Clock::read(connection)?;
        for _ in 1..CLOCK_SAMPLES {
            clock = std::cmp::min_by_key(clock, Clock::read(connection)?, |clock| clock.error_us);
        }
        let mut facts = Self {
            address: node.to_string(),
            has_keys,
            info,
            config: None,
            clock,
            cluster: None,
            logins: Logins::ask(connection).unwrap_or_default(),
            probe: None,
        };
        if facts.needs_config() {
            let names = ["lock.*", "min-replicas-to-write", "cluster-node-timeout"];
            facts.config = match cmd("CONFIG").arg("GET").arg(&names).query(connection) {
                Err(error) if error.code().is_some() => None,
                config => Some(config?),
            };
        }
        if facts.is_in_cluster() {
            facts.cluster = ClusterView::ask(connection).ok();
        }
        let own_slot = facts.cluster.as_ref().and_then(ClusterView::own_slot);
        let is_served = own_slot.is_some() || !facts.is_in_cluster();
        if has_keys && is_served && facts.reason() != "writes-refused" {
            facts.probe = Some(Probe::send(connection, own_slot)?);
        }
        Ok(facts)
    }

    /// INFO usually says enough, and a refusal would show in the server's ACL LOG.
    fn needs_config(&self) -> bool {
        self.info("lock_max_lease_ms").is_none()
            || self.info("min_slaves_good_slaves").is_some()
            || self.may_evict()
    }

    pub fn info(&self, field: &str) -> Option<String> {
        self.info.get(field)
    }

    /// `None` for a field that is empty, or that the server does not have.
    pub fn text(&self, field: &str) -> Option<String> {
        self.info(field).filter(|text| !text.is_empty())
    }

    pub fn info_number(&self, field: &str) -> Option<u64> {
        self.info.get(field)
    }

    /// 0 for a field that the server does not have.
    pub fn count(&self, field: &str) -> u64 {
        self.info_number(field).unwrap_or(0)
    }

    /// Why the module says that it cannot grant, or `none`.
    pub fn reason(&self) -> String {
        self.info("lock_cannot_grant_reason").unwrap_or_default()
    }

    pub fn is_loading(&self) -> bool {
        self.count("loading") == 1
    }

    pub fn is_in_cluster(&self) -> bool {
        self.count("cluster_enabled") == 1
    }

    pub fn may_evict(&self) -> bool {
        self.count("maxmemory") > 0
            && self.info("maxmemory_policy").as_deref() != Some("noeviction")
    }

    pub fn refuses_for_eviction(&self) -> bool {
        self.reason() == "eviction"
            || self.may_evict() && self.setting("lock.allow-eviction") == Some("no")
    }

    pub fn is_replica(&self) -> bool {
        self.info("role").as_deref() == Some("slave")
    }

    /// False for the module of 0.2.0 or earlier.
    pub fn has_journal(&self) -> bool {
        self.info("lock_node_id").is_some()
    }

    pub fn quorum_nodes(&self) -> u64 {
        self.count("lock_quorum_nodes")
    }

    fn setting(&self, name: &str) -> Option<&str> {
        self.config.as_ref()?.get(name).map(String::as_str)
    }

    /// `INFO lock` repeats some settings, for a user who may not run CONFIG GET.
    pub fn setting_number(&self, name: &str) -> Option<u64> {
        let field = match name {
            "cluster-node-timeout" => "lock_cluster_node_timeout_ms".to_owned(),
            name => name.replace(['.', '-'], "_"),
        };
        (self.info_number(&field)).or_else(|| self.setting(name)?.parse().ok())
    }
}

fn settled_info(connection: &mut Connection) -> RedisResult<InfoDict> {
    let began = Instant::now();
    loop {
        let info: InfoDict = cmd("INFO").arg("everything").query(connection)?;
        let reason = info.get::<String>("lock_cannot_grant_reason");
        let is_settling = matches!(reason.as_deref(), Some("founding" | "recovering"));
        if !is_settling || began.elapsed() > SETTLING {
            return Ok(info);
        }
        sleep(SETTLING_POLL);
    }
}

impl Clock {
    fn read(connection: &mut Connection) -> RedisResult<Self> {
        let before = ORIGIN.elapsed();
        let (seconds, micros): (u64, u64) = cmd("TIME").query(connection)?;
        let half_trip = (ORIGIN.elapsed() - before) / 2;
        let time = Duration::from_secs(seconds) + Duration::from_micros(micros);
        Ok(Self {
            offset_us: time.as_micros() as i128 - (before + half_trip).as_micros() as i128,
            error_us: half_trip.as_micros(),
        })
    }

    /// The part of the difference between two clocks that the network's delay cannot explain.
    pub fn skew_ms(self, other: Self) -> u64 {
        let difference = self.offset_us.abs_diff(other.offset_us);
        (difference.saturating_sub(self.error_us + other.error_us) / 1000) as u64
    }
}
