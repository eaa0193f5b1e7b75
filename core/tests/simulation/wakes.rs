//! Judges each ending of a wait against the model, and brings the model up to date.

use std::collections::BTreeSet;
use std::mem;

use holdfast_core::{Answer, Busy, ClientId, Error, Millis, Outcome, Token};

use crate::support::fake::Name;
use crate::world::{World, code};

impl World {
    pub fn judge_wakes(&mut self) {
        for (client, outcome) in mem::take(&mut self.host.woken) {
            self.log(|| format!("  wake {client:?}: {outcome:?}"));
            let observers = &mut self.model.observers;
            if let Some(at) = observers.iter().position(|it| it.client == client) {
                let observer = observers.remove(at);
                let ending = self.judge_observer(observer, outcome);
                self.count(ending);
                self.woken.push(client);
                continue;
            }
            let is_held = self.host.held.contains_key(&client);
            assert_eq!(is_held, self.model.has_members && outcome.is_ok());
            let ending = self.judge_wake(client, outcome);
            self.count(ending);
            if is_held {
                self.note_held(client);
            } else {
                self.woken.push(client);
            }
        }
        assert!(self.joined.is_empty(), "left unanswered: {:?}", self.joined);
    }

    fn judge_wake(&mut self, client: ClientId, outcome: Outcome) -> &'static str {
        let (now, moment) = (self.host.wall.millis(), self.host.monotonic);
        let place = self.model.place_of(client);
        let request = self
            .model
            .requests()
            .chain(&self.joined)
            .find(|request| request.client == client);
        let request = request.expect("a wait ends only once").clone();
        let first_joined = self.joined.first().map(|joined| joined.client);
        self.joined.retain(|joined| joined.client != client);
        let any_key = |keys: &BTreeSet<Name>| request.keys.iter().any(|key| keys.contains(key));

        let error = match outcome {
            Ok(Answer::Granted(grants)) => {
                if let Some(at) = place {
                    let place = &self.model.places[at];
                    assert!(
                        self.model.admissible(at, &place.keys, place.share),
                        "granted out of turn, or past a limit"
                    );
                    assert_eq!(
                        place.requests[0].client, client,
                        "joined requests go in order"
                    );
                    self.joined = self.model.places.remove(at).requests.split_off(1);
                } else {
                    assert_eq!(first_joined, Some(client), "joined requests go in order");
                }
                assert!(!self.model.has_lost_a_grant(&request));
                self.model
                    .grant(&request, &grants, now, Some(moment.since(request.since)));
                return "granted";
            }
            Ok(other) => panic!("{other:?}"),
            Err(Error::Busy(Busy::Cancelled(_))) => {
                assert!(place.is_none(), "nobody cancelled it");
                return "cancelled";
            }
            Err(error @ (Error::Busy(_) | Error::NoQuorum(_))) => {
                assert_eq!(code(&error) == "NOQUORUM", self.model.gate_is_shut);
                assert!(
                    request.since + request.terms.wait <= moment,
                    "timed out early"
                );
                self.model.time_out(&request, moment);
                return if self.model.gate_is_shut {
                    "NOQUORUM"
                } else if request.terms.keep > Millis(0) {
                    "timed out with KEEP"
                } else {
                    "timed out"
                };
            }
            Err(error) => code(&error),
        };
        let allowed = match error {
            "DEADLOCK" => self.closed_a_cycle(client, place.unwrap()),
            "NOTHELD" => self.model.has_lost_a_grant(&request),
            "WRONGTYPE" => any_key(&self.host.other_type),
            "TRYAGAIN" => {
                let is_doubted = |it: &(_, Token, _)| it.1 <= self.model.doubted_through;
                request.relies_on.iter().any(is_doubted)
                    || any_key(&self.host.moved)
                    || place.is_some_and(|at| self.is_its_own_holder(at))
            }
            _ => false,
        };
        assert!(allowed, "{error} has no cause in {:#?}", self.model);
        if let Some(at) = place {
            let faulty = |key| self.host.other_type.contains(key) || self.host.moved.contains(key);
            if error != "DEADLOCK"
                && (self.model.places[at].keys.iter().any(faulty) || self.is_its_own_holder(at))
            {
                // A place that its own key fails is not kept.
                self.model.places[at].kept_until = None;
            }
            self.model.leave(client, None);
        }
        error
    }

    /// The cycle must not need any wait that came after this one.
    fn closed_a_cycle(&self, client: ClientId, place: usize) -> bool {
        let position = self.unsearched.iter().rposition(|&other| other == client);
        position.is_some_and(|at| self.model.is_in_cycle(place, &self.unsearched[at + 1..]))
    }

    fn is_its_own_holder(&self, at: usize) -> bool {
        let place = &self.model.places[at];
        place
            .keys
            .iter()
            .any(|&key| self.model.grant_of(key, &place.owner).is_some())
    }
}
