//! DUMP and RESTORE, with payloads both real and forged.

use crc::{CRC_64_REDIS, Crc};
use rand::prelude::*;

use crate::support::*;

const YEAR_2096_MS: u64 = 4_000_000_000_000;

/// One holder as format version 1 stores it, written here without the module's own encoder.
#[derive(Clone, Copy)]
struct Stored<'a> {
    token: u64,
    deadline_ms: u64,
    granted_ms: u64,
    holds: u32,
    limit: u32,
    owner: &'a [u8],
}

const A: Stored = Stored {
    token: 5,
    deadline_ms: YEAR_2096_MS,
    granted_ms: 1000,
    holds: 2,
    limit: 0,
    owner: b"A",
};
const B: Stored = Stored {
    token: 6,
    owner: b"B",
    ..A
};

fn encode(count: u32, holders: &[Stored]) -> Vec<u8> {
    let mut bytes = count.to_le_bytes().to_vec();
    for h in holders {
        bytes.extend(
            [h.token, h.deadline_ms, h.granted_ms]
                .map(u64::to_le_bytes)
                .concat(),
        );
        bytes.extend([h.holds, h.limit].map(u32::to_le_bytes).concat());
        bytes.extend((h.owner.len() as u16).to_le_bytes());
        bytes.extend(h.owner);
    }
    bytes
}

/// The same in format 2, where each holder comes with its weight.
fn encode_weighted(holders: &[(Stored, u32)]) -> Vec<u8> {
    let mut bytes = [&[0, 0, 0, 0, 2], &(holders.len() as u32).to_le_bytes()[..]].concat();
    for &(holder, weight) in holders {
        let plain = encode(1, &[holder]);
        bytes.extend([&plain[4..36], &weight.to_le_bytes(), &plain[36..]].concat());
    }
    bytes
}

/// Wraps bytes as DUMP would, so that only the module can object to them.
struct Forger {
    /// The RDB type byte, and the module's id, whose last byte is the format version.
    head: Vec<u8>,
    rdb_version: Vec<u8>,
}

impl Forger {
    const STRING: u8 = 5;
    const LENGTH_32_BITS: u8 = 0x80;
    const END: u8 = 0;

    fn new(c: &mut Connection) -> Self {
        let replies = c.pipeline(["LOCK.ACQUIRE real A 90000", "DUMP real", "DEL real"]);
        let real = replies[1].bytes();
        Self {
            head: real[..10].to_vec(),
            rdb_version: real[real.len() - 10..][..2].to_vec(),
        }
    }

    fn fields(value: &[u8]) -> Vec<u8> {
        let length = (value.len() as u32).to_be_bytes();
        [
            &[Self::STRING, Self::LENGTH_32_BITS][..],
            &length,
            value,
            &[Self::END],
        ]
        .concat()
    }

    fn restore_fields(&self, c: &mut Connection, fields: &[u8]) -> Reply {
        let mut payload = [&self.head, fields, &self.rdb_version].concat();
        payload.extend(
            Crc::<u64>::new(&CRC_64_REDIS)
                .checksum(&payload)
                .to_le_bytes(),
        );
        c.call(args!["RESTORE", "k", 0, payload, "REPLACE"])
    }

    fn restore(&self, c: &mut Connection, value: &[u8]) -> Reply {
        self.restore_fields(c, &Self::fields(value))
    }
}

#[track_caller]
fn assert_refused(c: &mut Connection, why: &str, restore: impl FnOnce(&mut Connection) -> Reply) {
    let before = (digest(c), floor(c));
    let reply = restore(c);
    assert!(
        format!("{reply:?}").contains("Bad data format"),
        "{why}: {reply:?}"
    );
    assert_eq!((digest(c), floor(c)), before, "{why}");
}

#[test]
fn a_dump_restores_on_another_server_and_raises_its_floor() {
    let ((_one, mut from), (_other, mut to)) = (start(), start());
    from.call(format!("LOCK.TOKENFLOOR {FAR_FLOOR}")).int();
    make_every_kind_of_change(&mut from);
    for key in from.call("KEYS *").items().iter().map(Reply::bytes) {
        to.ok([b"RESTORE", key, b"0", from.call([b"DUMP", key]).bytes()]);
    }
    assert_eq!(stored_holders(&mut to), stored_holders(&mut from));
    let restored = to.lock_info("right").holders[0].token;
    assert!(to.call("LOCK.ACQUIRE new A 90000").grant().token > restored);
}

#[test]
fn the_documented_format_restores() {
    let (_server, mut c) = start();
    let forger = Forger::new(&mut c);
    assert_eq!(forger.restore(&mut c, &encode(2, &[A, B])), "OK");
    assert_eq!(
        stored_holders(&mut c),
        [
            r#""k" ["A", 5, 2, 0, 4000000000000]"#,
            r#""k" ["B", 6, 2, 0, 4000000000000]"#
        ]
    );
}

#[test]
fn the_documented_second_format_restores_unless_its_weights_are_impossible() {
    let (_server, mut c) = start();
    let forger = Forger::new(&mut c);
    let remainder = Stored {
        holds: 0,
        limit: 8,
        ..A
    };
    let again = Stored { owner: b"A", ..B };
    for (why, value) in [
        ("no weight", encode_weighted(&[(remainder, 0)])),
        ("too much for any lock", encode_weighted(&[(A, 100_001)])),
        ("too much for its limit", encode_weighted(&[(remainder, 9)])),
        (
            "too much together",
            encode_weighted(&[(remainder, 4), (B, 5)]),
        ),
        (
            "one owner with two grants",
            encode_weighted(&[(A, 2), (again, 2)]),
        ),
        (
            "a later format",
            [&[0, 0, 0, 0, 3], &encode(1, &[A])[..]].concat(),
        ),
    ] {
        assert_refused(&mut c, why, |c| forger.restore(c, &value));
    }
    assert_eq!(
        forger.restore(&mut c, &encode_weighted(&[(remainder, 3), (again, 5)])),
        "OK"
    );
    assert_eq!(
        stored_holders(&mut c),
        [
            r#""k" ["A", 5, 0, 8, 4000000000000] x3"#,
            r#""k" ["A", 6, 2, 0, 4000000000000] x5"#
        ]
    );
}

#[test]
fn restoring_does_not_lengthen_a_lease() {
    let (_server, mut c) = start();
    let forger = Forger::new(&mut c);
    assert_eq!(
        forger.restore(
            &mut c,
            &encode(
                1,
                &[Stored {
                    deadline_ms: 2000,
                    ..A
                }]
            )
        ),
        "OK"
    );
    assert_lock(&mut c, "k", &[], &[]);
    c.call("LOCK.ACQUIRE k B 90000").grant();
}

#[test]
fn an_impossible_lock_is_refused() {
    let (_server, mut c) = start();
    let forger = Forger::new(&mut c);
    c.call("LOCK.ACQUIRE k incumbent 90000").grant();
    let high = Stored {
        token: FAR_FLOOR as u64,
        ..A
    };
    let later = Stored {
        token: high.token + 1,
        ..B
    };
    for (why, value) in [
        ("no holders", encode(0, &[])),
        ("a huge count", encode(u32::MAX, &[high])),
        ("too few holders", encode(100_000, &[high])),
        ("too many holders", encode(1, &[high, later])),
        ("token 0", encode(1, &[Stored { token: 0, ..A }])),
        (
            "a token of 2^53",
            encode(
                1,
                &[Stored {
                    token: 1 << 53,
                    ..A
                }],
            ),
        ),
        (
            "a deadline beyond time",
            encode(
                1,
                &[Stored {
                    deadline_ms: u64::MAX,
                    ..high
                }],
            ),
        ),
        ("no holds", encode(1, &[Stored { holds: 0, ..high }])),
        (
            "too many holds",
            encode(
                1,
                &[Stored {
                    holds: 1_000_001,
                    ..high
                }],
            ),
        ),
        (
            "too high a limit",
            encode(
                1,
                &[Stored {
                    limit: 100_001,
                    ..high
                }],
            ),
        ),
        ("no owner", encode(1, &[Stored { owner: b"", ..high }])),
        (
            "too long an owner",
            encode(
                1,
                &[Stored {
                    owner: &[b'x'; 513],
                    ..high
                }],
            ),
        ),
        (
            "one owner twice",
            encode(
                2,
                &[
                    high,
                    Stored {
                        owner: b"A",
                        ..later
                    },
                ],
            ),
        ),
        (
            "one token twice",
            encode(
                2,
                &[
                    high,
                    Stored {
                        owner: b"B",
                        ..high
                    },
                ],
            ),
        ),
        ("falling tokens", encode(2, &[later, high])),
        (
            "two exclusive holders",
            encode(
                2,
                &[Stored { limit: 1, ..high }, Stored { limit: 1, ..later }],
            ),
        ),
        (
            "a reader beside a writer",
            encode(2, &[Stored { limit: 1, ..high }, later]),
        ),
    ] {
        assert_refused(&mut c, why, |c| forger.restore(c, &value));
    }
}

#[test]
fn a_truncated_value_or_a_future_version_is_refused() {
    let (_server, mut c) = start();
    let mut forger = Forger::new(&mut c);
    let value = encode(2, &[A, B]);
    let fields = Forger::fields(&value);
    for length in 0..value.len() {
        assert_refused(&mut c, "a short value", |c| {
            forger.restore(c, &value[..length])
        });
        // The server reads on into the payload's ten-byte footer, which must not complete it.
        let cut = &fields[..length.saturating_sub(10)];
        assert_refused(&mut c, "a short payload", |c| forger.restore_fields(c, cut));
    }
    let number_for_string = [2, 7, Forger::END];
    assert_refused(&mut c, "a number", |c| {
        forger.restore_fields(c, &number_for_string)
    });
    forger.head[9] += 1;
    assert_refused(&mut c, "version 2", |c| forger.restore(c, &value));
}

#[test]
fn whatever_a_damaged_value_restores_as_is_a_working_lock() {
    let (_server, mut c) = start();
    let (forger, mut rng) = (Forger::new(&mut c), StdRng::seed_from_u64(2));
    let mut accepted = 0;
    for _ in 0..1000 {
        let mut value = encode(2, &[A, B]);
        for _ in 0..rng.random_range(1..4) {
            *value.choose_mut(&mut rng).unwrap() =
                *[0, 1, 0x7f, 0xff, rng.random()].choose(&mut rng).unwrap();
        }
        if forger.restore(&mut c, &value) == "OK" {
            accepted += 1;
            c.lock_info("k");
            let reply = c.call("LOCK.ACQUIRE k C 90000 SHARED");
            assert!(reply.is_nil() || reply.grant().token < 1 << 53);
            c.call("LOCK.BREAK k ALL").items();
        }
    }
    assert!((100..900).contains(&accepted), "{accepted}");
    assert_eq!(c.info_int("lock_panics"), 0);
}

#[test]
fn no_payload_pushes_tokens_past_what_lua_can_count() {
    let (_server, mut c) = start();
    let forger = Forger::new(&mut c);
    forger.restore(
        &mut c,
        &encode(
            1,
            &[Stored {
                token: (1 << 53) - 1,
                ..A
            }],
        ),
    );
    let reply = c.call("LOCK.ACQUIRE j A 90000");
    assert!(reply.error_code() == Some("ERR") || reply.grant().token < 1 << 53);
    assert_eq!(c.info_int("lock_panics"), 0);
}
