use holdfast_core::{Error, KeyRef, syntax};

use super::arguments::{COUNT, OWNER};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Keys, Spec, version};
use crate::host::scan;

pub struct Scan;

impl Command for Scan {
    const SPEC: Spec = Spec {
        name: c"lock.scan",
        summary: c"Iterates over the held locks of the current database.",
        since: c"0.1.0",
        complexity: c"O(1) for each key visited",
        arity: -2,
        flags: c"readonly admin",
        acl: "read admin dangerous slow",
        keys: Keys::None,
        args: &[
            Arg::integer(c"cursor"),
            Arg::string(c"pattern").after(c"MATCH").optional(),
            OWNER.after(c"OWNER").optional(),
            Arg::integer(c"waiters").after(c"MINWAITERS").optional(),
            Arg::integer(c"age-ms").after(c"MINAGE").optional(),
            COUNT,
        ],
    };

    fn run(call: &mut Call<'_, '_>) -> Result<(), Error> {
        let request = syntax::Scan::parse(call.words())?;
        // From 7.4, a cluster node looks up every key in the slot of the transaction or script.
        if call.is_on_cluster_node()
            && version::number() >= version::of(7, 4, 0)
            && call.is_in_transaction_or_script()
        {
            call.reply().error("ERR on a cluster node, LOCK.SCAN would miss locks in MULTI or a script: send it alone");
            return Ok(());
        }
        let page = scan::next_page(
            call.context(),
            request.cursor,
            request.pattern,
            request.count,
        );
        let (cursor, names) = page.ok_or(Error::NoScan)?;
        let mut keys: Vec<KeyRef<'_>> = names.iter().map(|name| call.key(name)).collect();
        call.read(|turn| keys.retain(|&key| turn.matches(key, &request)));

        let reply = call.reply();
        reply.array(2);
        reply.bytes(cursor.to_string().as_bytes());
        reply.array(keys.len());
        keys.iter().for_each(|key| reply.bytes(key.bytes));
        Ok(())
    }
}
