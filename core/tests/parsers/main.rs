//! The parsers' properties on seeded inputs: valid ones, and valid ones with some damage.

mod properties;

use std::panic;

use holdfast_core::format::{FormatError, record, snapshot};
use holdfast_core::{Change, Grant, Holder, Limit, Token, UnixMs};
use rand::prelude::*;

const CASES: u64 = 4_000;

/// Fails unless the inputs fall on both sides, since a property of nothing would always hold.
fn check(cases: u64, property: fn(&[u8]) -> bool, valid_input: impl Fn(&mut SmallRng) -> Vec<u8>) {
    let accepted = (0..cases).filter(|&seed| {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut input = valid_input(rng);
        for _ in 0..rng.random_range(0..3) {
            let at = rng.random_range(0..=input.len());
            match rng.random_range(0..4) {
                0 => input.truncate(at),
                1 => input.insert(at, rng.random()),
                _ => input
                    .iter_mut()
                    .skip(at)
                    .take(1)
                    .for_each(|byte| *byte = rng.random()),
            }
        }
        panic::catch_unwind(|| property(&input))
            .unwrap_or_else(|_| panic!("seed {seed}: {input:?}"))
    });
    let accepted = accepted.count() as u64;
    assert!(
        (cases / 20..cases * 19 / 20).contains(&accepted),
        "{accepted} accepted"
    );
}

fn grant(rng: &mut SmallRng, token: u64) -> Grant {
    Grant {
        token: Token(token),
        deadline: UnixMs(rng.random_range(0..50)),
        granted_at: UnixMs(rng.random_range(0..10)),
        holds: *[0, 1, 1, 1, 2, 255, 256, 1_000_000].choose(rng).unwrap(),
        limit: Limit::from_number(*[0, 0, 0, 0, 1, 3].choose(rng).unwrap()),
        weight: *[1, 1, 1, 2].choose(rng).unwrap(),
        client: None,
    }
}

#[test]
fn any_arguments_give_a_request_within_the_limits_or_a_one_line_error() {
    const WORDS: &str = "WAIT wait DETECT HOLDS TOKEN Shared LIMIT WEIGHT AFTER SEEN EPHEMERAL ORFAIL COUNT OWNER ALL MATCH \
        KEEP BAR CLAMP FROM TO BEFORE * k \r\n 0 1 2 -1 100001 31622400000 31622400001 9007199254740992 18446744073709551616";
    check(CASES, properties::arguments, |rng| {
        let words: Vec<_> = WORDS.split(' ').collect();
        let mut input = vec![
            *[
                "k A 9",
                "2 x y A 9",
                "k A 9 SHARED LIMIT 2",
                "k A",
                "k",
                "0",
            ]
            .choose(rng)
            .unwrap(),
        ];
        input.extend((0..rng.random_range(0..5)).map(|_| words.choose(rng).unwrap()));
        input.join(" ").into_bytes()
    });
}

#[test]
fn any_records_leave_a_lock_that_can_be_saved_and_loaded() {
    check(CASES, properties::records, |rng| {
        let mut input = Vec::new();
        for _ in 0..rng.random_range(0..12) {
            let owner = &[rng.random_range(b'a'..b'f')];
            let token = rng.random_range(1..20);
            let holder = Holder {
                owner,
                grant: grant(rng, token),
            };
            let changes = [
                Change::Grant(holder),
                Change::Update(holder),
                Change::Downgrade(holder),
                Change::Release {
                    owner,
                    holds_left: rng.random_range(0..3),
                },
                Change::ReleaseAfter(holder),
                Change::Break { owner },
                Change::BreakToken(Token(token)),
                Change::BreakAll,
                Change::Lapse {
                    through: holder.grant.deadline,
                },
            ];
            let record = record::encode(changes.choose(rng).unwrap());
            input.extend([owner[0], record.as_bytes().len() as u8]);
            input.extend(record.as_bytes());
        }
        input
    });
}

#[test]
fn any_snapshot_that_loads_respects_every_limit_and_saves_the_same() {
    check(CASES, properties::snapshots, |rng| {
        let count = rng.random_range(1..5_u32);
        let is_format_2 = rng.random();
        let mut input = if is_format_2 {
            vec![0, 0, 0, 0, 2]
        } else {
            Vec::new()
        };
        input.extend(count.to_le_bytes());
        for token in 1..=count {
            let owner = &vec![rng.random_range(b'a'..b'h'); *[1, 36, 37, 512].choose(rng).unwrap()];
            let grant = grant(rng, token.into());
            let times = [grant.token.0, grant.deadline.0, grant.granted_at.0];
            input.extend(times.map(u64::to_le_bytes).concat());
            input.extend(
                [grant.holds, grant.limit.number()]
                    .map(u32::to_le_bytes)
                    .concat(),
            );
            input.extend(grant.weight.to_le_bytes().iter().filter(|_| is_format_2));
            input.extend((owner.len() as u16).to_le_bytes());
            input.extend(owner);
        }
        input
    });
}

#[test]
fn a_count_that_the_payload_cannot_hold_is_refused_before_any_holder_is_read() {
    // The zeros after the count are a bad token, so reading a holder would give another error.
    let error = |count: u32| {
        snapshot::decode(&[&count.to_le_bytes()[..], &[0; 64]].concat(), Token::MAX).unwrap_err()
    };
    assert_eq!(error(u32::MAX), FormatError::Count);
    assert_eq!(error(100_000), FormatError::Truncated);
    assert_eq!(error(1), FormatError::Token);
}

/// Each case runs whole servers, so there are fewer. `items` is about how many there are to edit.
fn check_edits(property: fn(&[u8]) -> bool, items: u8) {
    assert!(property(&[]));
    check(CASES / 10, property, |rng| {
        let edit = |_| {
            let (item, offset) = (rng.random_range(0..items), rng.random());
            match rng.random_range(0..4) {
                0 => vec![item, offset, 0x11, rng.random_range(0..3)],
                1 => vec![item, offset, 0x11, rng.random()],
                // The highest number, in place of a count or of a time.
                _ => {
                    let counts = *[0x1a, 0x1a, 0x6a, 0x8a].choose(rng).unwrap();
                    [&[item, offset, counts][..], &[0xff; 9], &[1]].concat()
                }
            }
        };
        (0..2).flat_map(edit).collect()
    });
}

#[test]
fn any_journal_is_refused_unchanged_or_can_be_run_on() {
    check_edits(properties::journals, 12);
}

#[test]
fn no_report_breaks_a_node() {
    check_edits(properties::reports, 36);
}

#[test]
fn no_order_breaks_a_node() {
    check_edits(properties::orders, 36);
}

#[test]
fn no_bus_message_breaks_a_node() {
    check_edits(properties::bus_messages, 20);
}
