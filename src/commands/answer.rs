//! The reply to a command that can block, whether it is written at once or later.

use holdfast_core::{Answer, ClientId, Error, Granted, Leader, Notice, Outcome, Response};

use crate::binding::{Args, Context, Reply, blocking};
use crate::host::parked::{self, ReplyForm};
use crate::host::{closing, engine};

/// Replies now, or blocks the client until the engine wakes it.
#[inline]
pub fn answer(command: Args<'_>, form: ReplyForm, response: Result<Response, Error>) {
    let context = command.context();
    match response {
        Ok(Response::Now(answer)) => write(Reply(context), form, Ok(answer)),
        Ok(Response::Waiting) => block(command, form, None),
        Ok(Response::Held(answer)) => block(command, form, Some(answer)),
        Err(error) => write(Reply(context), form, Err(error)),
    }
}

fn block(command: Args<'_>, form: ReplyForm, held: Option<Answer>) {
    let (context, blocked) = (command.context(), blocking::block::<Blocked>(command));
    parked::add(context, ClientId(context.client_id()), form, held, blocked);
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
        Ok(Answer::Renewed(left)) => reply.integer(left.0),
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
