//! The group and its weak spots, for INFO and the log.

use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::time::Duration;

use holdfast_core::group::{Presence, Status};
use holdfast_core::{Engine, Millis, Monotonic};

use super::config;
use crate::binding::info::Fields;
use crate::binding::{Context, Flags, MainThread, log, server};
use crate::clock::monotonic_clock;
use crate::host::engine;
use crate::node::{self, dialer};
use crate::settings;

/// Far longer than joining takes.
const JOIN_WITHIN: Millis = Millis(5_000);
const DIAL_WITHIN: Duration = Duration::from_secs(1);

/// `None` if one has come or gone since they were counted.
static ONLINE_REPLICAS: MainThread<Cell<Option<usize>>> = MainThread::new(Cell::new(None));
/// Since when there have been more of those than followers.
static OUTNUMBERED_SINCE: MainThread<Cell<Option<Monotonic>>> = MainThread::new(Cell::new(None));
/// The last line about the members, and the last warning.
static LOGGED: MainThread<RefCell<[String; 2]>> =
    MainThread::new(RefCell::new([String::new(), String::new()]));

pub(super) fn note_replicas_changed(context: Context<'_>) {
    ONLINE_REPLICAS.get(context).set(None);
}

fn status() -> Status {
    node::with(|node| node.status(monotonic_clock())).unwrap_or_default()
}

pub(super) fn write(context: Context<'_>, fields: &Fields) {
    let status = status();
    let (warning, text) = warning(context, &status).unwrap_or(("none", String::new()));
    let or_none = |text: Option<String>| text.unwrap_or("none".into());
    fields.text("warning", warning);
    fields.text("warning_text", &text);
    fields.text("node_id", &status.node.to_string());
    fields.text("group_id", &or_none(status.group.map(|id| id.to_string())));
    fields.text(
        "witness",
        &or_none(status.witness.as_ref().map(|it| it.as_str().into())),
    );
    let present = status
        .members
        .iter()
        .filter(|it| it.presence == Presence::Present);
    let is_settled = status.is_settled && engine::read(context, Engine::is_open);
    for (name, value) in [
        ("epoch", status.epoch as usize),
        ("is_member", status.is_member.into()),
        ("following", status.is_following.into()),
        ("group_settled", is_settled.into()),
        ("members", status.members.len()),
        ("members_present", present.count()),
        ("failures_tolerated", status.failures_tolerated),
        ("quorum_nodes", settings::quorum_nodes()),
        ("max_lease_ms", settings::max_lease().0 as usize),
        ("grace_ms", settings::grace().0 as usize),
        ("quorum_timeout_ms", settings::timeout().0 as usize),
        ("cluster_node_timeout_ms", config::node_timeout_ms(context)),
        ("journal_bytes", status.journal_bytes),
        ("recoveries", status.recoveries as usize),
    ] {
        fields.number(name, value as u64);
    }
    if server::flags(context).contains(Flags::SLAVE) {
        return;
    }
    for (index, member) in status.members.iter().enumerate() {
        let state = match member.presence {
            Presence::Present => "present",
            Presence::Silent => "silent",
            Presence::Left => "left",
        };
        let (id, name, votes) = (member.id, member.name.as_str(), u8::from(member.votes));
        let text = format!("id={id},name={name},state={state},votes={votes}");
        fields.text(&format!("member{index}"), &text);
    }
}

pub(super) fn log_if_changed(context: Context<'_>) {
    let status = status();
    let [members, warned] = &mut *LOGGED.get(context).borrow_mut();
    if let Some(group) = status.group.filter(|_| status.is_leading) {
        let names = status
            .members
            .iter()
            .map(|it| format!("{} ({})", it.name.as_str(), it.id));
        let (names, epoch) = (Vec::from_iter(names).join(", "), status.epoch);
        let witness = status.witness.as_ref().map_or("none", |name| name.as_str());
        let line = format!(
            "Leading lock group {group}, epoch {epoch}: members {names}; witness {witness}"
        );
        if *members != line {
            log::notice(&line);
            *members = line;
        }
    }
    let text = warning(context, &status).map(|(name, text)| format!("({name}): {text}"));
    let text = text.unwrap_or_default();
    if *warned != text && !text.is_empty() {
        log::warning(&format!("Locks are at risk {text}"));
    }
    *warned = text;
}

fn warning(context: Context<'_>, status: &Status) -> Option<(&'static str, String)> {
    if settings::opts_out() {
        None
    } else if server::flags(context).contains(Flags::SLAVE) {
        cannot_follow(context, status).map(|text| ("cannot-follow", text))
    } else if let Some(text) = not_joined(context, status) {
        Some(("replica-not-joined", text))
    } else {
        let text = no_failure_tolerated(status).filter(|_| engine::read(context, Engine::is_open));
        text.map(|text| ("no-failure-tolerated", text))
    }
}

fn cannot_follow(context: Context<'_>, status: &Status) -> Option<String> {
    let closed = node::why_closed().filter(|shut| shut.name() == "journal");
    if let Some(shut) = status.journal_trouble.clone().or(closed) {
        return Some(shut.to_string());
    }
    let why = dialer::failure(DIAL_WITHIN)?;
    let [link] = context.info_texts(c"replication", [c"master_link_status"]);
    link.filter(|link| link == "up")?;
    let cure = match why.split(' ').next() {
        Some("its") => "load this version on the primary",
        _ if !config::is_readable(context) => {
            "leave CONFIG its name, so that the module can read masterauth and the TLS settings"
        }
        Some("NOPERM") => "give the replication user +lock.follow on the primary",
        Some("NOAUTH" | "WRONGPASS") => {
            "set masteruser and masterauth to what the primary now expects"
        }
        _ => "let a second connection through to the primary, with the same TLS settings",
    };
    let why = why.replace(char::is_control, " ");
    Some(format!(
        "this replica cannot join its primary's group: {why}; {cure}"
    ))
}

fn not_joined(context: Context<'_>, status: &Status) -> Option<String> {
    let online = ONLINE_REPLICAS.get(context);
    let count = online.get().unwrap_or_else(|| count_online(context));
    online.set(Some(count));
    let (since, now) = (OUTNUMBERED_SINCE.get(context), monotonic_clock());
    since.set((count > status.followers).then(|| since.get().unwrap_or(now)));
    (now >= since.get()? + JOIN_WITHIN).then(|| {
        format!(
            "of {count} attached replicas only {} follow the journal, and the others would grant \
             nothing if promoted; give the replication user +lock.follow, load this version on them, \
             or see their own lock_warning_text",
            status.followers
        )
    })
}

fn count_online(context: Context<'_>) -> usize {
    let attached = context.info_number(c"replication", c"connected_slaves");
    let is_online = |index: &i64| {
        let field = CString::new(format!("slave{index}")).expect("it has no zero");
        let [line] = context.info_texts(c"replication", [&field]);
        line.is_some_and(|line| line.contains(",state=online,"))
    };
    (0..attached).filter(is_online).count()
}

fn no_failure_tolerated(status: &Status) -> Option<String> {
    if !status.is_leading || status.members.len() < 2 || status.failures_tolerated > 0 {
        return None;
    }
    let absent = status
        .members
        .iter()
        .find(|it| it.presence != Presence::Present);
    Some(match absent {
        Some(member) => format!(
            "{} is missing, so one more failure would stop grants; bring it back, attach a new \
             replica, or send LOCK.FORGET {}",
            member.name.as_str(),
            member.id
        ),
        None => "grants would stop if a replica died; attach one more replica".into(),
    })
}
