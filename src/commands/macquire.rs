use holdfast_core::{Error, syntax};

use super::answer::{Manner, answer};
use super::arguments::{CLAMP, EPHEMERAL, HOLDS, LEASE, ORFAIL, OWNER, SHARED, WAIT};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};
use crate::host::PROBE;

pub struct MAcquire;

impl Command for MAcquire {
    const SPEC: Spec = Spec {
        name: c"lock.macquire",
        summary:
            c"Takes several locks, all or none. Can wait for them without deadlock or starvation.",
        since: c"0.1.0",
        complexity: c"O(N) in the number of keys",
        arity: -5,
        flags: c"write deny-oom blocking",
        acl: "lock write slow blocking",
        keys: Keys::WritesCounted,
        args: &[
            Arg::integer(c"numkeys"),
            Arg::KEY.repeated(),
            OWNER,
            LEASE,
            WAIT,
            HOLDS,
            SHARED.optional(),
            EPHEMERAL,
            CLAMP,
            ORFAIL,
        ],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (keys, mut request) = syntax::Acquire::parse_many(call.words())?;
        request.terms.wait = call.wait_left(request.terms.wait);
        if let Err(refusal) = finish_the_servers_checks(call, keys.len()) {
            call.reply().error(refusal);
            return Ok(());
        }
        let keys = Vec::from_iter(keys.iter().map(|key| call.key(key)));
        let client = call.client();
        let response = call.decide(|turn| turn.acquire_all(&keys, &request, client));
        answer::<Self>(
            call,
            Manner::of_acquire(&request, Some(keys.len())),
            response,
        );
        Ok(())
    }
}

/// The server may have checked fewer keys than the command has.
fn finish_the_servers_checks(call: &Call<'_, '_>, count: usize) -> Result<(), &'static str> {
    let args = call.args();
    // The server finds no keys after such a number, and so checks none against the ACL.
    if args.get(1).bytes().starts_with(b"0") {
        return Err("ERR numkeys must have no leading zero");
    }
    if !call.is_on_cluster_node() || call.is_rerun() {
        return Ok(());
    }
    let keys = Vec::from_iter((2..2 + count).map(|position| args.get(position)));
    let slot = call.key(keys[0].bytes()).slot();
    if keys.iter().any(|key| call.key(key.bytes()).slot() != slot) {
        return Err("CROSSSLOT Keys in request don't hash to the same slot");
    }
    match PROBE.call(call.context(), &keys) {
        Ok(()) => Ok(()),
        Err(_) => Err("TRYAGAIN Multiple keys request during rehashing of slot"),
    }
}
