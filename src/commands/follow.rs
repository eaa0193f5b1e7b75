//! How a replica gets the journal, confirms what it has, and trades history.

use holdfast_core::{ClientId, Error};

use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Context, Keys, LateReply, Reply, Spec, blocking};
use crate::callbacks::group;
use crate::clock::monotonic_clock;
use crate::node::{self, followers};

pub struct Follow;

impl Command for Follow {
    const SPEC: Spec = Spec {
        name: c"lock.follow",
        summary:
            c"Internal: takes a replica's report, and replies with the journal's next entries.",
        since: c"0.3.0",
        complexity: c"O(N) in the bytes sent, which are under 1 MB",
        arity: -2,
        flags: c"admin blocking allow-stale no-slowlog deny-script",
        acl: "admin dangerous slow blocking",
        keys: Keys::None,
        args: &[
            Arg::switch(c"history", c"HISTORY").optional(),
            Arg::string(c"message"),
        ],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (context, report) = (call.context(), call.args().get(1).bytes());
        let client = ClientId(context.client_id());
        if !call.may_block() {
            return Err(Error::Internal);
        }
        match (call.args().len(), report) {
            (2, _) => {}
            (3, b"HISTORY") => return trade(call, call.args().get(2).bytes().into()),
            _ => return Err(Error::Internal),
        }
        with_node(|node| node.hear(client, report, monotonic_clock()))?;
        group::note_report(context);
        if with_node(|node| Ok(node.has_order_for(client, monotonic_clock())))? {
            <Self as blocking::Callbacks>::reply(context);
        } else {
            followers::add(context, client, blocking::block::<Self>(call.args()));
        }
        Ok(())
    }
}

fn trade(call: &Call<'_, '_>, offer: Vec<u8>) -> Result<(), Error> {
    with_node(|_| Ok(()))?;
    let reply = LateReply::of(call.args());
    node::history::ask(move |reader| {
        reply.send(
            |_| reader?.trade(&offer),
            |reply, offer| offer.map_or_else(|why| reply.error(why), |it| reply.bytes(&it)),
        );
    });
    Ok(())
}

impl blocking::Callbacks for Follow {
    fn reply(context: Context<'_>) {
        let client = ClientId(context.client_id());
        let order = node::with(|node| node.order_for(client, monotonic_clock()));
        Reply(context).bytes(&order.unwrap_or_default());
    }

    fn disconnected(context: Context<'_>) {
        let client = ClientId(context.client_id());
        followers::wake(context, |other| other == client);
        node::with(|node| node.note_answered(client, monotonic_clock()));
    }
}

/// Fails while the journal is not open.
pub fn with_node<T>(work: impl FnOnce(&mut node::Node) -> Result<T, Error>) -> Result<T, Error> {
    match node::why_closed() {
        Some(shut) => Err(shut.into()),
        None => node::with(work).expect("it never closes again"),
    }
}
