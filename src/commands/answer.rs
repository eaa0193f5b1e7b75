//! The reply to an acquire, whether it is written at once or after the client has waited.

use holdfast_core::{Acquired, ClientId, Error, Notice, Outcome};

use crate::binding::{Context, Reply, blocking};
use crate::host::parked::{self, ReplyForm};
use crate::host::{closing, engine};

/// Replies now, or blocks the client until the engine wakes it.
#[inline(always)]
pub fn answer(context: Context<'_>, form: ReplyForm, acquired: Result<Acquired, Error>) {
    match acquired {
        Ok(Acquired::Granted(grants)) => write(Reply(context), form, Ok(grants)),
        Ok(Acquired::Parked) => {
            let client = ClientId(context.client_id());
            parked::add(client, form, blocking::block::<Parked>(context));
        }
        Err(error) => write(Reply(context), form, Err(error)),
    }
}

#[inline(always)]
fn write(reply: Reply<'_>, form: ReplyForm, outcome: Outcome) {
    let grants = match outcome {
        Ok(grants) => grants,
        Err(Error::Busy(_)) if !form.or_fail => return reply.nil(),
        Err(error) => return reply.error(error),
    };
    if form.several {
        reply.array(grants.len());
    }
    for granted in &grants {
        reply.array(4);
        reply.integer(granted.token.0);
        reply.integer(granted.holds.into());
        reply.integer(granted.ttl.0);
        reply.integer(granted.waited.0);
    }
}

struct Parked;

impl blocking::Callbacks for Parked {
    fn reply(context: Context<'_>) {
        let client = ClientId(context.client_id());
        let (form, outcome) =
            parked::remove(client).expect("only a woken client is asked for its reply");
        let undeliverable = outcome.is_ok() && closing::is_marked(context, client);
        write(Reply(context), form, outcome);
        engine::notify(if undeliverable {
            Notice::Abandoned(client)
        } else {
            Notice::Delivered(client)
        });
    }

    fn disconnected(context: Context<'_>) {
        let client = ClientId(context.client_id());
        parked::remove(client);
        engine::notify(Notice::Abandoned(client));
    }
}
