//! Turns for the checks' own tests.

use crate::fault::Fault;
use crate::history::{Answer, Grant, Micros, Span, Storm, Struck, Turn};

/// A request that was refused between `start` and `start + 1`.
pub fn refused(limit: usize, start: Micros) -> Turn {
    Turn {
        key: "k".to_owned(),
        owner: format!("owner-{start}"),
        limit,
        weight: 1,
        setbacks: Vec::new(),
        asked: Span::new(start, start + 1),
        queued: false,
        doubtful: false,
        answer: Answer::Busy,
        finished: start + 1,
    }
}

/// A grant that was asked for at `start` and released at `end`, each call taking 1 µs.
pub fn held(limit: usize, token: i64, start: Micros, end: Micros) -> Turn {
    let grant = Grant {
        token,
        made: Span::new(start, start + 1),
        believed: Span::new(start + 1, end),
        kept_until: end + 1000,
        found_held: Vec::new(),
        found_gone: None,
        released: Some(Span::new(end, end + 1)),
        write: None,
        kept_by_renewing: None,
        lost_by_watchdog: false,
    };
    Turn {
        answer: Answer::Granted(grant),
        finished: end + 1,
        ..refused(limit, start)
    }
}

pub fn changed(mut turn: Turn, change: impl FnOnce(&mut Grant)) -> Turn {
    if let Answer::Granted(grant) = &mut turn.answer {
        change(grant);
    }
    turn
}

/// A storm whose faults have these starts and ends.
pub fn storm(faults: &[(Micros, Micros)]) -> Storm {
    let struck = |&(start, end)| Struck {
        fault: Fault::Failover,
        nodes: vec![0],
        span: Span::new(start, end),
    };
    Storm {
        span: Span::new(faults[0].0, faults[faults.len() - 1].1),
        faults: faults.iter().map(struck).collect(),
        failed_over: false,
        may_lose_locks: false,
        repairs: Vec::new(),
    }
}
