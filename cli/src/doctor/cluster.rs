//! One node's view of its cluster.

use redis::cluster_routing::Slot;
use redis::{Connection, InfoDict, RedisResult, cmd};

use super::verdict::{Verdict, fail, pass, warn};

const SLOTS: u64 = 16_384;

pub struct ClusterView {
    info: InfoDict,
    /// As CLUSTER NODES writes them: `5`, `7-9`, or in brackets for one that is moving.
    own_slots: Vec<String>,
}

impl ClusterView {
    pub fn ask(connection: &mut Connection) -> RedisResult<Self> {
        let nodes: String = cmd("CLUSTER").arg("NODES").query(connection)?;
        let own = nodes.lines().find(|line| line.contains(" myself,"));
        let own_slots = own.unwrap_or_default().split(' ').skip(8);
        Ok(Self {
            info: cmd("CLUSTER").arg("INFO").query(connection)?,
            own_slots: own_slots.map(str::to_owned).collect(),
        })
    }

    pub fn is_up(&self) -> bool {
        self.info.get::<String>("cluster_state").as_deref() == Some("ok")
    }

    /// One that the node serves, and that is not moving.
    pub fn own_slot(&self) -> Option<Slot> {
        let range = |text: &String| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        let mut slots = self.own_slots.iter().filter_map(range).flatten();
        slots
            .find(|slot| !self.moving().any(|it| it == *slot))
            .and_then(Slot::new)
    }

    fn moving(&self) -> impl Iterator<Item = u16> {
        let slot = |text: &String| text.strip_prefix('[')?.split('-').next()?.parse().ok();
        self.own_slots.iter().filter_map(slot)
    }

    pub fn verdict(&self) -> Verdict {
        let number = |name| self.info.get::<u64>(name).unwrap_or(0);
        let unassigned = SLOTS.saturating_sub(number("cluster_slots_assigned"));
        let failed = number("cluster_slots_fail") + number("cluster_slots_pfail");
        if unassigned > 0 {
            let problem = format!("no node serves {unassigned} of the slots");
            fail(problem, "assign them with redis-cli --cluster fix")
        } else if failed > 0 {
            let problem = format!("the primary of {failed} slots is out of reach");
            fail(
                problem,
                "start it, or run CLUSTER FAILOVER FORCE on its replica",
            )
        } else if !self.is_up() {
            fail(
                "the cluster is down",
                "let this node reach most of the primaries, and wait",
            )
        } else if let Some(slot) = self.moving().next() {
            let problem = format!("slot {slot} is moving, so a wait in it can get TRYAGAIN");
            warn(
                problem,
                "let the move end, or finish it with redis-cli --cluster fix",
            )
        } else {
            pass("every slot is served")
        }
    }
}
