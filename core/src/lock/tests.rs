//! A lock with hundreds of holders against a plain list. The simulation's locks are too small to
//! reach all of the bookkeeping for many holders.

use rand::prelude::*;

use super::grant::{Grant, Holder};
use super::value::Lock;
use crate::units::{ClientId, Limit, Token, UnixMs};

type Entry = ([u8; 1], Grant);

#[test]
fn a_lock_with_many_holders_answers_as_a_plain_list_would() {
    for seed in 0..4 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (mut lock, mut list) = (Lock::default(), Vec::<Entry>::new());
        for step in 1..2_000 {
            let owner = [rng.random()];
            let is_active = |&(other, grant): &Entry| other == owner && !grant.is_remainder();
            let old = list.iter().position(is_active);
            match rng.random_range(0..100) {
                0..65 => {
                    let grant = Grant {
                        token: old.map_or(Token(step), |at| list[at].1.token),
                        deadline: UnixMs(step + rng.random_range(1..900)),
                        granted_at: UnixMs(step),
                        holds: rng.random_range(0..4),
                        limit: Limit::from_number(rng.random_range(300..600)),
                        weight: rng.random_range(1..4),
                        client: None,
                    };
                    lock.put(Holder {
                        owner: &owner,
                        grant,
                    });
                    match old {
                        Some(at) => list[at].1 = grant,
                        None => list.push((owner, grant)),
                    }
                }
                65..95 => {
                    let chosen = list.choose(rng).map(|&(its, grant)| (its, grant.token));
                    let (its_owner, token) = chosen.unwrap_or((owner, Token(1)));
                    let hints = [Some(&its_owner[..]), Some(&owner[..]), None];
                    lock.remove(token, *hints.choose(rng).unwrap());
                    list.retain(|(_, grant)| grant.token != token);
                }
                roll => {
                    // Usually a few lapse, and now and then most do.
                    let through = UnixMs(step + [0, 0, 0, 400, 800][roll - 95]);
                    lock.drop_lapsed(through);
                    list.retain(|(_, grant)| grant.deadline > through);
                }
            }
            assert_same(&lock, &list, &owner, Token(rng.random_range(0..=step)));
        }
    }
}

#[test]
fn a_sole_holder_comes_back_whole_whatever_the_size_of_its_numbers() {
    let rng = &mut SmallRng::seed_from_u64(0);
    // Each number is often just within its packed field, and now and then just past it.
    let mut number = |bits: u32| match rng.random_range(0..8) {
        0 => 1 << bits,
        1..4 => (1 << bits) - 1,
        _ => rng.random_range(1..1_u64 << bits),
    };
    for _ in 0..5_000 {
        let deadline = number(48);
        let grant = Grant {
            token: Token(number(55)),
            deadline: UnixMs(deadline),
            granted_at: UnixMs(deadline.saturating_sub(number(40))),
            holds: number(8) as u32,
            limit: Limit::from_number(number(8) as u32),
            weight: number(8) as u32,
            client: Some(ClientId(number(40))),
        };
        let owner = b"owner";
        let holder = Holder { owner, grant };
        assert_eq!(Vec::from_iter(Lock::new(holder).holders()), [holder]);
        assert!(Lock::new(holder).memory_bytes() <= 50 + owner.len());
    }
}

fn assert_same(lock: &Lock, list: &[Entry], owner: &[u8], token: Token) {
    let holders = || {
        list.iter().map(|(owner, grant)| Holder {
            owner,
            grant: *grant,
        })
    };
    let active = || holders().filter(|it| !it.grant.is_remainder());
    let grants = || holders().map(|holder| holder.grant);
    assert!(lock.holders().eq(holders()));
    assert!(lock.memory_bytes() <= 512 + 1_200 * list.len());
    assert!(lock.active().eq(active()));
    assert!(
        lock.all_of(owner).eq(holders()
            .filter(|it| it.owner == owner && it.grant.is_remainder())
            .chain(active().filter(|it| it.owner == owner)))
    );
    assert_eq!(
        (lock.len(), lock.active_count()),
        (list.len(), active().count())
    );
    assert_eq!(lock.weight(), grants().map(|it| u64::from(it.weight)).sum());
    assert_eq!(
        lock.holder_of(token),
        holders().find(|it| it.grant.token == token)
    );
    assert_eq!(lock.first_deadline(), grants().map(|it| it.deadline).min());
    assert_eq!(lock.last_deadline(), grants().map(|it| it.deadline).max());
    let strictest = grants().map(|it| it.limit).min();
    assert_eq!(lock.strictest_limit(), strictest.unwrap_or(Limit::SHARED));
}
