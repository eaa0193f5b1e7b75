//! The reply to a command that can block, whether it is written at once or later.

use holdfast_core::syntax::Acquire;
use holdfast_core::{Answer, ClientId, Error, Granted, Leader, Millis, Notice, Outcome, Response};

use super::call::Call;
use super::command::Command;
use super::put_off::{self, Request};
use crate::binding::{Context, Keys, Reply, blocking};
use crate::host::parked::{self, ReplyForm};
use crate::host::{closing, engine};

/// What a request says beyond its decision. The default is that of one with no options.
#[derive(Clone, Copy, Default)]
pub struct Manner {
    pub form: ReplyForm,
    pub patience: Millis,
    /// Of a command that counts its keys.
    pub key_count: Option<usize>,
}

impl Manner {
    /// A request that can only re-enter never queues.
    #[inline]
    pub fn of_acquire(request: &Acquire<'_>, key_count: Option<usize>) -> Self {
        let (or_fail, several) = (request.or_fail, key_count.is_some());
        let wait = Some(request.terms.wait).filter(|_| !request.terms.only_reenters());
        Self {
            form: ReplyForm { or_fail, several },
            patience: wait.unwrap_or_default(),
            key_count,
        }
    }
}

/// Replies now, or blocks the client until the engine wakes it.
#[inline]
pub fn answer<C: Command>(call: &Call<'_, '_>, manner: Manner, response: Result<Response, Error>) {
    match (response, call.client()) {
        (response, Some(client)) if call.is_rerun() => {
            parked::resume(call.context(), client, response)
        }
        (Ok(Response::Now(answer)), _) => write(call.reply(), manner.form, Ok(answer)),
        (Err(error), _) => write(call.reply(), manner.form, Err(error)),
        (Ok(response), _) => block::<C>(call, manner, response),
    }
}

fn block<C: Command>(call: &Call<'_, '_>, manner: Manner, response: Response) {
    let (context, blocked) = (call.context(), blocking::block::<Blocked>(call.args()));
    let client = ClientId(context.client_id());
    if let Some(serial) = parked::add(context, client, manner.form, response, blocked) {
        let request = Request {
            run: C::run,
            keys: manner.key_count.map_or(1..2, |count| 2..2 + count),
            only_reads: matches!(C::SPEC.keys, Keys::ReadsFirst),
            patience: manner.patience,
        };
        put_off::add(call, request, client, serial);
    }
}

#[inline(always)]
fn write(reply: Reply<'_>, form: ReplyForm, outcome: Outcome) {
    match outcome {
        Ok(Answer::Granted(grants)) => {
            if form.several {
                reply.array(grants.len());
            }
            grants.iter().for_each(|it| write_grant(reply, it));
        }
        Ok(Answer::TimeLeft(left)) => reply.integer(left.0),
        Ok(Answer::Released(holds_left)) => reply.integer(holds_left.into()),
        Ok(Answer::Downgraded) => reply.ok(),
        Ok(Answer::NotHeld(why)) => reply.error(Error::NotHeld(why)),
        Ok(Answer::Broken(holders)) => {
            reply.array(holders.len());
            for (owner, token) in holders {
                reply.array(2);
                reply.bytes(&owner);
                reply.integer(token.0);
            }
        }
        Ok(Answer::Observed(leader)) => write_leader(reply, leader),
        Err(Error::Busy(_)) if !form.or_fail => reply.nil(),
        Err(error) => reply.error(error),
    }
}

#[inline]
fn write_grant(reply: Reply<'_>, granted: &Granted) {
    reply.array(4);
    reply.integer(granted.token.0);
    reply.integer(granted.holds.into());
    reply.integer(granted.ttl.0);
    reply.integer(granted.waited.0);
}

fn write_leader(reply: Reply<'_>, leader: Option<Leader>) {
    reply.array(3);
    if let Some(Leader { token, owner, ttl }) = leader {
        reply.integer(token.0);
        reply.bytes(&owner);
        reply.integer(ttl.0);
    } else {
        reply.integer(0);
        reply.nil();
        reply.integer(0);
    }
}

struct Blocked;

impl blocking::Callbacks for Blocked {
    fn reply(context: Context<'_>) {
        let client = ClientId(context.client_id());
        let parked = parked::remove(context, client).expect("the client was parked");
        let undeliverable = parked.is_hand_off() && closing::is_marked(context, client);
        let outcome = parked
            .outcome
            .expect("only a woken client is asked for its reply");
        write(Reply(context), parked.form, outcome);
        engine::notify(
            context,
            if undeliverable {
                Notice::Abandoned(client)
            } else {
                Notice::Delivered(client)
            },
        );
    }

    fn disconnected(context: Context<'_>) {
        let client = ClientId(context.client_id());
        parked::remove(context, client);
        engine::notify(context, Notice::Abandoned(client));
    }
}
