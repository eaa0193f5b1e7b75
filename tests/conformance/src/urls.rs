//! The table of URLs that every client which reads them, and the `holdfast` command, is held to.
//! docs/using.md#urls has the rules.

use holdfast_testkit::{Cluster, Connection, Port, SentinelGroup, Server};

use Meaning::{Locks, Refused};
use Place::{Guarded, Open, OtherShard};

/// Every part of every password has this in it, and no error may.
pub const SECRET: &str = "hush";

/// The passwords of the guarded server's users `default` and `app`, and of the third Sentinel.
const DEFAULT_PASSWORD: &str = "hush1@hush2+hush3";
const APP_PASSWORD: &str = "hush4/hush5#hush6%z";
const SENTINEL_PASSWORD: &str = "hush7+hush8";

/// Which rows of the table to try.
#[derive(Clone, Copy)]
pub enum Urls {
    Servers,
    UnixSockets,
    Sentinels,
}

#[derive(Clone, Copy)]
enum Place {
    /// `{open}`, which has no password.
    Open,
    /// `{guarded}`, which is also `{socket}`, and the primary of the Sentinels.
    Guarded,
    /// The node of a cluster that `{node}` redirects to.
    OtherShard,
}

#[derive(Clone, Copy)]
enum Meaning {
    /// In this database.
    Locks(Place, u8),
    /// With an error that has these words, in any letter case.
    Refused(&'static str),
}

/// `{pw}` and `{app}` are the two users' passwords, percent-encoded.
#[rustfmt::skip]
const SERVERS: &[(&str, Meaning)] = &[
    ("redis://{open}", Locks(Open, 0)),
    (" \tredis://{open}/2 \r\n", Locks(Open, 2)),
    ("REDIS://{open}/2/", Locks(Open, 2)),
    ("valkey://{open}/", Locks(Open, 0)),
    ("redis://:{open-port}/2", Locks(Open, 2)),
    ("redis://:@{open}", Locks(Open, 0)),
    ("redis://{open}?db=2", Locks(Open, 2)),
    ("redis://{open}/?database=2", Locks(Open, 2)),
    ("redis://{open}/2?DB=02&protocol=3", Locks(Open, 2)),
    ("redis://{open}?protocol=resp2&timeout=10s&clientName=a&socket_timeout=5&health_check_interval=30", Locks(Open, 0)),
    ("redis://:{pw}@{guarded}/2", Locks(Guarded, 2)),
    ("redis://{pw}@{guarded}", Locks(Guarded, 0)),
    ("redis://default:hush1@hush2+hush3@{guarded}", Locks(Guarded, 0)),
    ("redis://app:{app}@{guarded}?protocol=3", Locks(Guarded, 0)),
    ("redis://app:hush4%2fhush5%23hush6%z@{guarded}", Locks(Guarded, 0)),
    ("redis://{guarded}?username=app&password={app}", Locks(Guarded, 0)),
    ("redis://{node}", Locks(OtherShard, 0)),

    ("", Refused("redis://")),
    ("{open}", Refused("redis://")),
    ("http://:hush@{open}", Refused("redis://")),
    ("redis://:hush", Refused("port")),
    ("redis://127.0.0.1:70000", Refused("port")),
    ("redis://{open},{guarded}", Refused("host")),
    ("redis://{open}/1?db=2", Refused("two databases")),
    ("redis://{open}/two", Refused("database")),
    ("redis://{open}?db=-1", Refused("database")),
    ("redis://{open}/99", Refused("DB index")),
    ("redis://{open}?hush=2", Refused("parameter")),
    ("redis://{open}?protocol=4", Refused("protocol")),
    ("redis://{open}#hush", Refused("percent-encode")),
    ("redis://app:hush4/hush5#hush6%z@{guarded}", Refused("percent-encode")),
    ("redis://hush:1234/hush@{guarded}", Refused("percent-encode")),
    ("redis://hush:1234?hush@{guarded}", Refused("percent-encode")),
    ("redis://:hush@hush/hush@{guarded}", Refused("percent-encode")),
    ("redis://:hush%ff@{guarded}", Refused("UTF-8")),
    ("redis://:hush@{guarded}?password={pw}", Refused("two passwords")),
    ("redis://:[hush]@{guarded}", Refused("password")),
    ("redis://app:{pw}@{guarded}", Refused("password")),
    ("redis://{guarded}/2", Refused("password")),
    ("redis://{sentinel0}", Refused("is a Sentinel")),
    ("redis://{sentinel0}/2", Refused("is a Sentinel")),
    ("redis://:{pw}@{sentinel0}", Refused("is a Sentinel")),
];

#[rustfmt::skip]
const UNIX_SOCKETS: &[(&str, Meaning)] = &[
    ("unix://:{pw}@{socket} ", Locks(Guarded, 0)),
    ("unix://app:{app}@{socket}?db=2", Locks(Guarded, 2)),
    ("redis+unix://{socket}?user=app&pass={app}&db=2", Locks(Guarded, 2)),
    ("redis+socket://:{pw}@{socket}?virtual_host=2", Locks(Guarded, 2)),
    ("redis-socket://{pw}@{socket}?database=2&protocol=3", Locks(Guarded, 2)),

    ("unix://", Refused("path")),
    ("unix://:hush/hush@{socket}", Refused("percent-encode")),
    ("unix://:hush@/hush@{socket}", Refused("percent-encode")),
    ("unix://:hush@{socket}", Refused("password")),
];

/// Sentinel 0 has no password, 1 has the primary's, and 2 has its own. Nothing listens at `{closed}`.
#[rustfmt::skip]
const SENTINELS: &[(&str, Meaning)] = &[
    ("redis-sentinel://:{pw}@{sentinel0}#locks", Locks(Guarded, 0)),
    ("redis-sentinel://{pw}@{closed},{sentinel0}/2?sentinelMasterId=locks ", Locks(Guarded, 2)),
    ("redis-sentinel://app:{app}@{sentinel0}/2?timeout=5s#locks", Locks(Guarded, 2)),
    ("redis-sentinel://:{pw}@{sentinel1}/2#locks", Locks(Guarded, 2)),
    ("redis-sentinel://app:{app}@{sentinel2}?sentinel_password=hush7+hush8#locks", Locks(Guarded, 0)),
    ("sentinel://:{pw}@{closed}/2;sentinel://:{pw}@{sentinel0}/2#locks", Locks(Guarded, 2)),
    ("sentinel://:{pw}@{closed}/2; sentinel://:{pw}@{sentinel1}/2?master_name=locks", Locks(Guarded, 2)),

    ("sentinel://:{pw}@{sentinel0}", Refused("#NAME")),
    ("redis-sentinel://{sentinel0},#locks", Refused("host")),
    ("redis-sentinel://{sentinel0}?sentinelMasterId=locks&sentinel_password=hush#hush", Refused("two names")),
    ("redis-sentinel://{sentinel0}?sentinel_password=hush#hush#locks", Refused("percent-encode")),
    ("sentinel://:{pw}@{sentinel0}/1;sentinel://:{pw}@{sentinel1}/2#locks", Refused("two databases")),
    ("sentinel://:hush@{sentinel0};sentinel://:{pw}@{sentinel1}#locks", Refused("two passwords")),
    ("redis-sentinel://:{pw}@{sentinel2}#locks", Refused("password")),
    ("redis-sentinel://:hush@{sentinel0}#locks", Refused("password")),
];

/// The servers that the rows name.
struct Servers {
    open: Server,
    group: SentinelGroup,
    cluster: Cluster,
    closed: Port,
    /// Opened before there was a password.
    guarded: Connection,
}

impl Servers {
    fn start() -> Self {
        let node = Server::builder().config("unixsocket redis.sock");
        let group = SentinelGroup::start_with(&node, 0);
        let mut guarded = group.nodes[0].connect();
        let passwords = [None, Some(DEFAULT_PASSWORD), Some(SENTINEL_PASSWORD)];
        for (sentinel, password) in group.sentinels.iter().zip(passwords) {
            let (mut c, service) = (sentinel.connect(), SentinelGroup::SERVICE);
            c.ok(format!(
                "SENTINEL SET {service} auth-pass {DEFAULT_PASSWORD}"
            ));
            c.ok(format!(
                "SENTINEL SET {service} down-after-milliseconds 600000"
            ));
            if let Some(password) = password {
                c.ok(format!("ACL SETUSER default >{password}"));
            }
        }
        guarded.ok(format!("ACL SETUSER app on ~* +@all >{APP_PASSWORD}"));
        guarded.ok(format!("ACL SETUSER default >{DEFAULT_PASSWORD}"));
        Self {
            open: Server::start(),
            group,
            cluster: Cluster::start_with(&Server::builder(), 2, 0),
            closed: Port::reserve(),
            guarded,
        }
    }

    fn fill_in(&self, url: &str) -> String {
        let (guarded, sentinels) = (&self.group.nodes[0], &self.group.sentinels);
        let socket = guarded.dir().join("redis.sock");
        [
            ("{open}", self.open.address()),
            ("{open-port}", self.open.port().to_string()),
            ("{guarded}", guarded.address()),
            ("{socket}", socket.display().to_string()),
            ("{node}", self.cluster.nodes[0].address()),
            ("{closed}", format!("127.0.0.1:{}", self.closed.number())),
            ("{sentinel0}", sentinels[0].address()),
            ("{sentinel1}", sentinels[1].address()),
            ("{sentinel2}", sentinels[2].address()),
            ("{pw}", "hush1%40hush2+hush3".to_owned()),
            ("{app}", "hush4%2Fhush5%23hush6%25z".to_owned()),
        ]
        .iter()
        .fold(url.to_owned(), |url, (name, text)| url.replace(name, text))
    }

    fn has(&mut self, place: Place, database: u8, key: &str) -> bool {
        let c = match place {
            Open => &mut self.open.connect(),
            Guarded => &mut self.guarded,
            OtherShard => &mut self.cluster.connect(1),
        };
        c.ok(format!("SELECT {database}"));
        c.call(["EXISTS", key]) == 1
    }
}

impl Urls {
    /// `lock` takes the key through the URL and leaves it taken, or gives the text of a refusal.
    #[track_caller]
    pub fn check(self, mut lock: impl FnMut(&str, &str) -> Result<(), String>) {
        let rows = match self {
            Self::Servers => SERVERS,
            Self::UnixSockets => UNIX_SOCKETS,
            Self::Sentinels => SENTINELS,
        };
        let (mut servers, mut wrong) = (Servers::start(), Vec::new());
        for (row, &(url, meaning)) in rows.iter().enumerate() {
            // The cluster's second node serves this tag.
            let key = format!("{{a}}{row}");
            let outcome = lock(&servers.fill_in(url), &key);
            let is_right = match (meaning, &outcome) {
                (Locks(place, database), Ok(())) => servers.has(place, database, &key),
                (Refused(words), Err(text)) => {
                    text.to_lowercase().contains(&words.to_lowercase()) && !text.contains(SECRET)
                }
                _ => false,
            };
            if !is_right {
                wrong.push(format!("{url:?} gave {outcome:?}"));
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }
}
