//! A lock with hundreds of holders against a plain list. The simulation's locks are too small to
//! reach all of the bookkeeping for many holders.

use rand::prelude::*;

use super::grant::{Grant, Holder};
use super::value::Lock;
use crate::units::{Limit, Token, UnixMs};

#[test]
fn a_lock_with_many_holders_answers_as_a_plain_list_would() {
    for seed in 0..4 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (mut lock, mut list) = (Lock::default(), Vec::<([u8; 1], Grant)>::new());
        for step in 1..2_000 {
            let owner = [rng.random()];
            let old = list.iter().position(|&(other, _)| other == owner);
            match rng.random_range(0..100) {
                0..65 => {
                    let grant = Grant {
                        token: old.map_or(Token(step), |at| list[at].1.token),
                        deadline: UnixMs(step + rng.random_range(1..900)),
                        granted_at: UnixMs(step),
                        holds: 1,
                        limit: Limit::from_number(rng.random_range(300..600)),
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
                    lock.remove(&owner);
                    list.retain(|&(other, _)| other != owner);
                }
                roll => {
                    // Usually a few lapse, and now and then most do.
                    let through = UnixMs(step + [0, 0, 0, 400, 800][roll - 95]);
                    lock.drop_lapsed(through);
                    list.retain(|(_, grant)| grant.deadline > through);
                }
            }

            let holders = || {
                list.iter().map(|(owner, grant)| Holder {
                    owner,
                    grant: *grant,
                })
            };
            let grants = || holders().map(|holder| holder.grant);
            let token = Token(rng.random_range(0..=step));
            assert!(lock.holders().eq(holders()), "seed {seed}, step {step}");
            assert_eq!(lock.len(), list.len());
            assert_eq!(
                lock.grant_of(&owner),
                holders().find(|it| it.owner == owner).map(|it| it.grant)
            );
            assert_eq!(
                lock.holder_of(token),
                holders().find(|it| it.grant.token == token)
            );
            assert_eq!(lock.first_deadline(), grants().map(|it| it.deadline).min());
            assert_eq!(lock.last_deadline(), grants().map(|it| it.deadline).max());
            assert_eq!(
                lock.strictest_limit(),
                grants().map(|it| it.limit).min().unwrap_or(Limit::SHARED)
            );
        }
    }
}
