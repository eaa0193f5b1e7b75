//! What can be done to a grant that exists: RENEW, RELEASE, DOWNGRADE and BREAK.

use super::commit::{OpenKey, Replicate};
use super::context::Turn;
use crate::change::Change;
use crate::error::Error;
use crate::host::Host;
use crate::journal::history::Ending;
use crate::lock::{Grant, Holder};
use crate::name::KeyRef;
use crate::outcome::{Answer, Response};
use crate::syntax::{Break, Claim, Release, Renew};
use crate::units::{ClientId, Limit, Millis};

impl<H: Host> Turn<'_, H> {
    /// `client` is `None` in a script.
    #[inline]
    pub fn renew(
        &mut self,
        name: KeyRef<'_>,
        request: &Renew<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        let Claim { owner, token } = request.claim;
        self.change(name, owner, client, |turn, key| {
            turn.require_holdable(client)?;
            turn.validate_lease(request.lease, request.clamp)?;
            turn.gate()?;
            let mut grant = match key.claim(owner, token) {
                Ok(held) => held,
                Err(why) => return Ok(Answer::NotHeld(why)),
            };
            grant.extend(turn.now, turn.clamped(request.lease));
            turn.commit(key, Change::Update(Holder { owner, grant }));
            turn.engine.stats.renewals += 1;
            turn.note_renewal(request.lease);
            Ok(Answer::TimeLeft(turn.time_left(grant.deadline)))
        })
    }

    #[inline]
    pub fn release(
        &mut self,
        name: KeyRef<'_>,
        request: &Release<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        let Claim { owner, token } = request.claim;
        if let Some(bar) = request.bar.filter(|&bar| bar > Millis(0)) {
            self.engine.bars.add(name, owner, self.monotonic + bar);
            self.engine.may_have_changed = true;
        }
        self.change(name, owner, client, |turn, key| {
            let held = match key.claim(owner, token) {
                Ok(held) => held,
                Err(why) => {
                    let awaited = key.id().filter(|_| token.is_none());
                    let cancelled = awaited.is_some_and(|id| turn.cancel_place(id, owner));
                    return Ok(if cancelled {
                        Answer::Released(0)
                    } else {
                        Answer::NotHeld(why)
                    });
                }
            };
            let holds_left = request.holds_left(held.holds);
            match request.after {
                Some(after) if holds_left == 0 && after > Millis(0) => {
                    let grant = Grant {
                        holds: 0,
                        deadline: turn.now + after,
                        ..held
                    };
                    turn.commit(key, Change::ReleaseAfter(Holder { owner, grant }));
                    turn.engine.stats.minimum_holds += 1;
                }
                None if request.bar.is_none() => turn.commit_as(
                    key,
                    Change::Release { owner, holds_left },
                    Replicate::Command,
                    &Ending::Released,
                ),
                // An older release would skip a command that has AFTER or BAR in it.
                _ => turn.commit(key, Change::Release { owner, holds_left }),
            }
            if holds_left == 0 {
                turn.engine.stats.releases += 1;
                turn.engine.stats.holds.record(held.age_micros(turn.now_us));
            }
            Ok(Answer::Released(holds_left))
        })
    }

    pub fn downgrade(
        &mut self,
        name: KeyRef<'_>,
        Claim { owner, token }: Claim<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        self.change(name, owner, client, |turn, key| {
            let held = match key.claim(owner, token) {
                Ok(held) => held,
                Err(why) => return Ok(Answer::NotHeld(why)),
            };
            let grant = Grant {
                limit: Limit::SHARED,
                ..held
            };
            turn.commit(key, Change::Downgrade(Holder { owner, grant }));
            Ok(Answer::Downgraded)
        })
    }

    pub fn break_lock(
        &mut self,
        name: KeyRef<'_>,
        target: Break<'_>,
        client: Option<ClientId>,
    ) -> Result<Response, Error> {
        self.change(name, b"", client, |turn, key| {
            let Some(lock) = key.lock() else {
                return Ok(Answer::Broken(Vec::new()));
            };
            let entry = |holder: Holder<'_>| (holder.owner.to_vec(), holder.grant.token);
            let broken = match target {
                Break::Token(token) => Vec::from_iter(lock.holder_of(token).map(entry)),
                Break::Owner(owner) => lock.all_of(owner).map(entry).collect(),
                Break::All => lock.holders().map(entry).collect(),
            };
            // The oldest kind of record that says it, which an older release can replay.
            let change = match (target, &broken[..]) {
                (_, []) => return Ok(Answer::Broken(broken)),
                (Break::All, [_, _, ..]) => Change::BreakAll,
                (Break::Token(token), [(owner, _)]) if lock.all_of(owner).nth(1).is_some() => {
                    Change::BreakToken(token)
                }
                (_, [(owner, _), ..]) => Change::Break { owner },
            };
            let why = Ending::Broken(turn.host.describe(client).into());
            turn.commit_because(key, change, &why);
            turn.engine.stats.breaks += broken.len() as u64;
            Ok(Answer::Broken(broken))
        })
    }

    /// Whatever `decide` makes room for goes straight to the waiters.
    #[inline]
    fn change(
        &mut self,
        name: KeyRef<'_>,
        owner: &[u8],
        client: Option<ClientId>,
        decide: impl FnOnce(&mut Self, &mut OpenKey<H::Key>) -> Result<Answer, Error>,
    ) -> Result<Response, Error> {
        if self.must_wait(client)? {
            return Ok(Response::PutOff);
        }
        let answer = self.with_open(name, owner, |turn, key| {
            let answer = decide(turn, key);
            turn.serve_queue(key);
            answer
        });
        let response = answer.and_then(|answer| match &answer {
            Answer::NotHeld(_) => self.respond_idly(client, answer),
            Answer::Broken(holders) if holders.is_empty() => self.respond_idly(client, answer),
            _ => self.respond(client, answer),
        });
        self.counted(response)
    }
}
