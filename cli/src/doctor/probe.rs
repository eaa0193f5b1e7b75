//! An acquire with a lease that is no number. The server makes every check that comes before a
//! grant, and the module then refuses it and changes nothing.

use redis::cluster_routing::Slot;
use redis::{Connection, RedisResult, cmd};

pub enum Probe {
    ReachedTheModule,
    /// This user may not lock. Holds whether any other may, or `None` where that may not be asked.
    Forbidden(Option<bool>),
    /// The server's reply, or `None` if there was none in time.
    Refused(Option<String>),
}

impl Probe {
    /// After it, the connection may be waiting for a reply.
    pub fn send(connection: &mut Connection, own_slot: Option<Slot>) -> RedisResult<Self> {
        let is_served = |key: &String| own_slot.is_none_or(|slot| Slot::for_key(key) == slot);
        let key = (0u32..).map(|n| format!("lock:doctor-{n}")).find(is_served);
        let mut acquire = cmd("LOCK.ACQUIRE");
        let Err(error) = acquire.arg(key).arg("doctor").arg("none").exec(connection) else {
            return Ok(Self::ReachedTheModule);
        };
        Ok(match (error.code(), error.detail().unwrap_or_default()) {
            (Some("ERR"), text) if text.contains("lease-ms") => Self::ReachedTheModule,
            (Some("NOPERM"), _) => Self::Forbidden(anyone_may_lock(connection).ok()),
            (Some(code), text) => Self::Refused(Some(format!("{code} {text}"))),
            (None, _) if error.is_timeout() => Self::Refused(None),
            (None, _) => return Err(error),
        })
    }
}

fn anyone_may_lock(connection: &mut Connection) -> RedisResult<bool> {
    let users: Vec<String> = cmd("ACL").arg("LIST").query(connection)?;
    for user in &users {
        let words = Vec::from_iter(user.split(' '));
        let ["user", name, "on", ..] = words[..] else {
            continue;
        };
        // A pattern matches its own text, unless it has a class or an escape.
        let patterns = words.iter().filter_map(|it| it.split_once('~'));
        for (_, pattern) in patterns {
            let key = pattern.trim_end_matches(')');
            let mut dry_run = cmd("ACL");
            dry_run.arg(&["DRYRUN", name, "LOCK.ACQUIRE", key, "owner", "1"]);
            let reply: String = dry_run.query(connection)?;
            if reply == "OK" || (key.contains(['[', '\\']) && reply.ends_with("key")) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
