use holdfast_core::{Error, KeyRef, syntax};

use super::{COUNT, OWNER};
use crate::host::{Arg, Call, Command, Keys, Spec};

pub struct Scan;

impl Command for Scan {
    const SPEC: Spec = Spec {
        name: c"lock.scan",
        summary: c"Iterates over the held locks of the current database.",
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

    fn run(call: &mut Call<'_>) -> Result<(), Error> {
        let request = syntax::Scan::parse(call.words())?;
        let (cursor, names) = call
            .scan(request.cursor, request.pattern, request.count)
            .ok_or(Error::NoScan)?;
        let mut keys: Vec<KeyRef<'_>> = names.iter().map(|name| call.key(name)).collect();
        call.read(|turn| keys.retain(|&key| turn.matches(key, &request)));

        let reply = call.reply();
        reply.array(2);
        reply.bytes(&cursor);
        reply.array(keys.len());
        keys.iter().for_each(|key| reply.bytes(key.bytes));
        Ok(())
    }
}
