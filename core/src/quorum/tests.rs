//! One server's rules, case by case. `tests/model/` checks what they achieve together.

use super::*;
use crate::{Millis, Monotonic, limits};

const T: u64 = 500;
const G: u64 = 2000;

fn settings(nodes: usize, max_lease: u64, grace: u64) -> Result<Settings, BadSettings> {
    Settings::new(nodes, Millis(T), Millis(max_lease), Millis(grace))
}

/// A primary, with a stream in which every write and message is one byte long.
struct Primary {
    quorum: Quorum,
    now: Monotonic,
    end: u64,
    replicas: Vec<Replica>,
    paused: bool,
}

impl Primary {
    fn started(nodes: usize) -> Self {
        let mut quorum = Quorum::new(Monotonic(0));
        quorum.configure(settings(nodes, G - T, G).unwrap());
        Self {
            quorum,
            now: Monotonic(0),
            end: 0,
            replicas: Vec::new(),
            paused: false,
        }
    }

    /// Clean, with an old link from each of the other nodes.
    fn settled(nodes: usize) -> Self {
        let mut primary = Self::started(nodes);
        (1..nodes).for_each(|port| primary.attach(port as u16));
        primary.pass(G);
        primary
    }

    /// Clean, with one new link.
    fn promoted() -> Self {
        let mut primary = Self::started(3);
        primary.pass(G);
        primary.handle(Event::RoleChanged);
        primary.attach(1);
        primary
    }

    fn pass(&mut self, millis: u64) {
        self.now = self.now + Millis(millis);
    }

    fn handle(&mut self, event: Event) {
        self.quorum.handle(self.now, event);
    }

    fn attach(&mut self, port: u16) {
        let (address, acked) = (Address::new(b"host", port), Offset(0));
        self.replicas.push(Replica { address, acked });
        self.handle(Event::LinkOpened(self.replicas.clone()));
    }

    fn close(&mut self, connection: usize) {
        self.replicas.remove(connection);
        self.handle(Event::LinksChanged(self.replicas.clone()));
    }

    fn write(&mut self) -> WriteId {
        assert_eq!(self.gate(), Ok(()));
        self.end += 1;
        self.quorum.wrote(self.now)
    }

    fn poll(&mut self) -> Vec<Message> {
        let mut sent = Vec::new();
        while self.quorum.wants_poll(self.now) {
            let stream = Stream {
                end: Offset(self.end),
                replicas: &self.replicas,
                may_send: !self.paused,
            };
            let message = self.quorum.poll(self.now, stream);
            self.quorum.check_invariants();
            let Some(message) = message else { break };
            self.end += 1;
            sent.push(message);
        }
        sent
    }

    fn ack(&mut self, connection: usize) {
        self.replicas[connection].acked = Offset(self.end);
        self.poll();
    }

    fn gate(&self) -> Result<(), Shut> {
        self.quorum.gate(self.now)
    }

    fn alarm_in(&self) -> Option<u64> {
        let alarm = self.quorum.next_alarm(self.now)?;
        Some(self.now.until(alarm).0)
    }
}

const QUESTION: [Message; 2] = [Message::Vouch(Millis(G)), Message::GetAck];

fn young(millis: u64) -> Result<(), Shut> {
    let opens_in = Millis(millis);
    Err(Shut::YoungLinks { opens_in })
}

#[test]
fn bad_settings_are_refused_with_a_value_that_would_do() {
    let refusal = |nodes, lease, grace| settings(nodes, lease, grace).unwrap_err().to_string();
    assert!(refusal(1, 1000, 1500).contains("usually 3"));
    assert!(refusal(3, 1000, 1499).contains("at least 1500"));
    assert!(refusal(3, limits::DURATION_MS, 0).contains("15000 and 16000"));
    assert!(settings(3, 1000, 1500).is_ok());
    assert!(settings(0, limits::DURATION_MS, 0).is_ok());
}

#[test]
fn the_writes_of_a_round_share_one_getack_and_need_half_the_nodes() {
    let mut primary = Primary::settled(5);
    let ids = [primary.write(), primary.write()];
    assert_eq!(primary.alarm_in(), Some(1));
    assert_eq!(primary.poll(), [Message::GetAck]);
    primary.ack(0);
    assert_eq!(primary.quorum.next_verdict(), None);
    primary.pass(2);
    primary.ack(3);
    for id in ids {
        let confirmed = Verdict::Confirmed { after_us: 2000 };
        assert_eq!(primary.quorum.next_verdict(), Some((id, confirmed)));
    }
    assert!(!primary.quorum.wants_poll(primary.now));
    assert_eq!(primary.alarm_in(), None);
}

#[test]
fn a_late_write_shuts_the_gate_until_a_majority_has_it() {
    let mut primary = Primary::settled(3);
    let id = primary.write();
    primary.poll();
    assert_eq!(primary.alarm_in(), Some(1));
    primary.pass(T + 1);
    assert_eq!(primary.gate(), Err(Shut::Unconfirmed));
    primary.poll();
    let verdict = primary.quorum.next_verdict();
    assert_eq!(verdict, Some((id, Verdict::Unconfirmed)));
    assert_eq!(primary.gate(), Err(Shut::Unconfirmed));
    primary.ack(0);
    assert_eq!(primary.gate(), Ok(()));
    assert_eq!(primary.quorum.next_verdict(), None);
}

#[test]
fn an_acknowledgement_that_is_seen_late_confirms_nothing() {
    let mut primary = Primary::settled(3);
    let id = primary.write();
    primary.poll();
    primary.pass(T + 1);
    primary.ack(0);
    let verdict = primary.quorum.next_verdict();
    assert_eq!(verdict, Some((id, Verdict::Unconfirmed)));
}

#[test]
fn the_gate_needs_enough_replicas_and_no_more_than_the_group_has() {
    let mut primary = Primary::settled(3);
    primary.attach(3);
    assert_eq!(primary.gate().unwrap_err().name(), "too-many-replicas");
    primary.close(2);
    primary.close(1);
    assert_eq!(primary.gate(), Ok(()));
    primary.close(0);
    assert_eq!(primary.gate().unwrap_err().name(), "too-few-replicas");
}

#[test]
fn a_server_that_just_started_asks_nobody_and_waits_for_its_links_to_age() {
    let mut primary = Primary::started(3);
    primary.attach(1);
    assert_eq!(primary.poll(), []);
    assert_eq!((primary.gate(), primary.alarm_in()), (young(G), Some(G)));
    primary.pass(G);
    assert_eq!(primary.gate(), Ok(()));
}

#[test]
fn a_quick_answer_makes_a_young_link_count_while_this_server_is_clean() {
    let mut primary = Primary::promoted();
    assert_eq!(primary.poll(), QUESTION);
    primary.pass(90);
    primary.ack(0);
    assert_eq!(primary.gate(), Ok(()));
    primary.handle(Event::DataReplaced);
    assert_eq!(primary.gate(), young(G - 90));
}

#[test]
fn a_slow_answer_proves_nothing_and_the_question_is_repeated_only_while_links_lack() {
    let mut primary = Primary::promoted();
    primary.poll();
    primary.pass(VOUCH_SLEEP.0);
    primary.ack(0);
    assert_eq!(primary.gate(), young(G - 100));
    assert_eq!(primary.alarm_in(), Some(300));
    primary.pass(300);
    assert_eq!(primary.poll(), QUESTION);

    primary.pass(100);
    primary.attach(2);
    assert_eq!(primary.poll(), QUESTION);
    primary.ack(1);
    primary.pass(500);
    assert_eq!((primary.poll(), primary.gate()), (vec![], Ok(())));
}

#[test]
fn a_question_from_before_a_link_was_online_proves_nothing_of_it() {
    let mut primary = Primary::promoted();
    primary.poll();
    primary.attach(2);
    primary.ack(1);
    assert_eq!(primary.gate(), young(G));
}

#[test]
fn a_second_connection_from_one_address_counts_once_and_restarts_the_age() {
    let mut primary = Primary::settled(3);
    primary.close(1);
    primary.attach(1);
    assert_eq!(primary.quorum.attached_links(), 1);
    assert_eq!(primary.gate(), young(G));
    primary.pass(G);
    primary.close(0);
    assert_eq!(primary.gate(), Ok(()));
}

#[test]
fn a_new_connection_that_role_does_not_tell_from_an_old_one_restarts_every_age() {
    let mut primary = Primary::settled(3);
    primary.replicas.pop();
    primary.attach(2);
    assert_eq!(primary.gate(), young(G));
}

#[test]
fn a_clock_step_or_a_change_of_role_restarts_every_age() {
    for event in [Event::ClockSteppedForward, Event::RoleChanged] {
        let mut primary = Primary::settled(3);
        primary.handle(event);
        assert_eq!(primary.gate(), young(G));
    }
}

#[test]
fn a_change_of_role_or_turning_the_mode_off_leaves_writes_unconfirmed() {
    let ends: [fn(&mut Primary); 2] = [
        |primary| primary.handle(Event::RoleChanged),
        |primary| primary.quorum.configure(Settings::default()),
    ];
    for end in ends {
        let mut primary = Primary::settled(3);
        let id = primary.write();
        end(&mut primary);
        primary.quorum.check_invariants();
        let verdict = primary.quorum.next_verdict();
        assert_eq!(verdict, Some((id, Verdict::Unconfirmed)));
    }
}

#[test]
fn a_pause_holds_messages_back_without_keeping_the_server_awake() {
    let mut primary = Primary::promoted();
    primary.paused = true;
    assert_eq!((primary.poll(), primary.alarm_in()), (vec![], Some(G)));
    primary.paused = false;
    assert_eq!(primary.poll(), QUESTION);
}

#[test]
fn links_age_while_the_mode_is_off() {
    let mut primary = Primary::started(0);
    primary.attach(1);
    primary.pass(G);
    assert_eq!((primary.poll(), primary.alarm_in()), (vec![], None));
    primary.quorum.configure(settings(3, G - T, G).unwrap());
    assert_eq!(primary.gate(), Ok(()));
}
