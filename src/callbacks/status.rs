//! Whether the server can grant, for INFO and the log.

use std::cell::Cell;

use holdfast_core::Millis;
use redis_module::RedisValue;

use crate::binding::info::Fields;
use crate::binding::{Context, Flags, MainThread, OwnedStr, Refusal, log, server};
use crate::host::{PROBE, engine};

const NO_REASON: &str = "none";
const WRITES_REFUSED: &str = "writes-refused";

/// The reason that the log last gave.
static LOGGED: MainThread<Cell<&str>> = MainThread::new(Cell::new(NO_REASON));

/// Why the server would refuse a new grant of any key.
struct Obstacle {
    reason: &'static str,
    text: String,
    ends_in: Option<Millis>,
}

pub(super) fn write(context: Context<'_>, fields: &Fields) {
    let obstacle = look_and_log(context, true);
    let reason = obstacle.as_ref().map_or(NO_REASON, |it| it.reason);
    let text = obstacle.as_ref().map_or("", |it| &it.text);
    let ends_in = obstacle
        .as_ref()
        .and_then(|it| it.ends_in)
        .unwrap_or_default();
    fields.number("can_grant", (reason == NO_REASON).into());
    fields.text("cannot_grant_reason", reason);
    fields.number("cannot_grant_ms", ends_in.0);
    fields.text("cannot_grant_text", text);
}

/// A probe counts as a command, so an idle server makes none until INFO has found writes refused.
pub(super) fn log_if_changed(context: Context<'_>) {
    look_and_log(context, LOGGED.get(context).get() == WRITES_REFUSED);
}

fn look_and_log(context: Context<'_>, may_probe: bool) -> Option<Obstacle> {
    let obstacle = servers_obstacle(context, may_probe).or_else(|| engines_obstacle(context));
    let reason = obstacle.as_ref().map_or(NO_REASON, |it| it.reason);
    if LOGGED.get(context).replace(reason) != reason {
        log::notice(&match &obstacle {
            Some(Obstacle { text, .. }) => format!("No lock can be granted ({reason}): {text}"),
            None => "Locks can be granted".into(),
        });
    }
    obstacle
}

fn servers_obstacle(context: Context<'_>, may_probe: bool) -> Option<Obstacle> {
    let flags = server::flags(context);
    let (reason, text) = if server::is_loading(context) {
        ("loading", "the server is loading its data")
    } else if flags.contains(Flags::SLAVE) {
        ("replica", "the server is a replica")
    } else if !server::may_replicate(context) {
        (WRITES_REFUSED, "writes are paused")
    } else if flags.contains(Flags::OOM) && !flags.contains(Flags::EVICTED) {
        (WRITES_REFUSED, "the server is over its maxmemory")
    } else if may_probe && is_probe_refused(context) {
        let text = "the server has a disk error or too few good replicas, or its cluster is down";
        (WRITES_REFUSED, text)
    } else {
        return None;
    };
    Some(Obstacle {
        reason,
        text: text.into(),
        ends_in: None,
    })
}

fn is_probe_refused(context: Context<'_>) -> bool {
    let key = OwnedStr::new(b"");
    let probe = PROBE.call(context.detached(), &[key.as_str()]);
    match probe {
        Ok(()) => false,
        // If no node has the key's slot, the server says this before it looks at the cluster's state.
        Err(Refusal::OtherNode) => is_cluster_down(context),
        Err(Refusal::Other) => true,
    }
}

fn is_cluster_down(context: Context<'_>) -> bool {
    let info = context.detached().call("CLUSTER", &[b"INFO"]);
    matches!(info, Some(RedisValue::SimpleString(text)) if text.contains("cluster_state:fail"))
}

fn engines_obstacle(context: Context<'_>) -> Option<Obstacle> {
    let why = engine::turn(context, |turn| turn.can_grant().err())?;
    Some(Obstacle {
        reason: why.name(),
        text: why.to_string(),
        ends_in: why.ends_in(),
    })
}
