use crc::{CRC_16_XMODEM, Crc};
use holdfast_core::{Error, syntax};
use memchr::memchr;

use super::answer::answer;
use super::arguments::{EPHEMERAL, HOLDS, LEASE, ORFAIL, OWNER, SHARED, WAIT};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec};
use crate::host::PROBE;
use crate::host::parked::ReplyForm;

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
        answer(call.args(), form, response);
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
    if !call.is_on_cluster_node() {
        return Ok(());
    }
    let keys = Vec::from_iter((2..2 + count).map(|position| args.get(position)));
    let slot = slot_of(keys[0].bytes());
    if keys.iter().any(|key| slot_of(key.bytes()) != slot) {
        return Err("CROSSSLOT Keys in request don't hash to the same slot");
    }
    match PROBE.call(call.context(), &keys) {
        Ok(()) => Ok(()),
        Err(_) => Err("TRYAGAIN Multiple keys request during rehashing of slot"),
    }
}

/// As the cluster specification defines it. The module API has it only from version 7.4.
fn slot_of(key: &[u8]) -> u16 {
    static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
    let after_brace = memchr(b'{', key).map(|start| &key[start + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..memchr(b'}', rest)?]));
    CRC.checksum(tag.filter(|tag| !tag.is_empty()).unwrap_or(key)) % 16_384
}
