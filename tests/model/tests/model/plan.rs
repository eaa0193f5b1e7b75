//! What a run is made of. Each run has only some kinds of fault, so that those meet often.

use holdfast_core::Millis;
use holdfast_core::group::Settings;
use rand::prelude::*;

pub const TIMEOUT: Millis = Millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    Stock,
    /// `lock.quorum-nodes` is the number of servers.
    Counted,
    /// The same, with `lock.grace-ms`.
    FixedSize,
    /// A shard of a Cluster, beside two servers of other shards.
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Kill,
    Stop,
    PowerLoss,
    LostDisk,
    BadDisk,
    Freeze,
    Partition,
    Failover,
    AnyRole,
    Reload,
    Clock,
    Members,
}

const KINDS: [Kind; 12] = {
    use Kind::*;
    [
        Kill, Stop, PowerLoss, LostDisk, BadDisk, Freeze, Partition, Failover, AnyRole, Reload,
        Clock, Members,
    ]
};

#[derive(Clone, Debug)]
pub struct Plan {
    pub setup: Setup,
    pub servers: usize,
    /// How many of them run at first.
    pub founders: usize,
    pub kinds: Vec<Kind>,
    pub faults: usize,
    /// With more than one, a group often refuses for good, and the rest of the run shows little.
    pub lost_disks: usize,
    pub leases: &'static [u64],
    /// The servers run with `appendfsync always`.
    pub syncs_aof: bool,
    pub piece_bytes: usize,
    /// How many chapters of the history a replica trades at a time.
    pub trade_calls: usize,
    /// The longest that a message, and a job, usually takes.
    pub network_ms: u64,
    pub disk_ms: u64,
}

impl Plan {
    /// A quick network and disk, and no faults.
    pub fn calm(setup: Setup, servers: usize) -> Self {
        Self {
            setup,
            servers,
            founders: servers,
            kinds: Vec::new(),
            faults: 0,
            lost_disks: 0,
            leases: &[4_000],
            syncs_aof: false,
            piece_bytes: 100,
            trade_calls: usize::MAX,
            network_ms: 1,
            disk_ms: 2,
        }
    }

    pub fn random(rng: &mut SmallRng) -> Self {
        use Setup::*;
        let setup = *[Stock, Stock, Counted, FixedSize, Cluster]
            .choose(rng)
            .unwrap();
        let sizes: &[usize] = match setup {
            Stock => &[1, 2, 2, 3, 3, 3, 4, 5],
            Counted | FixedSize => &[2, 3, 3, 3, 4, 5],
            Cluster => &[2, 2, 2, 3],
        };
        let servers = *sizes.choose(rng).unwrap();
        let leases: &[&[u64]] = match setup {
            FixedSize => &[&[300, 4_000], &[4_000]],
            _ => &[&[300, 4_000], &[4_000], &[300, 9_000], &[300, 70_000]],
        };
        let least = match setup {
            Counted | FixedSize => servers / 2 + 1,
            _ => 1,
        };
        Self {
            founders: rng.random_range(least..=2 * servers).min(servers),
            kinds: Vec::from_iter(KINDS.into_iter().filter(|_| rng.random_bool(0.45))),
            faults: rng.random_range(2..40),
            lost_disks: *[1, 1, 2, 40].choose(rng).unwrap(),
            leases: leases.choose(rng).unwrap(),
            syncs_aof: rng.random_bool(0.25),
            piece_bytes: *[30, 100, 1_000].choose(rng).unwrap(),
            network_ms: *[1, 1, 10, 60].choose(rng).unwrap(),
            disk_ms: *[2, 20, 200].choose(rng).unwrap(),
            trade_calls: *[0, 1, 2, usize::MAX].choose(rng).unwrap(),
            ..Self::calm(setup, servers)
        }
    }

    pub fn max_lease(&self) -> Millis {
        Millis(*self.leases.iter().max().unwrap())
    }

    pub fn settings(&self) -> Settings {
        let (nodes, grace) = match self.setup {
            Setup::FixedSize => (self.servers, self.max_lease().0 + TIMEOUT.0),
            Setup::Counted => (self.servers, 0),
            _ => (0, 0),
        };
        Settings::new(nodes, TIMEOUT, self.max_lease(), Millis(grace)).unwrap()
    }
}
