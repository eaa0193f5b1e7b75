//! One driver's process, connected to the deployment.

use std::sync::Mutex;

use holdfast_conformance::{Connect, Driver, Event, EventKind, Order};
use holdfast_testkit::{PATIENCE, SentinelGroup, Setup, wait_for};
use rand::seq::SliceRandom;

use super::setting::Setting;
use crate::history::{Micros, Setback, now};

/// How long the client resends a call.
const RETRY_MS: i64 = 1000;

pub struct Session {
    /// The last word of its command, without any folder, and a number. A log file is named after it.
    pub name: String,
    pub driver: Driver,
    /// Those that are recent enough to matter to a turn.
    resends: Mutex<Vec<Event>>,
}

impl Session {
    pub fn start(command: &str, setting: &Setting) -> Self {
        let mut words = command.trim_end_matches(['\'', '"']).rsplit([' ', '/']);
        let kind = words.next().unwrap_or_default();
        let (driver, name) = wait_for("a client has connected", || {
            let driver = Driver::start(command);
            let name = format!("{kind}-{}", driver.pid());
            let mut urls = setting.urls.clone();
            urls.shuffle(&mut rand::rng());
            let reply = driver.call(Order::Connect(Connect {
                urls,
                retry_ms: RETRY_MS,
                label: Some(name.clone()),
                cluster: (setting.setup == Setup::Cluster).then_some(true),
                service: (setting.setup == Setup::Sentinel)
                    .then(|| SentinelGroup::SERVICE.to_owned()),
                tls_dir: None,
            }));
            reply.error.is_none().then_some((driver, name))
        });
        Self {
            name,
            driver,
            resends: Mutex::default(),
        }
    }

    /// What the client has sent again for any of these keys. It may have been for another worker,
    /// which only makes the checker more lenient with refusals.
    pub fn resends(&self, keys: &[String], since: Micros) -> Vec<Setback> {
        let mut resends = self.resends.lock().expect("no worker panics in here");
        resends.extend(self.driver.take_events(|_| true));
        let long_ago = now() - PATIENCE.as_micros() as Micros;
        resends.retain(|event| event.kind == EventKind::Resend && event.at_us > long_ago);
        let concerns = |event: &&Event| event.keys.iter().any(|key| keys.contains(key));
        let recent = resends.iter().filter(|event| event.at_us >= since);
        let setback = |event: &Event| Setback {
            at: event.at_us,
            cause: event.cause.clone().unwrap_or("no reply".to_owned()),
            unexpected: false,
        };
        recent.filter(concerns).map(setback).collect()
    }
}
