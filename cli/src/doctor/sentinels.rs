//! What each Sentinel believes, whether they agree, and whether they could fail over.

use std::collections::HashMap;
use std::time::Duration;

use holdfast_client::{Error, Node, Result, Service};
use redis::{RedisResult, cmd};

use super::facts::Facts;
use super::failover::Patience;
use super::verdict::{Checked, Verdict, fail, pass, warn};

/// A Sentinel pings each second, and promotes no replica that has been silent for longer than this.
const LONGEST_SILENCE_MS: u64 = 5000;

const MEND_NODE_LINK: &str = "mend its auth-user, auth-pass, TLS or network";
const MEND_PEER_LINK: &str = "mend its sentinel-user, sentinel-pass, TLS or network";

/// Those that were given, and those that they know.
pub struct Sentinels(Vec<(Node, Result<Belief>)>);

struct Belief {
    id: String,
    /// `None` if it does not know the service.
    primary: Option<Watched>,
    /// Dead ones too, since a Sentinel never forgets a replica.
    replicas: Vec<Watched>,
    peers: Vec<Watched>,
    /// Why the Sentinels could not agree on a failover.
    no_quorum: Option<String>,
}

/// A node or another Sentinel, as one Sentinel describes it.
struct Watched {
    node: Node,
    fields: HashMap<String, String>,
}

impl Sentinels {
    pub fn ask(seeds: &[Node], service: &Service, timeout: Duration) -> Self {
        let ask = |sentinel: &Node| {
            let belief = sentinel.connect(timeout).and_then(|mut connection| {
                Belief::ask(&mut connection, sentinel, service).map_err(|it| sentinel.error(it))
            });
            (sentinel.clone(), belief)
        };
        let mut all = Self(seeds.iter().map(ask).collect());
        let peers = all.beliefs().flat_map(|(_, it)| &it.peers);
        for (id, peer) in Vec::from_iter(peers.map(|it| (it.id().to_owned(), it.node.clone()))) {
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

    /// Each Sentinel that knows the service, with the primary that it names.
    fn named_primaries(&self) -> impl Iterator<Item = (&Node, &Node)> {
        (self.beliefs()).filter_map(|(node, it)| Some((node, &it.primary.as_ref()?.node)))
    }

    /// The primary that the first of them names, if any does.
    pub fn primaries(&self) -> Vec<Node> {
        Vec::from_iter(self.named_primaries().take(1).map(|(_, it)| it.clone()))
    }

    /// Each node that each of them knows.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let known = (self.beliefs()).flat_map(|(_, it)| it.primary.iter().chain(&it.replicas));
        known.map(|it| &it.node)
    }

    /// `deployment` has the nodes that answered doctor.
    pub fn verdicts(&self, deployment: &[&Facts]) -> Vec<(&Node, Checked)> {
        let mut checked = Vec::new();
        for (node, belief) in &self.0 {
            let verdict = match belief {
                Ok(belief) => self.verdict(belief, deployment),
                Err(error) => unanswered(error),
            };
            checked.push((node, ("sentinel", verdict)));
            let patience = belief.as_ref().ok().and_then(Belief::patience);
            checked.extend(patience.map(|it| (node, it.check(deployment))));
        }
        checked
    }

    fn verdict(&self, belief: &Belief, deployment: &[&Facts]) -> Verdict {
        let Some(Watched { node: primary, .. }) = &belief.primary else {
            return fail(
                "it does not know the service",
                "check --service, or run SENTINEL MONITOR on it",
            );
        };
        let mut nodes = belief.primary.iter().chain(&belief.replicas);
        let answered = |node: &Node| deployment.iter().any(|it| it.address == node.to_string());
        if let Some((other, theirs)) = self.named_primaries().find(|(_, it)| *it != primary) {
            let problem = format!("it names {primary} as the primary, and {other} names {theirs}");
            fail(
                problem,
                "if that lasts, run SENTINEL REMOVE and MONITOR on the one that is wrong",
            )
        } else if let Some(it) = nodes.find(|it| it.is_silent() && answered(&it.node)) {
            let problem = format!("it cannot reach or log in to the node {}", it.node);
            fail(problem, MEND_NODE_LINK)
        } else if belief.primary.as_ref().is_some_and(Watched::is_silent) {
            fail(
                format!("it takes {primary} for down"),
                "wait for the failover, or start that node",
            )
        } else if let Some(verdict) = self.missed_peer(belief) {
            verdict
        } else if let Some(why) = &belief.no_quorum {
            let problem = format!("no failover is possible: {why}");
            fail(problem, "start or reconnect the other Sentinels")
        } else if !belief.replicas.iter().any(Watched::may_be_promoted) {
            let cure = "start one whose replica-priority is not 0, and wait 10 s";
            fail("it knows no replica to promote", cure)
        } else {
            pass(format!("it names {primary}, and can fail it over"))
        }
    }

    /// Another Sentinel of the service that answers doctor, but not this one.
    fn missed_peer(&self, belief: &Belief) -> Option<Verdict> {
        let is_other = |it: &Belief| it.id != belief.id && it.primary.is_some();
        let mut others = self.beliefs().filter(|(_, it)| is_other(it));
        others.find_map(|(node, other)| {
            let Some(peer) = belief.peers.iter().find(|it| it.id() == other.id) else {
                let cure = "wait 2 s, or let both use the channel __sentinel__:hello on the nodes";
                return Some(fail(format!("it does not know the Sentinel {node}"), cure));
            };
            let problem = format!("it cannot reach or log in to the Sentinel {node}");
            peer.is_silent().then(|| fail(problem, MEND_PEER_LINK))
        })
    }
}

/// The other Sentinels say whether they can do without it.
fn unanswered(error: &Error) -> Verdict {
    let cure = match error {
        Error::Authentication(_) | Error::Refused(_) => {
            "use a user like oncall in deploy/sentinel/users.conf"
        }
        _ => "start it, or run SENTINEL RESET on the others if it is gone",
    };
    warn(error, cure)
}

impl Belief {
    fn ask(
        connection: &mut redis::Connection,
        sentinel: &Node,
        service: &Service,
    ) -> RedisResult<Self> {
        let about = |what| cmd("SENTINEL").arg(what).arg(&service.name).take();
        let address: Option<(String, u16)> = about("GET-MASTER-ADDR-BY-NAME").query(connection)?;
        let mut belief = Self {
            id: cmd("SENTINEL").arg("MYID").query(connection)?,
            primary: None,
            replicas: Vec::new(),
            peers: Vec::new(),
            no_quorum: None,
        };
        if let Some((host, port)) = address {
            belief.primary = Some(Watched {
                node: service.primary.sibling(&host, port),
                fields: about("MASTER").query(connection)?,
            });
            belief.replicas = Watched::all(about("REPLICAS").query(connection)?, &service.primary);
            belief.peers = Watched::all(about("SENTINELS").query(connection)?, sentinel);
            let refusal = about("CKQUORUM").exec(connection).err();
            let refusal = refusal.filter(|error| error.code() == Some("NOQUORUM"));
            belief.no_quorum = refusal.and_then(|error| error.detail().map(str::to_owned));
        }
        Ok(belief)
    }

    fn patience(&self) -> Option<Patience> {
        let setting = self.primary.as_ref()?.number("down-after-milliseconds");
        setting.map(Patience::Sentinel)
    }
}

impl Watched {
    /// Each is reached with the login and the TLS settings of `like`.
    fn all(entries: Vec<HashMap<String, String>>, like: &Node) -> Vec<Self> {
        let read = |fields: HashMap<String, String>| {
            let node = like.sibling(fields.get("ip")?, fields.get("port")?.parse().ok()?);
            Some(Self { node, fields })
        };
        entries.into_iter().filter_map(read).collect()
    }

    /// Empty until the node's next INFO. After a failover, the new primary's can be 10 s away.
    fn id(&self) -> &str {
        self.fields.get("runid").map_or("", String::as_str)
    }

    fn number(&self, field: &str) -> Option<u64> {
        self.fields.get(field)?.parse().ok()
    }

    fn has_flag(&self, flag: &str) -> bool {
        (self.fields.get("flags")).is_some_and(|flags| flags.split(',').any(|it| it == flag))
    }

    /// A refused login counts as silence. The flag alone comes only after down-after-milliseconds.
    fn is_silent(&self) -> bool {
        self.has_flag("s_down") || self.number("last-ok-ping-reply") > Some(LONGEST_SILENCE_MS)
    }

    fn may_be_promoted(&self) -> bool {
        let is_barred = self.number("slave-priority") == Some(0);
        !(is_barred || self.id().is_empty() || self.is_silent() || self.has_flag("disconnected"))
    }
}
