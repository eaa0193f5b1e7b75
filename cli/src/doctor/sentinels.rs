//! What each Sentinel believes, and whether they agree.

use std::collections::HashMap;
use std::time::Duration;

use holdfast_client::{Node, Result, Service};
use redis::{RedisResult, cmd};

use super::verdict::{Checked, Verdict, fail, pass, warn};

/// Those that were given, and those that they know.
pub struct Sentinels(Vec<(Node, Result<Belief>)>);

struct Belief {
    id: String,
    /// `None` if it does not know the service.
    primary: Option<Node>,
    sees_primary_down: bool,
    /// Dead ones too, since a Sentinel never forgets a replica.
    replicas: Vec<Node>,
    can_promote: bool,
    /// With their ids.
    peers: Vec<(String, Node)>,
    /// Why the Sentinels could not agree on a failover.
    no_quorum: Option<String>,
}

type Entry = HashMap<String, String>;

impl Sentinels {
    pub fn ask(seeds: &[Node], service: &Service, timeout: Duration) -> Self {
        let ask = |sentinel: &Node| {
            let belief = sentinel.connect(timeout).and_then(|mut connection| {
                let belief =
                    Belief::ask(&mut connection, sentinel, &service.name, &service.primary);
                belief.map_err(|error| sentinel.error(error))
            });
            (sentinel.clone(), belief)
        };
        let mut all = Self(seeds.iter().map(ask).collect());
        let peers = Vec::from_iter(all.beliefs().flat_map(|(_, it)| it.peers.clone()));
        for (id, peer) in peers {
            let is_known = all.0.iter().any(|(node, _)| *node == peer)
                || all.beliefs().any(|(_, it)| it.id == id);
            if !is_known {
                all.0.push(ask(&peer));
            }
        }
        all
    }

    fn beliefs(&self) -> impl Iterator<Item = (&Node, &Belief)> {
        (self.0.iter()).filter_map(|(node, belief)| Some((node, belief.as_ref().ok()?)))
    }

    /// The primary that the first of them names, if any does.
    pub fn primaries(&self) -> Vec<Node> {
        Vec::from_iter(self.beliefs().find_map(|(_, it)| it.primary.clone()))
    }

    /// Each node that each of them knows.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        (self.beliefs()).flat_map(|(_, it)| it.primary.iter().chain(&it.replicas))
    }

    pub fn verdicts(&self) -> impl Iterator<Item = (&Node, Checked)> {
        self.0.iter().map(|(node, belief)| {
            let verdict = match belief {
                Ok(belief) => self.verdict(belief),
                Err(error) => warn(
                    error,
                    "start it, or run SENTINEL RESET on the others if it is gone",
                ),
            };
            (node, ("sentinel", verdict))
        })
    }

    fn verdict(&self, belief: &Belief) -> Verdict {
        let Some(primary) = &belief.primary else {
            return fail(
                "it does not know the service",
                "check --service, or run SENTINEL MONITOR on it",
            );
        };
        let mut named =
            (self.beliefs()).filter_map(|(node, it)| Some((node, it.primary.as_ref()?)));
        if let Some((other, theirs)) = named.find(|(_, theirs)| *theirs != primary) {
            let problem = format!("it names {primary} as the primary, and {other} names {theirs}");
            fail(
                problem,
                "if that lasts, run SENTINEL REMOVE and MONITOR on the one that is wrong",
            )
        } else if belief.sees_primary_down {
            let cure = "wait for the failover, or mend its auth-pass or its way to the primary";
            warn(format!("it takes {primary} for down"), cure)
        } else if let Some(why) = &belief.no_quorum {
            let problem = format!("no failover is possible: {why}");
            warn(problem, "start or reconnect the other Sentinels")
        } else if !belief.can_promote {
            let cure = "start one whose replica-priority is not 0, and wait 10 s";
            warn("it knows no replica to promote", cure)
        } else {
            pass(format!("it names {primary}, and can fail it over"))
        }
    }
}

impl Belief {
    fn ask(
        connection: &mut redis::Connection,
        sentinel: &Node,
        service: &str,
        template: &Node,
    ) -> RedisResult<Self> {
        let about = |what| cmd("SENTINEL").arg(what).arg(service).take();
        let at = |like: &Node, entry: &Entry| {
            Some(like.sibling(entry.get("ip")?, entry.get("port")?.parse().ok()?))
        };
        let address: Option<(String, u16)> = about("GET-MASTER-ADDR-BY-NAME").query(connection)?;
        let mut belief = Self {
            id: cmd("SENTINEL").arg("MYID").query(connection)?,
            primary: address.map(|(host, port)| template.sibling(&host, port)),
            sees_primary_down: false,
            replicas: Vec::new(),
            can_promote: false,
            peers: Vec::new(),
            no_quorum: None,
        };
        if belief.primary.is_some() {
            let primary: Entry = about("MASTER").query(connection)?;
            let replicas: Vec<Entry> = about("REPLICAS").query(connection)?;
            let peers: Vec<Entry> = about("SENTINELS").query(connection)?;
            let peer = |it: &Entry| Some((it.get("runid")?.clone(), at(sentinel, it)?));
            belief.sees_primary_down = has_flag(&primary, "s_down");
            belief.can_promote = replicas.iter().any(may_be_promoted);
            belief.replicas = replicas.iter().filter_map(|it| at(template, it)).collect();
            belief.peers = peers.iter().filter_map(peer).collect();
            let refusal = about("CKQUORUM").exec(connection).err();
            let refusal = refusal.filter(|error| error.code() == Some("NOQUORUM"));
            belief.no_quorum = refusal.and_then(|error| error.detail().map(str::to_owned));
        }
        Ok(belief)
    }
}

fn has_flag(entry: &Entry, flag: &str) -> bool {
    (entry.get("flags")).is_some_and(|flags| flags.split(',').any(|it| it == flag))
}

fn may_be_promoted(replica: &Entry) -> bool {
    let is_barred = replica.get("slave-priority").is_some_and(|it| it == "0");
    !(is_barred || has_flag(replica, "s_down") || has_flag(replica, "disconnected"))
}
