//! Walking the locks of a database.

use redis_module::RedisValue;

use super::key::TYPE_NAME;
use crate::binding::Context;

/// One step of the server's own SCAN over the keys of our type: the next cursor, and the keys.
pub fn next_page(
    context: Context<'_>,
    cursor: u64,
    pattern: &[u8],
    count: u64,
) -> Option<(u64, Vec<Vec<u8>>)> {
    let (cursor, count) = (cursor.to_string(), count.to_string());
    let args = [
        cursor.as_bytes(),
        b"MATCH",
        pattern,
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
    let cursor = String::from_utf8(into_bytes(cursor)?).ok()?;
    Some((cursor.parse().ok()?, keys))
}

/// The crate returns a string reply as text if it is UTF-8, and as bytes if not.
fn into_bytes(value: RedisValue) -> Option<Vec<u8>> {
    match value {
        RedisValue::SimpleString(text) | RedisValue::BulkString(text) => Some(text.into_bytes()),
        RedisValue::StringBuffer(bytes) => Some(bytes),
        _ => None,
    }
}
