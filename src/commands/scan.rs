use holdfast_core::{Error, KeyRef, syntax};
use redis_module::RedisValue;

use super::arguments::{COUNT, OWNER};
use super::call::Call;
use super::command::Command;
use crate::binding::{Arg, Context, Keys, Spec, version};
use crate::callbacks::TYPE_NAME;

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
        let (cursor, names) = next_page(call.context(), &request).ok_or(Error::NoScan)?;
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

/// One step of the server's own SCAN over the keys of our type: the next cursor, and the keys.
fn next_page(context: Context<'_>, request: &syntax::Scan<'_>) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
    let (cursor, count) = (request.cursor.to_string(), request.count.to_string());
    let args = [
        cursor.as_bytes(),
        b"MATCH",
        request.pattern,
        b"COUNT",
        count.as_bytes(),
        b"TYPE",
        TYPE_NAME.to_bytes(),
    ];
    let RedisValue::Array(reply) = context.call("SCAN", &args)? else {
        return None;
    };
    let [cursor, RedisValue::Array(keys)] = <[_; 2]>::try_from(reply).ok()? else {
        return None;
    };
    let keys = keys.into_iter().filter_map(into_bytes).collect();
    Some((into_bytes(cursor)?, keys))
}

/// The crate returns a string reply as text if it is UTF-8, and as bytes if not.
fn into_bytes(value: RedisValue) -> Option<Vec<u8>> {
    match value {
        RedisValue::SimpleString(text) | RedisValue::BulkString(text) => Some(text.into_bytes()),
        RedisValue::StringBuffer(bytes) => Some(bytes),
        _ => None,
    }
}
