use holdfast_core::{ClientId, Error, HolderView, Mode, WaiterView, syntax};

use super::arguments::{COUNT, OWNER};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Reply, Spec};

pub struct Info;

impl Command for Info {
    const SPEC: Spec = Spec {
        name: c"lock.info",
        summary: c"Describes a lock: its mode, its holders and its waiters.",
        since: c"0.1.0",
        complexity: c"O(N) in the holders and waiters listed",
        arity: -2,
        flags: c"readonly",
        acl: "lock read slow",
        keys: Keys::ReadsFirst,
        args: &[Arg::KEY, OWNER.after(c"OWNER").optional(), COUNT],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (key, request) = syntax::Info::parse(call.words())?;
        let key = call.first_key(key);
        let lock = call.read(|turn| turn.info(key, request))?;

        let reply = call.reply();
        reply.map(5);
        reply.field("mode").bytes(match lock.mode {
            Mode::Free => b"free",
            Mode::Exclusive => b"exclusive",
            Mode::Shared => b"shared",
        });
        reply
            .field("holder-count")
            .integer(lock.holder_count as u64);
        reply
            .field("waiter-count")
            .integer(lock.waiter_count as u64);
        reply.field("holders").array(lock.holders.len());
        lock.holders
            .iter()
            .for_each(|holder| reply_holder(reply, holder));
        reply.field("waiters").array(lock.waiters.len());
        lock.waiters
            .iter()
            .for_each(|waiter| reply_waiter(reply, waiter));
        Ok(())
    }
}

fn reply_holder(reply: Reply<'_>, holder: &HolderView) {
    let grant = &holder.grant;
    reply.map(10);
    reply.field("owner").bytes(&holder.owner);
    reply.field("token").integer(grant.token.0);
    reply.field("holds").integer(grant.holds.into());
    reply.field("limit").integer(grant.limit.number().into());
    reply.field("ttl-ms").integer(holder.ttl.0);
    reply.field("expires-at-ms").integer(grant.deadline.0);
    reply.field("age-ms").integer(holder.age.0);
    reply.field("ephemeral").integer(holder.ephemeral.into());
    reply_client(reply, grant.client);
    reply.field("weight").integer(grant.weight.into());
}

fn reply_waiter(reply: Reply<'_>, waiter: &WaiterView) {
    reply.map(5);
    reply.field("owner").bytes(&waiter.owner);
    reply
        .field("limit")
        .integer(waiter.share.limit.number().into());
    reply.field("waited-ms").integer(waiter.waited.0);
    reply_client(reply, waiter.client);
    reply.field("weight").integer(waiter.share.weight.into());
}

fn reply_client(reply: Reply<'_>, client: Option<ClientId>) {
    let reply = reply.field("client-id");
    match client {
        Some(ClientId(id)) => reply.integer(id),
        None => reply.nil(),
    }
}
