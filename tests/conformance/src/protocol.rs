//! The lines that pass to and from a driver.

use std::path::PathBuf;

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// Microseconds on the monotonic clock, which all the processes share.
pub type Micros = i64;

pub fn now() -> Micros {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec * 1_000_000 + time.tv_nsec / 1000
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Order<'a> {
    Connect(Connect),
    Acquire(Acquire),
    Cancel {
        order: u64,
    },
    Reenter {
        grant: &'a str,
        #[serde(rename = "as")]
        hold: &'a str,
        shared: bool,
    },
    Renew {
        grant: &'a str,
        lease_ms: i64,
    },
    Downgrade {
        grant: &'a str,
    },
    Release {
        grant: &'a str,
    },
    Status {
        grant: &'a str,
    },
    AwaitLoss {
        grant: &'a str,
    },
    Export {
        grant: &'a str,
    },
    Resume {
        grant: &'a str,
        text: &'a str,
    },
    Holders {
        key: &'a str,
    },
    NextLeader {
        key: &'a str,
    },
}

/// Fields that are `None` are left out of the order.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Connect {
    pub urls: Vec<String>,
    pub retry_ms: i64,
    pub label: Option<String>,
    pub cluster: Option<bool>,
    pub service: Option<String>,
    pub tls_dir: Option<PathBuf>,
}

/// Fields that are `None` are left out of the order.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Acquire {
    pub grant: String,
    pub keys: Vec<String>,
    pub wait_ms: i64,
    pub lease_ms: Option<i64>,
    pub shared: Option<bool>,
    pub limit: Option<usize>,
    pub weight: Option<usize>,
    pub linger_ms: Option<i64>,
    pub min_hold_ms: Option<i64>,
    pub max_hold_ms: Option<i64>,
    pub watchdog: Option<bool>,
    pub cancellable: Option<bool>,
}

impl From<Acquire> for Order<'_> {
    fn from(acquire: Acquire) -> Self {
        Self::Acquire(acquire)
    }
}

/// The fields of every kind of reply. Those that a reply lacks are empty.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub id: u64,
    pub at_us: Micros,
    pub error: Option<Failure>,
    pub message: String,
    pub owner: Option<String>,
    pub tokens: Vec<i64>,
    pub token: i64,
    pub until_us: Micros,
    pub lost: bool,
    pub text: String,
    pub holders: Vec<Holder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Failure {
    Busy,
    Cancelled,
    Lost,
    Unavailable,
    Refused,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Holder {
    pub owner: String,
    pub token: i64,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    #[serde(rename = "event")]
    pub kind: EventKind,
    pub keys: Vec<String>,
    pub owner: Option<String>,
    pub at_us: Micros,
    pub cause: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Wait,
    Hold,
    Loss,
    Resend,
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.error, None, "{}", self.message);
        self
    }

    /// Returns the message.
    #[track_caller]
    pub fn fails(self, expected: Failure) -> String {
        assert_eq!(self.error, Some(expected), "{self:?}");
        self.message
    }
}
