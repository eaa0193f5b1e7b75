//! The module's compound replies, with names for their parts.

use crate::Reply;

/// What LOCK.ACQUIRE replies when it succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub token: i64,
    pub holds: i64,
    pub ttl_ms: i64,
    pub waited_ms: i64,
}

/// What LOCK.INFO replies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockInfo {
    pub mode: String,
    pub holder_count: i64,
    pub waiter_count: i64,
    pub holders: Vec<Holder>,
    pub waiters: Vec<Waiter>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub owner: String,
    pub token: i64,
    pub holds: i64,
    pub limit: i64,
    pub ttl_ms: i64,
    pub expires_at_ms: i64,
    pub age_ms: i64,
    pub ephemeral: bool,
    pub client_id: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiter {
    pub owner: String,
    pub limit: i64,
    pub waited_ms: i64,
    pub client_id: Option<i64>,
}

impl LockInfo {
    /// The holders' owners, oldest first.
    pub fn owners(&self) -> Vec<&str> {
        self.holders
            .iter()
            .map(|holder| holder.owner.as_str())
            .collect()
    }

    /// The waiters' owners, head first.
    pub fn queue(&self) -> Vec<&str> {
        self.waiters
            .iter()
            .map(|waiter| waiter.owner.as_str())
            .collect()
    }
}

impl Reply {
    /// Of a reply to `LOCK.HISTORY`: each grant's owner and ending, as in `A released`.
    #[track_caller]
    pub fn endings(&self) -> Vec<String> {
        let words = |grant: &Self| ["owner", "ending"].map(|it| grant.field(it).text());
        let grants = self.field("grants").items().iter();
        grants.map(|grant| words(grant).join(" ")).collect()
    }

    /// The reply of a LOCK.ACQUIRE that succeeded.
    #[track_caller]
    pub fn grant(&self) -> Grant {
        if let Self::Array(items) = self
            && let [
                Self::Int(token),
                Self::Int(holds),
                Self::Int(ttl_ms),
                Self::Int(waited_ms),
            ] = items[..]
        {
            return Grant {
                token,
                holds,
                ttl_ms,
                waited_ms,
            };
        }
        panic!("expected a grant, got {self:?}");
    }

    /// The reply of a LOCK.MACQUIRE that succeeded.
    #[track_caller]
    pub fn grants(&self) -> Vec<Grant> {
        self.items().iter().map(Self::grant).collect()
    }

    /// The reply of LOCK.INFO.
    #[track_caller]
    pub fn lock_info(&self) -> LockInfo {
        LockInfo {
            mode: self.field("mode").text(),
            holder_count: self.field("holder-count").int(),
            waiter_count: self.field("waiter-count").int(),
            holders: self.field("holders").items().iter().map(holder).collect(),
            waiters: self.field("waiters").items().iter().map(waiter).collect(),
        }
    }
}

fn holder(map: &Reply) -> Holder {
    Holder {
        owner: map.field("owner").text(),
        token: map.field("token").int(),
        holds: map.field("holds").int(),
        limit: map.field("limit").int(),
        ttl_ms: map.field("ttl-ms").int(),
        expires_at_ms: map.field("expires-at-ms").int(),
        age_ms: map.field("age-ms").int(),
        ephemeral: map.field("ephemeral").int() == 1,
        client_id: client_id(map),
    }
}

fn waiter(map: &Reply) -> Waiter {
    Waiter {
        owner: map.field("owner").text(),
        limit: map.field("limit").int(),
        waited_ms: map.field("waited-ms").int(),
        client_id: client_id(map),
    }
}

fn client_id(map: &Reply) -> Option<i64> {
    let id = map.field("client-id");
    (!id.is_nil()).then(|| id.int())
}
