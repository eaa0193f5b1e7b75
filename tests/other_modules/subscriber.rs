//! A module that runs commands from inside keyspace events.
//!
//! `SUBSCRIBER.ON event command...` runs the command, and replicates it, at the next event of that
//! name. `SUBSCRIBER.REPLIES` returns what those commands replied.

use std::mem;
use std::sync::Mutex;

use redis_module::alloc::RedisAlloc;
use redis_module::{
    CallOptionsBuilder, CallResult, Context, NotifyEvent, RedisResult, RedisString, RedisValue,
    redis_module,
};

static PLANS: Mutex<Vec<Vec<String>>> = Mutex::new(Vec::new());
static REPLIES: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn on(_: &Context, args: Vec<RedisString>) -> RedisResult {
    let plan = args[1..].iter().map(RedisString::to_string_lossy).collect();
    PLANS.lock().unwrap().push(plan);
    Ok(RedisValue::SimpleStringStatic("OK"))
}

fn replies(_: &Context, _: Vec<RedisString>) -> RedisResult {
    Ok(mem::take(&mut *REPLIES.lock().unwrap()).into())
}

fn on_event(context: &Context, _: NotifyEvent, event: &str, _key: &[u8]) {
    let due = Vec::from_iter(
        PLANS
            .lock()
            .unwrap()
            .extract_if(.., |plan| plan[0] == event),
    );
    let options = CallOptionsBuilder::new().replicate().build();
    for plan in due {
        let args = Vec::from_iter(plan[2..].iter().map(String::as_str));
        let reply: CallResult<'_> = context.call_ext(&plan[1], &options, args.as_slice());
        REPLIES
            .lock()
            .unwrap()
            .push(reply.map_or_else(|error| error.to_string(), |value| value.to_string()));
    }
}

redis_module! {
    name: "subscriber",
    version: 1,
    allocator: (RedisAlloc, RedisAlloc),
    data_types: [],
    commands: [
        ["subscriber.on", on, "", 0, 0, 0, ""],
        ["subscriber.replies", replies, "", 0, 0, 0, ""],
    ],
    event_handlers: [[@MODULE @EXPIRED: on_event]],
}
