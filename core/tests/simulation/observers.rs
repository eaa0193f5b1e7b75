//! OBSERVE against the model: what it replies, and when.

use holdfast_core::syntax::Observe;
use holdfast_core::{Answer, ClientId, Millis, Outcome, Response};

use crate::model::Observer;
use crate::support::fake::{Name, key_ref};
use crate::world::{World, code};

impl World {
    pub fn observe(&mut self, client: ClientId, key: Name, request: Observe) {
        let reply = self.turn(|turn| turn.observe(key_ref(&key), request, Some(client)));
        let seen = self.model.leading_token(key);
        let is_news = request.seen.is_some_and(|token| token != seen);
        let expected = if self.host.other_type.contains(&key) {
            Err("WRONGTYPE")
        } else if is_news || request.wait == Millis(0) || !self.host.may_block {
            Ok(Response::Now(self.observation(key)))
        } else {
            let until = self.host.monotonic + request.wait;
            self.model.observers.push(Observer {
                client,
                key,
                seen,
                until,
            });
            self.idle.retain(|&idle| idle != client);
            Ok(Response::Waiting)
        };
        assert_eq!(reply.map_err(|error| code(&error)), expected);
    }

    fn observation(&self, key: Name) -> Answer {
        Answer::Observed(self.model.leader(key, self.host.wall.millis()))
    }

    pub fn judge_observer(&mut self, observer: Observer, outcome: Outcome) -> &'static str {
        let Observer {
            key, seen, until, ..
        } = observer;
        match outcome.map_err(|error| code(&error)) {
            Err("WRONGTYPE") => assert!(self.host.other_type.contains(&key)),
            Err("TRYAGAIN") => assert!(self.host.moved.contains(&key)),
            outcome => {
                assert_eq!(outcome, Ok(self.observation(key)));
                if self.model.leading_token(key) != seen {
                    return "saw a change";
                }
                assert!(until <= self.host.monotonic, "woken for no change");
                return "saw no change";
            }
        }
        "lost sight"
    }

    /// For when the engine has had time to notice everything.
    pub fn check_observers(&self) {
        for observer @ Observer { key, seen, .. } in &self.model.observers {
            assert_eq!(self.model.leading_token(*key), *seen, "{observer:?}");
            assert!(!self.host.moved.contains(key) && !self.host.other_type.contains(key));
        }
    }
}
