//! What happens in a step, drawn from the seed: commands, duplicates, delays and faults.

use std::mem;

use holdfast_core::{ClientId, Error, Millis, Notice, UnixMs};
use rand::prelude::*;

use crate::support::fake::{MAX_LEASE, Name};
use crate::world::{KEEP_PLACE, KEYS, World};

/// The longest that an unannounced change may go unnoticed: the interval, and the rest between rechecks.
const RECHECK: Millis = Millis(101);

/// One is longer than the others, so that it cannot reuse a sole holder's bytes.
const OWNERS: [&str; 5] = [
    "A",
    "B",
    "C",
    "D",
    "an-owner-whose-name-is-longer-than-a-uuid",
];

impl World {
    pub fn step(&mut self) {
        match self.rng.random_range(0..100) {
            0..58 if !self.host.paused => self.new_command(),
            58..64 if !self.host.paused => self.duplicate(),
            64..72 => self.deliver(),
            72..78 => self.disconnect(),
            78..81 if !self.host.paused => self.generic_command(),
            81..83 => self.disturb_server(),
            83..86 if self.model.has_members => self.disturb_links(),
            _ if self.host.paused && self.rng.random_bool(0.2) => self.unpause(),
            _ => {
                let most = self.pick(&[1_000, 20_000, 20_000, 150_000, 1_000_000]);
                let micros = self.rng.random_range(0..most);
                self.pass(micros);
            }
        }
        // The event loop may run several commands before it gets to its timers.
        if self.rng.random_bool(0.7) {
            self.tick();
        }
        self.check();
    }

    /// With the faults over, every wait must end, and nothing may be left behind.
    pub fn drain(&mut self) {
        self.unpause();
        self.heal_links();
        self.group.ack_chance = 1.0;
        for _ in 0..10_000 {
            self.tick();
            while !self.woken.is_empty() {
                self.deliver();
            }
            self.check();
            let Some(due) = self.engine.next_alarm() else {
                break;
            };
            self.pass(due.micros_since(self.host.monotonic));
        }
        assert!(
            self.model.places.is_empty() && self.model.observers.is_empty(),
            "never answered: {:?}",
            self.model.places
        );
        while !self.idle.is_empty() {
            self.disconnect();
        }
        self.pass(10_000_000);
        self.tick();
        assert!(self.engine.is_idle(), "the engine leaks");
        assert!(self.host.held.is_empty() && !self.model.gate_is_shut);
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn pass(&mut self, micros: u64) {
        self.host.pass(micros);
        self.age_model();
        if self.rng.random_bool(0.3) {
            let key = self.pick(&KEYS);
            self.host.expire_if_due(key);
            self.turn(|_| ());
        }
    }

    pub fn idle_client(&mut self) -> ClientId {
        if self.idle.len() < 3 {
            self.last_client += 1;
            self.idle.push(ClientId(self.last_client));
        }
        *self.idle.choose(&mut self.rng).unwrap()
    }

    fn new_command(&mut self) {
        let key = self.pick(&KEYS);
        // Half of the commands come from a holder, or few would get past NOTHELD.
        let held = self
            .model
            .holders(key)
            .choose(&mut self.rng)
            .filter(|_| self.rng.random());
        let held = held.map(|held| (String::from_utf8(held.owner.clone()).unwrap(), held.token.0));
        let (owner, token) = held.unwrap_or_else(|| (self.pick(&OWNERS).into(), 1));
        let (key, token_option) = (key as char, format!(" TOKEN {token}"));
        let token_option = self.pick(&["", "", "", &token_option]);
        let lease = self.pick(&[1, 40, 300, 3_000, MAX_LEASE.0]);
        let lease = match self.rng.random_range(0..20) {
            0 => format!("{}", lease + MAX_LEASE.0),
            1 => format!("{} CLAMP", lease + MAX_LEASE.0),
            2 => format!("{lease} CLAMP"),
            _ => format!("{lease}"),
        };
        let wait = self.pick(&[
            "",
            " WAIT 30",
            " WAIT 400",
            " WAIT 9000",
            " WAIT 1 KEEP 1000",
            " WAIT 30 KEEP 200",
            " WAIT 400 DETECT",
            " WAIT 9000 DETECT",
        ]);
        let ephemeral = self.pick(&["", "", "", " EPHEMERAL 0", " EPHEMERAL 60"]);
        let line = match self.rng.random_range(0..22) {
            0..8 => {
                let mode = self.pick(&[
                    "",
                    "",
                    "",
                    " SHARED",
                    " SHARED",
                    " SHARED LIMIT 2",
                    " SHARED LIMIT 3",
                    " SHARED LIMIT 3 WEIGHT 2",
                    " SHARED LIMIT 5 WEIGHT 3",
                ]);
                let holds = self.pick(&[
                    "",
                    "",
                    " HOLDS 1",
                    " HOLDS 1",
                    " HOLDS 1",
                    " HOLDS 2",
                    " HOLDS 300",
                ]);
                format!("ACQUIRE {key} {owner} {lease}{wait}{mode}{holds}{token_option}{ephemeral}")
            }
            8..11 => {
                let keys = self.pick(&["1 x", "2 x y", "2 y x", "2 y z", "2 z x", "3 z y x"]);
                let options = self.pick(&["", " HOLDS 1", " SHARED"]);
                format!("MACQUIRE {keys} {owner} {lease}{wait}{options}{ephemeral}")
            }
            11..16 => format!(
                "RELEASE {key} {owner}{}{token_option}{}{}",
                self.pick(&["", " HOLDS 0", " HOLDS 0", " HOLDS 1"]),
                self.pick(&["", "", "", " AFTER 0", " AFTER 50", " AFTER 4000"]),
                self.pick(&["", "", "", "", "", " BAR 0", " BAR 30", " BAR 700"])
            ),
            16 | 17 => format!("RENEW {key} {owner} {lease}{token_option}"),
            19 | 20 => {
                let seen = format!(" WAIT 400 SEEN {token}");
                let wait = self.pick(&["", " WAIT 30", " WAIT 9000", " WAIT 400 SEEN 0", &seen]);
                format!("OBSERVE {key}{wait}")
            }
            18 => format!("DOWNGRADE {key} {owner}{token_option}"),
            _ => format!(
                "BREAK {key} {}",
                self.pick(&["ALL", &format!("OWNER {owner}"), &format!("TOKEN {token}")])
            ),
        };
        self.send(&line);
        self.history.push(line);
    }

    /// A resend, or a copy that the network delayed.
    fn duplicate(&mut self) {
        let reach = self.pick(&[1, 3, 30]);
        if let Some(line) = self
            .history
            .iter()
            .rev()
            .take(reach)
            .choose(&mut self.rng)
            .cloned()
        {
            self.send(&line);
        }
    }

    /// A cluster node redirects a command for a slot that has left, so the engine never sees one.
    fn send(&mut self, line: &str) {
        if !line
            .split(' ')
            .any(|word| self.host.moved.iter().any(|key| word.as_bytes() == [*key]))
        {
            let (client, may_block) = (self.idle_client(), self.rng.random_bool(0.95));
            self.command(client, line, may_block);
        }
    }

    pub fn notify(&mut self, notice: Notice) {
        self.log(|| format!("{notice:?}"));
        self.turn(|turn| turn.notice(notice));
    }

    fn deliver(&mut self) {
        for client in mem::take(&mut self.woken) {
            self.model.hear(client);
            self.notify(Notice::Delivered(client));
            self.idle.push(client);
        }
    }

    fn disconnect(&mut self) {
        let waiting = self.model.requests().map(|request| request.client);
        let clients = waiting
            .chain(self.model.observers.iter().map(|it| it.client))
            .chain(self.woken.iter().copied())
            .chain(self.host.held.keys().copied())
            .chain(self.idle.iter().copied());
        if let Some(client) = clients.choose(&mut self.rng) {
            self.close(client);
        }
    }

    fn close(&mut self, client: ClientId) {
        self.notify(Notice::ConnectionClosed(client));
        if !self.idle.contains(&client) {
            self.notify(Notice::Abandoned(client));
        }
        if self.model.place_of(client).is_some() {
            self.model
                .leave(client, Some(self.host.monotonic + KEEP_PLACE));
            self.count("abandoned");
        }
        if self.model.close(client, self.host.wall.millis()) {
            self.count("undone");
        }
        self.age_model();
        self.idle.retain(|&other| other != client);
        self.woken.retain(|&other| other != client);
        self.forget_held(client);
    }

    fn generic_command(&mut self) {
        let (key, other) = (self.pick(&KEYS), self.pick(&KEYS));
        let action = self.pick(&[
            "DEL", "FLUSHALL", "SET", "PEXPIRE", "PERSIST", "RENAME", "MIGRATE", "heal", "heal",
            "heal",
        ]);
        self.log(|| format!("{action} {} {}", key as char, other as char));
        let keyspace = self.host.keyspace.clone();
        match action {
            "DEL" => self.delete(key),
            "FLUSHALL" => {
                KEYS.into_iter().for_each(|key| self.delete(key));
                keyspace.borrow_mut().notices = vec![Notice::Flushed(None)];
            }
            "SET" | "MIGRATE" => {
                self.delete(key);
                if action == "SET" {
                    &mut self.host.other_type
                } else {
                    &mut self.host.moved
                }
                .insert(key);
                self.unannounced();
            }
            "PEXPIRE" if keyspace.borrow().locks.contains_key(&key) => {
                keyspace.borrow_mut().expiry.insert(key, UnixMs(1));
                self.model.held.retain(|held| held.key != key);
                self.unannounced();
            }
            "PERSIST" => {
                self.host.expire_if_due(key);
                keyspace.borrow_mut().expiry.remove(&key);
            }
            "RENAME" => self.rename(key, other),
            _ => {
                self.host.other_type.clear();
                self.host.moved.clear();
                self.unannounced();
            }
        }
        self.turn(|_| ());
    }

    fn delete(&mut self, key: Name) {
        self.host.keyspace.borrow_mut().delete(key);
        self.model.held.retain(|held| held.key != key);
    }

    fn rename(&mut self, from: Name, to: Name) {
        self.touch_every_key();
        let usable =
            from != to && !self.host.other_type.contains(&to) && !self.host.moved.contains(&to);
        if usable && self.host.keyspace.borrow().locks.contains_key(&from) {
            self.host.keyspace.borrow_mut().rename(from, to);
            self.model.held.retain(|held| held.key != to);
            for held in self.model.held.iter_mut().filter(|held| held.key == from) {
                (held.key, held.binding, held.unheard_by) = (to, None, None);
            }
            self.unannounced();
            self.touch_every_key();
        }
    }

    fn disturb_server(&mut self) {
        let action = self.pick(&["pause", "clock forward", "clock back", "failover"]);
        self.log(|| action.into());
        // Far enough to be noticed.
        let step = self.rng.random_range(150..2_000);
        match action {
            _ if self.host.paused => {}
            "pause" => self.host.paused = true,
            "clock forward" => self.step_clock(step),
            "clock back" => self.step_clock(-step),
            _ => self.fail_over_and_back(),
        }
        self.unannounced();
        self.age_model();
    }

    /// Every lease keeps its true length.
    fn step_clock(&mut self, millis: i64) {
        // A wait that ran out during the recovery would end otherwise than the model expects.
        self.tick();
        self.touch_every_key();
        self.host.wall.0 = self.host.wall.0.strict_add_signed(millis * 1000);
        for held in &mut self.model.held {
            held.deadline.0 = held.deadline.0.strict_add_signed(millis);
        }
        let key = self.pick(&KEYS);
        self.host.expire_if_due(key);
        self.turn(|_| ());
        self.finish_recovery();
    }

    fn fail_over_and_back(&mut self) {
        self.touch_every_key();
        self.deliver();
        for client in Vec::from_iter(self.model.requests().map(|request| request.client)) {
            self.notify(Notice::Abandoned(client));
            self.idle.push(client);
        }
        self.notify(Notice::Demoted);
        self.host.node.recover(self.host.monotonic);
        self.turn(|turn| turn.tick());
        for observer in mem::take(&mut self.model.observers) {
            let sent_away = (observer.client, Err(Error::Moved));
            let at = self.host.woken.iter().position(|it| *it == sent_away);
            self.woken.push(self.host.woken.remove(at.unwrap()).0);
        }
        self.model.places.clear();
        // The journal must bring back what the keyspace lacks.
        let key = self.pick(&KEYS);
        self.host.keyspace.borrow_mut().delete(key);
        self.turn(|_| ());
        self.finish_recovery();
    }

    /// The model forgets a grant as it ends, and the engine when it next opens the key. Nobody can tell
    /// the two apart, unless the clock goes back or the key is renamed in between.
    fn touch_every_key(&mut self) {
        KEYS.into_iter()
            .for_each(|key| self.send(&format!("BREAK {} TOKEN 1", key as char)));
    }

    fn unpause(&mut self) {
        self.host.paused = false;
        self.unannounced();
    }

    fn unannounced(&mut self) {
        self.noticed_by = self.host.monotonic + RECHECK;
    }
}
