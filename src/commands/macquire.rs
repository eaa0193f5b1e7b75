use holdfast_core::{Error, syntax};

use super::answer::answer;
use super::arguments::{EPHEMERAL, HOLDS, LEASE, ORFAIL, OWNER, SHARED, WAIT};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec, server};
use crate::host::PROBE;
use crate::host::parked::ReplyForm;

pub struct MAcquire;

impl Command for MAcquire {
    const SPEC: Spec = Spec {
        name: c"lock.macquire",
        summary:
            c"Takes several locks, all or none. Can wait for them without deadlock or starvation.",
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
            ORFAIL,
        ],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let (keys, request) = syntax::Acquire::parse_many(call.words())?;
        if let Err(refusal) = finish_the_servers_checks(call, keys.len()) {
            call.reply().error(refusal);
            return Ok(());
        }
        let keys = Vec::from_iter(keys.iter().map(|key| call.key(key)));
        let client = call.client();
        let response = call.decide(|turn| turn.acquire_all(&keys, &request, client));
        let form = ReplyForm {
            or_fail: request.or_fail,
            several: true,
        };
        answer(call.context(), form, response);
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
    if !call.is_on_cluster_node() || Keys::server_asks() {
        return Ok(());
    }
    let keys = Vec::from_iter((2..2 + count).map(|position| args.get(position)));
    let slot = server::slot_of(keys[0]);
    if keys.iter().any(|&key| server::slot_of(key) != slot) {
        return Err("CROSSSLOT Keys in request don't hash to the same slot");
    }
    (call.context().call_checked(PROBE, &keys))
        .map_err(|_| "TRYAGAIN Multiple keys request during rehashing of slot")
}
